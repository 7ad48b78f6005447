"""Events in, and the journal out."""

from collections.abc import AsyncGenerator
from itertools import chain
from typing import NotRequired

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp
from typing_extensions import TypedDict

from agentwatchd.core.apply.task_changes import require_own_board
from agentwatchd.core.model.events import OperatorEvent, TaggedEvent, TaskDeleted, TaskUpdated
from agentwatchd.core.model.names import Name, name_key
from agentwatchd.core.model.parsing import (
    NAME_A_HOST,
    require_known_host,
    require_step_times,
)
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.dispatch.webhook import payload
from agentwatchd.hosts.catalog import TRAITS
from agentwatchd.journal.engine import Engine, Unavailable
from agentwatchd.web.batches import PART, CutShort, read_parts, store_parts
from agentwatchd.web.http import Endpoint, EventStream, Refusal, json_reply, parse, read_body

MAX_PAGE = 1000
_OPERATORS = frozenset(OperatorEvent.__args__)
_TASK_EVENTS = frozenset({TaskUpdated, TaskDeleted})


class Stored(TypedDict):
    accepted: int
    duplicates: int
    halt: list[dict[str, str]]
    nudges: NotRequired[list[dict[str, object]]]  # For each `can_continue` that earned one.
    warnings: NotRequired[list[dict[str, str]]]  # Likewise for `can_warn`.


class JournalQuery(BaseModel):
    after: int = Field(0, ge=0, lt=2**63)
    limit: int = Field(MAX_PAGE, ge=1, le=MAX_PAGE)
    team: Name | None = Field(None, description="Only this team's records, and those about all teams")


class JournalPage(TypedDict):
    records: list[dict[str, object]]
    last_seq: int


async def post_events(daemon: Daemon, request: Request) -> Response:
    """Store an event, an array of them, or JSON Lines as `application/x-ndjson`. A bad one refuses all."""
    body = await read_body(request)
    if len(body) < PART:
        return await _store(daemon, request, body)
    async with daemon.engine.large_request:
        return await _store(daemon, request, body)


async def _store(daemon: Daemon, request: Request, body: bytes) -> Response:
    as_lines = request.headers.get("content-type", "").lower().startswith("application/x-ndjson")
    parts = await read_parts(body, as_lines=as_lines)
    events = parts[0] if len(parts) == 1 else list(chain.from_iterable(parts))
    require_step_times(events)
    kinds = set(map(type, events))
    for position, event in enumerate(events if kinds & NAME_A_HOST else (), 1):
        require_known_host(event, TRAITS, "event", position)
    if request.scope["role"] != "operator" and kinds & _OPERATORS:
        raise Refusal(403, "an operator's event needs the operator token")

    boards = {each.team for each in events if type(each) in _TASK_EVENTS} if kinds & _TASK_EVENTS else ()

    def check_boards(world: World) -> None:
        for team in boards:
            require_own_board(world.team(team))

    try:
        receipt = await store_parts(daemon.engine, parts, check_boards if boards else None)
    except (Unavailable, CutShort) as error:  # A halt must hold on a full disk too.
        world, now = daemon.engine.memory.world, daemon.engine.clock.now()
        held = dict.fromkeys(filter(None, (world.halt_for(event, now) for event in events)))
        stored_first = error.stored if isinstance(error, CutShort) else 0
        raise Refusal(
            503, str(error), {"stored": stored_first, "halt": [halt._asdict() for halt in held]}
        ) from None
    halts = [halt._asdict() for halt in receipt.halts]
    stored = Stored(accepted=receipt.accepted, duplicates=receipt.duplicates, halt=halts)
    if nudges := receipt.inline_nudges:
        stored["nudges"] = [payload(nudge) for nudge in nudges]
    if warnings := receipt.warnings:
        stored["warnings"] = [
            each.model_dump(include={"team", "member", "session", "text"}) for each in warnings
        ]
    return json_reply(stored)


async def get_journal(daemon: Daemon, request: Request) -> ASGIApp:
    """Events and decisions in order. With `Accept: text/event-stream` it follows, from `Last-Event-ID`."""
    resumed = {"after": last} if (last := request.headers.get("last-event-id")) else {}
    query = parse(JournalQuery, {**request.query_params, **resumed})
    team = query.team and name_key(query.team)
    if "text/event-stream" in request.headers.get("accept", ""):
        return EventStream(daemon, _follow(daemon.engine, query.after, team))
    await daemon.engine.read(lambda _world, _now: None)  # A hook may have been answered ahead of its commit.
    records = ",".join(
        record.json for record in await daemon.engine.store.page(query.after, query.limit, team)
    )
    page = f'{{"records":[{records}],"last_seq":{daemon.engine.committed_seq}}}'
    return Response(page, media_type="application/json")


async def _follow(engine: Engine, after: int, team: str | None) -> AsyncGenerator[str]:
    """Read from the file at the reader's own pace, so that nothing is buffered for it."""
    after = min(after, engine.committed_seq)  # The journal may have been restored from a backup.
    while True:
        await engine.wait_for_record(after)
        newest = engine.committed_seq
        page = await engine.store.page(after, MAX_PAGE, team)
        after = page[-1].seq if page else newest
        yield "".join(f"id: {record.seq}\ndata: {record.json}\n\n" for record in page)


ENDPOINTS = [
    Endpoint("POST", "/v1/events", "host", post_events, body=TaggedEvent | list[TaggedEvent], reply=Stored),
    Endpoint("GET", "/v1/journal", "operator", get_journal, query=JournalQuery, reply=JournalPage),
]
