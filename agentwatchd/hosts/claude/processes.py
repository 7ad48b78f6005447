"""The processes that Claude Code's files name, as far as they can be seen from here."""

from contextlib import suppress
from pathlib import Path

from agentwatchd.core.model.events import ProcessId
from agentwatchd.core.model.times import FOREVER
from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.layout import Status
from agentwatchd.sessions.processes import arguments_of, has_exited, identify


def has_died(status: Status) -> bool:
    return (process := _named_by(status)) is not None and has_exited(process)


def was_allowed_to_bypass(status: Status) -> bool:
    options = (word for word in arguments_of(status.pid) if _is_visible(status.pid_domain))
    return any(word.endswith(("dangerously-skip-permissions", "bypassPermissions")) for word in options)


def process_of(conversation: Conversation) -> ProcessId | None:
    if conversation.status:
        return _named_by(conversation.status)
    config = conversation.config and conversation.config.value
    if not (conversation.pane_teammate and conversation.pid and config):
        return None
    # A teammate in a pane has no status file. It can be seen if its lead can.
    lead = config.lead_process
    return identify(conversation.pid) if lead is None or _is_visible(lead.pid_space) else None


def _named_by(status: Status) -> ProcessId | None:
    visible = _is_visible(status.pid_domain)
    return ProcessId(pid=status.pid, started=status.started_at or FOREVER) if visible else None


def _is_visible(pid_domain: str) -> bool:
    """False for another Linux container, where a process id means something else."""
    with suppress(OSError):
        return "pid:[" not in pid_domain or pid_domain.endswith(
            f"pid:[{Path('/proc/self/ns/pid').stat().st_ino}]"
        )
    return True
