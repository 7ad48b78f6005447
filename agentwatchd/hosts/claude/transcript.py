"""How a transcript ends. It tells what no hook does: Esc in a team, an inbox turn, a turn that we missed."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from agentwatchd.core.model.events import TurnOutcome
from agentwatchd.core.model.names import whole_characters
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.hosts.base import ends_on_question
from agentwatchd.hosts.claude.translate import outcome_of

TAIL = 256 * 1024
_ESC = "[Request interrupted by user"


class Ending(NamedTuple):
    at: float
    outcome: TurnOutcome | None = None  # None in the middle of a turn.
    asked: bool = False
    from_inbox: bool = False  # A turn has just begun with a message from the team inbox.
    escaped_at: float = LONG_AGO  # The last Esc, whatever has followed it.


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


def read_tail(path: Path | None) -> bytes:
    with suppress(OSError):
        if path and path.is_file():
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - TAIL, 0))
                return file.read(2 * TAIL)
    return b""


def ending_of(tail: bytes) -> Ending | None:
    lines = tail.split(b"\n")[::-1]
    last = next(filter(None, map(_read, lines)), None)
    marked = filter(None, (_read(line) for line in lines if _ESC.encode() in line))
    escaped_at = next((each.at for each in marked if each.outcome == "interrupted"), LONG_AGO)
    return last and last._replace(escaped_at=escaped_at)


def _read(line: bytes) -> Ending | None:
    try:
        entry = _Entry.model_validate_json(whole_characters(line))
    except ValidationError:
        return None
    at, content = entry.timestamp.timestamp(), entry.message.content
    text = content if isinstance(content, str) else "".join(block.text for block in content)
    if text.startswith(("<command-", "<local-command-", "<bash-")):  # A slash command is no turn.
        return None
    if entry.type == "user" and text.startswith(_ESC):
        return Ending(at, "interrupted")
    if entry.type == "user":
        return Ending(at, from_inbox="<teammate-message" in text)
    if entry.failed:
        return Ending(at, outcome_of(entry.error))
    finished = entry.message.stop_reason == "end_turn"
    return Ending(at, "completed", ends_on_question(text)) if finished else Ending(at)
