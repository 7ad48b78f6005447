"""What the rules may know of a member's host, in place of its name."""

from collections.abc import Collection
from typing import NamedTuple

SERVER_NAME = "agentwatchd"  # Of the MCP server, in every host's settings.
GENERIC = "generic"  # The host of a member that no adapter serves.


class HostTraits(NamedTuple):
    tool_prefix: str = ""  # What the host puts before the names of our MCP tools.
    has_quiet_window: bool = False  # Its agents are left alone early in a task.
    forgets_to_complete: bool = False  # Its agents tend to finish their one task and leave it in progress.
    resume_command: str = ""  # Reopens a session at a terminal. `{id}` stands for its id.


NO_TRAITS = HostTraits()


def host_problem(name: str | None, known: Collection[str]) -> str | None:
    """What is wrong with a host's name that someone gave, if anything."""
    if name in (None, GENERIC) or name in known:
        return None
    return f"must be one of {', '.join([*known, GENERIC])}"
