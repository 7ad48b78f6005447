"""Bytes to events, with errors that name the position and the field."""

from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import FailFast, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from agentwatchd.core.model.events import Event, MemberJoined, SessionStarted, Step, TaggedEvent
from agentwatchd.core.model.names import name_key, printable
from agentwatchd.core.model.times import rfc3339
from agentwatchd.core.model.traits import host_problem
from agentwatchd.errors import UserError, field_path

NAME_A_HOST = frozenset({MemberJoined, SessionStarted})
EVENT: TypeAdapter[Event] = TypeAdapter(TaggedEvent)
_MANY: TypeAdapter[list[Event]] = TypeAdapter(Annotated[list[TaggedEvent], FailFast()])


class BadEvent(UserError):
    """`position` counts from 1: an array's element, or a line."""

    def __init__(self, unit: str, position: int, field: str, problem: str) -> None:
        super().__init__(f"{unit} {position}: {f'{field}: ' if field else ''}{printable(problem)[:600]}")
        self.position = position
        self.field = field


def _explain(error: ValidationError, unit: str, position: int) -> BadEvent:
    first = error.errors(include_url=False, include_input=False)[0]
    location = list(first["loc"])
    if location and isinstance(index := location[0], int):
        position, location = position + index, location[1:]
    problem = first["msg"].replace("at line 1 column", "at column")
    if first["type"] == "union_tag_not_found":
        return BadEvent(unit, position, "type", "Field required")
    if first["type"] == "union_tag_invalid":
        return BadEvent(unit, position, "type", problem.replace(" found using 'type'", ""))
    if first["type"] == "string_pattern_mismatch":
        problem = "must not contain control characters"
    return BadEvent(unit, position, field_path(location[1:]), problem)


def parse_json(body: bytes, first: int = 1) -> list[Event]:
    """One object, or an array of them. `first` is the position of its first event."""
    body = body.removeprefix(BOM_UTF8).lstrip()
    try:
        return _MANY.validate_json(body) if body.startswith(b"[") else [EVENT.validate_json(body)]
    except ValidationError as error:
        raise _explain(error, "event", first) from None


def parse_json_in_parts(body: bytes, count: int) -> Iterator[list[Event]]:
    """The same events and errors, in about that many equal parts."""
    items = None
    with suppress(ValueError):  # `parse_json` says what is wrong with it.
        items = from_json(body.removeprefix(BOM_UTF8)) if count > 1 else None
    if not isinstance(items, list):
        yield parse_json(body)
        return
    size = len(items) // count + 1
    for start in range(0, len(items), size):
        yield parse_json(to_json(items[start : start + size]), start + 1)


def numbered(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank."""
    for number, line in enumerate(lines, 1):
        if text := line.removeprefix(BOM_UTF8).strip():
            yield number, text


def parse_lines(lines: Iterable[bytes]) -> Iterator[tuple[int, Event]]:
    """JSON Lines, each event with its line number."""
    validate = EVENT.validator.validate_json
    for number, text in numbered(lines):
        try:
            yield number, validate(text)
        except ValidationError as error:
            raise _explain(error, "line", number) from None


class ReplayClock:
    """The time in a file of lines. One without a time arrives with the line before it."""

    LATE = 60.0  # A line this far behind an earlier one means that the file is not in order of time.
    now: float | None = None

    def reach(self, at: float | None, line: int, *, may_lag: bool = False) -> float:
        if self.now is None:
            if at is None:
                raise BadEvent("line", line, "at", "required on the first event, since it starts the clock")
            self.now = at
        elif at is not None and at > self.now:
            self.now = at
        elif at is not None and self.now - at > self.LATE and not may_lag:
            raise BadEvent(
                "line", line, "at", f"is before an earlier line's {rfc3339(self.now)}; sort by time"
            )
        return self.now


def require_known_host(event: Event, hosts: Collection[str], unit: str, position: int) -> None:
    if type(event) in NAME_A_HOST and (problem := host_problem(getattr(event, "host", None), hosts)):
        raise BadEvent(unit, position, "host", problem)


def require_step_times(events: Sequence[Event]) -> None:
    """Steps that arrive together would look like a storm unless they say when they happened."""
    untimed = [number for number, event in enumerate(events, 1) if type(event) is Step and event.at is None]
    if not untimed or len(events) == 1:
        return
    first_of_session: dict[tuple[str, str, str | None], tuple[int, Step]] = {}
    for number, event in enumerate(events, 1):
        if type(event) is Step:
            session = (name_key(event.team), name_key(event.member), event.session)
            first_number, first = first_of_session.setdefault(session, (number, event))
            if first_number != number and (first.at is None or event.at is None):
                problem = "required when one request holds several steps of a session"
                raise BadEvent("event", first_number if first.at is None else number, "at", problem)
