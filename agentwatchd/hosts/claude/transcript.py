"""How a transcript ends. It tells what no hook does: an Esc, a limit's end, a turn that we missed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, FiniteFloat, ValidationError

from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.files.transcripts import rows_of, rows_with

ESC = "[Request interrupted by user"
# The terminal app's notices about going on by itself when a usage limit ends.
_CONTINUES = "set to continue automatically"
_CANCELLED = ("Automatic continue cancelled", "Automatic continue was turned off")
_LONG_TURN = 8 * 1024 * 1024  # How far back a prompt is looked for.


class LastRow(NamedTuple):
    at: float
    end: seen.Stopped | seen.Failed | seen.Interrupted | None = None  # None in the middle of a turn.
    from_inbox: bool = False  # A turn has just begun with a message from the team inbox.
    escaped_at: float = LONG_AGO  # The last Esc, whatever has followed it.

    @property
    def is_esc(self) -> bool:
        return isinstance(self.end, seen.Interrupted)


class TypedPrompt(NamedTuple):
    at: float
    text: str
    permission_mode: str | None


class _Block(BaseModel):
    text: str = ""


def _text(content: str | list[_Block]) -> str:
    return content if isinstance(content, str) else "".join(block.text for block in content)


class _Message(BaseModel):
    content: str | list[_Block]
    stop_reason: str | None = None


class _Entry(BaseModel):
    type: Literal["user", "assistant", "system", "attachment"]
    timestamp: AwareDatetime
    message: _Message | None = None
    notice: str = Field("", alias="content")
    is_meta: bool = Field(False, alias="isMeta")
    failed: bool = Field(False, alias="isApiErrorMessage")
    error: object = None
    resets_at: FiniteFloat | None = Field(None, validation_alias=AliasPath("quotaLimits", "resetsAt"))
    permission_mode: str | None = Field(None, alias="permissionMode")
    sender: str | None = Field(None, validation_alias=AliasPath("origin", "kind"))
    # A prompt that was typed in the middle of a turn is attached to that turn.
    queued: str | list[_Block] = Field("", validation_alias=AliasPath("attachment", "prompt"))
    queued_by: str | None = Field(None, validation_alias=AliasPath("attachment", "origin", "kind"))


def last_row(tail: bytes) -> LastRow | None:
    """The newest row that is part of a turn."""
    continues = False
    for entry in _entries(rows_of(tail)):
        continues |= _CONTINUES in entry.notice
        if last := _read(entry):
            end = replace(last.end, host_resumes=continues) if isinstance(last.end, seen.Failed) else last.end
            marked = map(_read, _entries(rows_with(tail, ESC, *_CANCELLED)))
            escapes = (row.at for row in marked if row and row.is_esc)
            return last._replace(end=end, escaped_at=next(escapes, LONG_AGO))
    return None


def read_row(row: Json) -> LastRow | None:
    """How the turn stands after this row; None for a row that is no part of one."""
    return _read(entry) if (entry := _entry(row)) else None


def last_prompt(path: Path | None) -> TypedPrompt | None:
    """The last that a person typed, unless a very long turn has followed it."""
    with suppress(OSError):
        if path and path.is_file():
            with path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _LONG_TURN, 0))
                rows = rows_with(file.read(_LONG_TURN), '"human"')
            for entry in _entries(rows):
                if (text := _typed(entry)) is not None:
                    return TypedPrompt(entry.timestamp.timestamp(), text, entry.permission_mode)
    return None


def _entries(rows: Iterator[Json]) -> Iterator[_Entry]:
    return filter(None, map(_entry, rows))


def _entry(row: Json) -> _Entry | None:
    try:
        return _Entry.model_validate(row)
    except ValidationError:
        return None


def _typed(entry: _Entry) -> str | None:
    if entry.type == "user" and entry.sender == "human" and entry.message:
        return _text(entry.message.content)
    return _text(entry.queued) if entry.queued_by == "human" else None


def _read(entry: _Entry) -> LastRow | None:
    at = entry.timestamp.timestamp()
    if entry.message is None:
        return LastRow(at, seen.Interrupted()) if entry.notice.startswith(_CANCELLED) else None
    text = _text(entry.message.content)
    is_aside = entry.is_meta and text.startswith("<system-reminder>")
    if is_aside or text.startswith(("<command-", "<local-command-", "<bash-")):  # A slash command is no turn.
        return None
    if entry.type == "user" and text.startswith(ESC):
        return LastRow(at, seen.Interrupted())
    if entry.type == "user":
        return LastRow(at, from_inbox="<teammate-message" in text)
    if entry.failed:
        return LastRow(at, seen.Failed(ProviderError(text, str(entry.error), retry_at=entry.resets_at)))
    return LastRow(at, seen.Stopped(text) if entry.message.stop_reason == "end_turn" else None)
