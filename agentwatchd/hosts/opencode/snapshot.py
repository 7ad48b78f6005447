"""Catching up. OpenCode replays no events, so a session's state is read and compared with the journal's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from pydantic import TypeAdapter

from agentwatchd.hosts.opencode import v2, wire
from agentwatchd.hosts.opencode.links import Link, Refused
from agentwatchd.hosts.opencode.translate import Translator, todos_of, usage_of
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.view import SessionView

RECENT_MESSAGES = 50  # How far back missed spend, and a change of the list, are looked for.
SESSION = TypeAdapter(wire.SessionInfo)
SESSIONS = TypeAdapter(list[wire.SessionInfo])
STATUSES = TypeAdapter(dict[wire.SessionId, wire.Status])
TODOS = TypeAdapter(list[wire.Todo])
MESSAGE = TypeAdapter(wire.StoredMessage)
_MESSAGES = TypeAdapter(list[wire.StoredMessage])
_V2_MESSAGES, V2_ACTIVE = TypeAdapter(v2.Messages), TypeAdapter(v2.Active)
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
    recent: list[wire.StoredMessage]  # Oldest first.
    is_v2: bool

    @property
    def request(self) -> list[wire.StoredMessage]:
        """The recent messages since the last prompt that was neither ours nor OpenCode's own."""
        starts = [number for number, each in enumerate(self.recent) if _is_request(each)]
        return self.recent[starts[-1] if starts else 0 :]


def _is_request(message: wire.StoredMessage) -> bool:
    is_spoken = any(part.type == "text" and not part.synthetic for part in message.parts)
    return message.info.role == "user" and is_spoken and not wire.is_ours(message.info.id)


async def take_snapshot(link: Link, session: str, directory: str) -> Snapshot:
    path, there = f"/session/{quote(session, safe='')}", {"directory": directory}
    info = await link.get(SESSION, path, **there)
    status = (await link.get(STATUSES, "/session/status", **there)).get(session, _IDLE)
    recent, is_v2 = await link.get(_MESSAGES, f"{path}/message", limit=RECENT_MESSAGES, **there), False
    if not recent:
        with suppress(Refused, ConnectionError):  # An older OpenCode, or an older plugin.
            newest = (await link.get(_V2_MESSAGES, f"/api{path}/message", limit=RECENT_MESSAGES)).data
            recent = [each.stored() for each in reversed(newest) if each.type in ("user", "assistant")]
            if (is_v2 := bool(recent)) and session in (await link.get(V2_ACTIVE, "/api/session/active")).data:
                status = _BUSY
    answer = recent[-1] if recent and recent[-1].info.role != "user" else None
    prompt = next((each for each in reversed(recent) if each.info.role == "user"), None)
    if answer and answer.info.parent and not prompt:
        prompt = await link.get(MESSAGE, f"{path}/message/{quote(answer.info.parent, safe='')}", **there)
    asks = []
    for listing in ("/permission", "/question") if status.type != "idle" else ():
        asks += [ask for ask in await link.get(_ASKS, listing, **there) if ask.session == session]
    todos = [] if info.parent else await link.get(TODOS, f"{path}/todo", **there)
    return Snapshot(info, status, todos, prompt, answer, asks, recent, is_v2)


def replay(snapshot: Snapshot, translator: Translator, now: float) -> list[seen.Observation]:
    """Bring a new translator to where the session stands. Returns its last turn, as far as it is stored."""
    finished = (each for each in snapshot.recent if any(part.tokens for part in each.parts))
    translator.billed = frozenset(each.info.id for each in finished)
    translator.second_engine = v2.Converter() if snapshot.is_v2 else None
    return [event for each in _payloads(snapshot) for event in translator.feed(each, now)]


def _payloads(snapshot: Snapshot) -> Iterator[wire.Event]:
    of, idle = {"sessionID": snapshot.info.id}, snapshot.status.type == "idle"
    if prompt := snapshot.prompt:
        yield wire.MessageUpdated(**of, info=prompt.info)
        yield from (wire.PartUpdated(**of, part=part) for part in prompt.parts)
    elif idle and not snapshot.answer:
        return
    yield wire.StatusChanged(**of, status=_BUSY)
    if answer := snapshot.answer:
        begun = answer.info.model_copy(update={"completed": None, "finish": None, "error": None})
        yield wire.MessageUpdated(**of, info=begun)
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
    # A list is this request's if it is told after the prompt. It must be told before the turn's end.
    is_fresh = any(part.tool == "todowrite" for each in snapshot.request for part in each.parts)
    if not (prompted and is_fresh):
        yield todos_of(snapshot.todos)
    yield from _missed_usage(snapshot, known)
    if was_busy and busy:
        open_calls = {each.call for each in turn if isinstance(each, seen.CallStarted)}
        open_asks = {each.request for each in turn if isinstance(each, seen.DialogOpened)}
        yield from map(seen.CallFinished, known.calls.keys() - open_calls)
        yield from (seen.DialogClosed(request=ask) for ask in known.dialogs.keys() - open_asks)
    for each in turn:
        match each:
            case seen.Prompt() | seen.TurnOpened() if prompted:
                yield each
                yield todos_of(snapshot.todos)
            case seen.Mode():
                yield each
            case seen.Prompt() | seen.TurnOpened() if busy and not was_busy:
                yield seen.TurnOpened(at=each.at)
            case seen.Stopped() | seen.Failed() | seen.Interrupted() if prompted or was_busy or known.ended:
                yield each
            case seen.CallStarted() | seen.DialogOpened() | seen.Retrying() if busy:
                yield each
    if snapshot.info.undone and (prompted or not known.interrupted):
        yield seen.Interrupted()


def _missed_usage(snapshot: Snapshot, known: SessionView) -> Iterator[seen.Usage]:
    """Of a session whose spend was never told, only the last request's: the rest is its past."""
    ids = [each.info.id for each in snapshot.recent]
    messages = snapshot.recent if known.usage_cursor else snapshot.request
    if known.usage_cursor in ids:
        messages = messages[ids.index(known.usage_cursor) + 1 :]
    elif known.usage_cursor:  # It is further back, or was undone.
        messages = [each for each in messages if each.info.created / 1000 > known.heard_at]
    return (used for each in messages for part in each.parts for used in usage_of(each.info, part))
