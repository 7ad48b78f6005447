"""The way to one session."""

from typing import NamedTuple

from agentwatchd.core.model.decisions import Notice, Nudge
from agentwatchd.core.model.names import HostName
from agentwatchd.journal.outbox import HaltOrder

__all__ = ["Channel", "HaltOrder", "HostBusy", "NotSent", "Prompt", "Target"]

Prompt = Nudge | Notice


class Target(NamedTuple):
    team: str
    member: str
    session: str
    host: HostName | None  # Of the adapter that serves the session, if one does.
    board_source: str | None


class NotSent(Exception):
    """The message certainly did not arrive. The text is logged, so it holds nothing that a host said."""


class HostBusy(Exception):
    """The host says that the session is not idle after all, and nothing was sent."""


class Channel:
    """Any exception from `send` but the two above, and a timeout, mean that the outcome is unknown."""

    idempotent = False  # The receiver drops a second message with the same id.

    async def look_up(self, prompt: Prompt) -> bool | None:
        """Whether an earlier attempt arrived; None if there is no way to know."""
        return None

    async def prepare(self, prompt: Prompt) -> None:
        """Ask the host whether the session is idle, and make it ready. Raises `HostBusy` or `NotSent`."""

    async def send(self, prompt: Prompt) -> None:
        raise NotImplementedError

    async def halt(self, order: HaltOrder) -> None:
        """Stop the session. Where the reply to its next event does that, nothing is left to do."""
