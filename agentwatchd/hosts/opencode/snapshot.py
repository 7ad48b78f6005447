"""Catching up. OpenCode replays no events, so a session's state is read and compared with the journal's."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from pydantic import TypeAdapter

from agentwatchd.hosts.opencode import wire
from agentwatchd.hosts.opencode.links import Link
from agentwatchd.hosts.opencode.translate import Translator, todos_of
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.view import SessionView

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


def replay(snapshot: Snapshot, translator: Translator, now: float) -> list[seen.Observation]:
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


def missed(
    snapshot: Snapshot, turn: list[seen.Observation], known: SessionView
) -> Iterator[seen.Observation]:
    """What the journal lacks of that turn. One that it has must not refill a budget or lift a hold again."""
    # What came while a breaker was open was ignored, not missed.
    heard_until = known.halted_until if known.trip else known.heard_at
    prompted = snapshot.prompt is not None and snapshot.prompt.info.created / 1000 > heard_until
    busy, was_busy = snapshot.status.type != "idle", known.turn_open
    yield todos_of(snapshot.todos)  # First, as a turn's end is a stall only on the agenda that it left.
    if was_busy and busy:
        open_calls = {each.call for each in turn if isinstance(each, seen.CallStarted)}
        open_asks = {each.request for each in turn if isinstance(each, seen.DialogOpened)}
        yield from map(seen.CallFinished, known.calls.keys() - open_calls)
        yield from (seen.DialogClosed(request=ask) for ask in known.dialogs.keys() - open_asks)
    for each in turn:
        match each:
            case seen.Prompt() | seen.TurnOpened() if prompted:
                yield each
            case seen.Prompt() | seen.TurnOpened() if busy and not was_busy:
                yield seen.TurnOpened(at=each.at)
            case seen.Stopped() | seen.Failed() | seen.Interrupted() if prompted or was_busy or known.ended:
                yield each
            case seen.CallStarted() | seen.DialogOpened() | seen.Retrying() if busy:
                yield each
    if snapshot.info.undone and (prompted or not known.interrupted):
        yield seen.Interrupted()
