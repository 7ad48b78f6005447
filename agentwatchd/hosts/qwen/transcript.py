"""What the rows of Qwen Code's transcript show. No I/O."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.files.following import Named, RowReader, counts
from agentwatchd.sessions.view import SessionView


class _Part(BaseModel):
    text: str = ""
    thought: bool = False
    functionCall: Any = None


class _Reply(BaseModel):
    type: Literal["assistant"]
    timestamp: AwareDatetime
    parts: list[_Part] = Field(validation_alias=AliasPath("message", "parts"))


def _news_in(row: Json) -> Iterator[seen.Observation]:
    match row.get("systemPayload"):
        # Unlike the rows of type `assistant`, these cover subagents and side requests.
        case {"uiEvent": {"event.name": "qwen-code.api_response", **event}}:
            kinds = ("input", "cached_content", "output", "total")
            asked, cached, said, total = counts(event, *(f"{kind}_token_count" for kind in kinds))
            # Providers differ on whether the output includes the reasoning.
            yield seen.Usage(
                str(event.get("model")), max(asked - cached, 0), max(said, total - asked), cached
            )
        case {"customTitle": str(title), "titleSource": "manual"}:  # Any other is a model's reply.
            yield Named(title)
        case {"phase": "invocation", "rawCommand": str(command)}:
            match command.split():
                case ["/plan", *rest]:
                    yield seen.Mode(planning=rest != ["exit"])
                case ["/approval-mode", mode]:
                    yield seen.Mode(planning=mode == "plan")


ROW_READER = RowReader(re.compile(rb'"(?:ui_telemetry|custom_title|slash_command)"'), _news_in)


def missed_stop(session: SessionView, rows: list[Json], before: float) -> Iterator[seen.Stopped]:
    """The end of a turn whose `Stop` did not reach the daemon, if its last words are older than `before`."""
    last = next((row for row in rows if row.get("type") != "system"), None)
    with suppress(ValidationError):
        said = _Reply.model_validate(last)
        is_final = not (session.calls or any(part.functionCall for part in said.parts))
        if session.turn_open and is_final and session.heard_at <= said.timestamp.timestamp() < before:
            yield seen.Stopped("".join(part.text for part in said.parts if not part.thought))


def last_error(rows: list[Json]) -> ProviderError | None:
    """The provider's error at the very end of a transcript, whose rows come newest first."""
    match rows:
        case [{"systemPayload": {"uiEvent": {"event.name": "qwen-code.api_error", **event}}}, *_]:
            status = event.get("status_code")
            return ProviderError(
                str(event.get("error_message")), status=status if type(status) is int else None
            )
    return None
