"""How a transcript ends. It tells what no hook does: Esc in a team, an inbox turn, a turn that we missed."""

from typing import Literal, NamedTuple

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.files.transcripts import rows_of

_ESC = "[Request interrupted by user"


class LastRow(NamedTuple):
    at: float
    end: seen.Stopped | seen.Failed | seen.Interrupted | None = None  # None in the middle of a turn.
    from_inbox: bool = False  # A turn has just begun with a message from the team inbox.
    escaped_at: float = LONG_AGO  # The last Esc, whatever has followed it.

    @property
    def is_esc(self) -> bool:
        return isinstance(self.end, seen.Interrupted)


class _Block(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Block]
    stop_reason: str | None = None


class _Entry(BaseModel):
    type: Literal["user", "assistant"]
    timestamp: AwareDatetime
    message: _Message
    failed: bool = Field(False, alias="isApiErrorMessage")
    error: object = None


def last_row(tail: bytes) -> LastRow | None:
    last = next(filter(None, map(_read, rows_of(tail))), None)
    marked = b"\n".join(line for line in tail.splitlines() if _ESC.encode() in line)
    escapes = (row.at for row in map(_read, rows_of(marked)) if row and row.is_esc)
    return last and last._replace(escaped_at=next(escapes, LONG_AGO))


def _read(row: Json) -> LastRow | None:
    try:
        entry = _Entry.model_validate(row)
    except ValidationError:
        return None
    at, content = entry.timestamp.timestamp(), entry.message.content
    text = content if isinstance(content, str) else "".join(block.text for block in content)
    if text.startswith(("<command-", "<local-command-", "<bash-")):  # A slash command is no turn.
        return None
    if entry.type == "user" and text.startswith(_ESC):
        return LastRow(at, seen.Interrupted())
    if entry.type == "user":
        return LastRow(at, from_inbox="<teammate-message" in text)
    if entry.failed:
        return LastRow(at, seen.Failed(ProviderError(text, str(entry.error))))
    return LastRow(at, seen.Stopped(text) if entry.message.stop_reason == "end_turn" else None)
