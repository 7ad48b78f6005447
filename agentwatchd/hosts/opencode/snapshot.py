"""Catching up. OpenCode replays no events, so a session's state is read and compared with the journal's."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from pydantic import TypeAdapter

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.state import Session
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.hosts.journalled import revised
from agentwatchd.hosts.opencode import wire
from agentwatchd.hosts.opencode.links import Link
from agentwatchd.hosts.opencode.translate import NOBODY, Translator, todos_replaced

SESSION = TypeAdapter(wire.SessionInfo)
SESSIONS = TypeAdapter(list[wire.SessionInfo])
STATUSES = TypeAdapter(dict[wire.SessionId, wire.Status])
TODOS = TypeAdapter(list[wire.Todo])
MESSAGE = TypeAdapter(wire.StoredMessage)
_MESSAGES = TypeAdapter(list[wire.StoredMessage])
_ASKS = TypeAdapter(list[wire.Asked])
_BUSY, _IDLE = wire.Status(type="busy"), wire.Status(type="idle")


@dataclass(frozen=True)
class Snapshot:
    info: wire.SessionInfo
    status: wire.Status
    todos: list[wire.Todo]
    prompt: wire.StoredMessage | None
    answer: wire.StoredMessage | None  # The last, if it is newer than the prompt.
    asks: list[wire.Asked]


async def take_snapshot(link: Link, session: str, directory: str) -> Snapshot:
    path, there = f"/session/{quote(session, safe='')}", {"directory": directory}
    info = await link.get(SESSION, path, **there)
    status = (await link.get(STATUSES, "/session/status", **there)).get(session, _IDLE)
    prompt = answer = None
    for last in await link.get(_MESSAGES, f"{path}/message", limit=1, **there):
        prompt, answer = (last, None) if last.info.role == "user" else (None, last)
    if answer and answer.info.parent:
        prompt = await link.get(MESSAGE, f"{path}/message/{quote(answer.info.parent, safe='')}", **there)
    asks = []
    for listing in ("/permission", "/question") if status.type != "idle" else ():
        asks += [ask for ask in await link.get(_ASKS, listing, **there) if ask.session == session]
    todos = [] if info.parent else await link.get(TODOS, f"{path}/todo", **there)
    return Snapshot(info, status, todos, prompt, answer, asks)


def replay(snapshot: Snapshot, translator: Translator, now: float) -> list[ev.MemberEvent]:
    """Bring a new translator to where the session stands. Returns its last turn, as far as it is stored."""
    return [event for each in _payloads(snapshot) for event in translator.feed(each, now)]


def _payloads(snapshot: Snapshot) -> Iterator[wire.Event]:
    of, idle = {"sessionID": snapshot.info.id}, snapshot.status.type == "idle"
    if prompt := snapshot.prompt:
        yield wire.MessageUpdated(**of, info=prompt.info)
        yield from (wire.PartUpdated(**of, part=part) for part in prompt.parts)
    elif idle:
        return
    yield wire.StatusChanged(**of, status=_BUSY)
    if answer := snapshot.answer:
        yield wire.MessageUpdated(**of, info=wire.Message(id=answer.info.id, role="assistant"))
        yield from (wire.PartUpdated(**of, part=part) for part in answer.parts)
        yield wire.MessageUpdated(**of, info=answer.info)
        if idle and not (answer.info.completed or answer.info.finish or answer.info.error):
            yield wire.Failed(**of)  # The process died in mid-step.
    # An ask that an abort cut off stays listed.
    yield from (ask for ask in snapshot.asks if ask.call is None or _is_open(ask.call, snapshot))
    yield wire.StatusChanged(**of, status=snapshot.status)


def _is_open(call: str, snapshot: Snapshot) -> bool:
    parts = snapshot.answer.parts if snapshot.answer else []
    return any(part.call == call and part.status in ("pending", "running") for part in parts)


def missed(snapshot: Snapshot, turn: list[ev.MemberEvent], known: Session | None) -> Iterator[ev.MemberEvent]:
    """What the journal lacks of that turn. One that it has must not refill a budget or lift a hold again."""
    prompted = snapshot.prompt is not None and snapshot.prompt.info.created / 1000 > _heard_until(known)
    busy, was_busy = snapshot.status.type != "idle", known is not None and known.turn_open
    if not snapshot.info.parent:  # First, as a turn's end is a stall only on the agenda that it left.
        yield todos_replaced(snapshot.todos)
    if known and was_busy and busy:
        open_calls = {event.call for event in turn if isinstance(event, ev.ToolStarted)}
        open_asks = {event.request for event in turn if isinstance(event, ev.InputRequested)}
        yield from (ev.ToolFinished(**NOBODY, call=call) for call in known.tools.keys() - open_calls)
        yield from (ev.InputResolved(**NOBODY, request=ask) for ask in known.inputs.keys() - open_asks)
    for event in turn:
        match event:
            case ev.TurnStarted() if prompted:
                yield event
            case ev.TurnStarted() if busy and not was_busy:
                yield revised(event, origin="host")
            case ev.TurnSettled() if prompted or was_busy or (known and known.ended):
                yield event
            case ev.ToolStarted() | ev.InputRequested() | ev.ProviderWaiting() if busy:
                yield event
    if snapshot.info.undone and not (known and known.interrupted and not prompted):
        yield ev.TurnSettled(**NOBODY, outcome="interrupted")


def _heard_until(known: Session | None) -> float:
    if known is None or known.previous_event_at is None:
        return LONG_AGO
    if known.breaker.reason:  # What came while it was open was ignored, not missed.
        return known.breaker.open_until
    return known.previous_event_at
