"""`replay --host`: a host's own hook payloads, through its adapter as in the daemon."""

import secrets
from collections.abc import Callable, Iterable

import anyio
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from agentwatchd.core.model.decisions import Decision
from agentwatchd.core.model.names import whole_characters
from agentwatchd.core.model.parsing import BadEvent, ReplayClock, numbered
from agentwatchd.core.model.times import Timestamp
from agentwatchd.errors import UserError, field_path
from agentwatchd.hosts.catalog import HOSTS, find_host
from agentwatchd.sessions.adapter import Adapter, HostContext
from agentwatchd.sessions.assignment import Assignment
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.replaying import VirtualJournal
from agentwatchd.sessions.tracker import Tracker
from agentwatchd.settings import Settings


class _Line(BaseModel):
    """What a line has beside the payload."""

    at: Timestamp | None = None
    typed: bool = True


def replay_hooks(
    host: str,
    lines: Iterable[bytes],
    settings: Settings,
    run_on: float,
    show: Callable[[Iterable[Decision]], None],
) -> int:
    """Returns how many payloads were of no kind that the host's adapter knows."""
    if not (spec := find_host(host)).hooks:
        with_hooks = ", ".join(name for name, each in HOSTS.items() if each.hooks)
        raise UserError(f"{spec.name} has no hooks to replay; --host takes {with_hooks}")
    journal, assignment, key = VirtualJournal(settings), Assignment(), secrets.token_bytes(32)
    assignment.configure(settings)
    tracker = Tracker(spec.name, journal, assignment, key)
    context = HostContext(tracker, {}, settings.of_host(spec.name), key=key, replaying=True)
    adapter: Adapter = spec.load("adapter").ADAPTER(context)

    async def play() -> None:
        clock = ReplayClock()
        for number, text in numbered(lines):
            try:
                line = _Line.model_validate(payload := from_json(whole_characters(text)))
                show(journal.advance(clock.reach(line.at, number)))
                await adapter.hook(payload, HookOrigin(age_is_exact=True, typed=line.typed))
            except ValidationError as error:
                first = error.errors(include_input=False)[0]
                raise BadEvent("line", number, field_path(first["loc"]), first["msg"]) from None
            except ValueError as error:
                raise BadEvent("line", number, "", f"not JSON: {error}") from None
        if clock.now is not None:
            show(journal.advance(clock.now + run_on, ties=True))

    anyio.run(play)
    return context.skipped
