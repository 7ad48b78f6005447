"""One round of changes to memory, and the rows that will make them durable."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from agentwatchd.core.forgetting import to_make_room
from agentwatchd.core.limits import counts, over_limit
from agentwatchd.core.model.decisions import Decision, Halt, Nudge, Warn
from agentwatchd.core.model.events import Dismissed, Event
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.parsing import EVENT
from agentwatchd.core.model.policy import Limits, Rulebook
from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.core.world import World
from agentwatchd.journal.alerts import dismissals
from agentwatchd.journal.outbox import Outbox
from agentwatchd.journal.store import Changes, EventKey, Store

_DECISION: TypeAdapter[Decision] = TypeAdapter(
    Annotated[Decision, Field(discriminator="type")], config={"defer_build": True}
)

EVICTED_AT_ONCE = 200
SEARCH_EVERY = 5.0  # For room under a limit, since a search reads every team.
NEARLY = 0.9  # Of a limit. A refusal below this is of one large request, and no lapse.


@dataclass(slots=True)
class Memory:
    """All that a restart rebuilds."""

    world: World
    outbox: Outbox
    seq: int
    checkpoint_seq: int
    last_seen: float | None  # The last time at which the previous daemon is known to have run.
    limits_reached: dict[str, float] = field(default_factory=dict)  # Each with its last search for room.


@dataclass(slots=True)
class Receipt:
    accepted: int = 0
    duplicates: int = 0
    halts: list[Halt] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)  # Those that the events caused at once.

    def add(self, later: "Receipt") -> None:
        self.accepted += later.accepted
        self.duplicates += later.duplicates
        self.halts = list(dict.fromkeys([*self.halts, *later.halts]))
        self.decisions += later.decisions

    @property
    def inline_nudges(self) -> list[Nudge]:
        """For the reply to each `turn_settled` that had `can_continue`."""
        return [each for each in self.decisions if type(each) is Nudge and each.inline and not each.shadow]

    @property
    def warnings(self) -> list[Warn]:
        """For the reply to each `tool_finished` that had `can_warn`."""
        return [each for each in self.decisions if type(each) is Warn]

    @property
    def inline_nudge(self) -> Nudge | None:
        return next(iter(self.inline_nudges), None)


class Transaction:
    """Read `world` freely, and change it only through `ingest` and `decide`."""

    def __init__(
        self,
        memory: Memory,
        now: float,
        limits: Limits,
        known_ids: set[EventKey],
        alert_channels: Sequence[str],
    ) -> None:
        self.world, self.outbox, self.now = memory.world, memory.outbox, now
        self.events: list[tuple[Event, Member | None]] = []
        self.decisions: list[Decision] = []
        self.changes = Changes()
        self.steps = 0  # Rises before each change, so that a failure can tell whether it left one behind.
        self._memory, self._limits, self._known_ids = memory, limits, known_ids
        self._alert_channels = alert_channels

    def ingest(self, events: Sequence[Event]) -> Receipt:
        world, now, receipt = self.world, self.now, Receipt()
        self.make_room(events)
        self.steps += 1
        for event in events:
            team = name_key(event.team)
            if (event_id := event.id) is not None:
                if (team, event_id) in self._known_ids:
                    receipt.duplicates += 1
                    world.halts += filter(None, [world.halt_for(event, now)])
                    continue
                self._known_ids.add((team, event_id))
            member = world.ingest(event, now)
            body = type(event).__pydantic_serializer__.to_json(event, exclude_none=True)
            self._append(body, now, team, 0, event_id or "", member)
            self.events.append((event, member))
            if type(event) is Dismissed:
                for alert in dismissals(self.outbox.alerts, event, self._alert_channels):
                    self.outbox.put_alert(alert)
            if world.decided:
                receipt.decisions += world.decided
                self._collect()
        receipt.accepted, receipt.halts = len(events) - receipt.duplicates, list(dict.fromkeys(world.halts))
        world.halts.clear()
        return receipt

    def make_room(self, events: Sequence[Event]) -> None:
        """Forgets what is finished until the events fit. Raises if they do not."""
        world, reached, steps = self.world, self._memory.limits_reached, self.steps
        while over := over_limit(world, events, self._limits):
            if not over.could_fit:  # Forgetting would be in vain.
                raise over
            in_use = {name_key(event.team) for event in events}
            limit = getattr(self._limits, over.kind)
            if (
                len(world.teams) > EVICTED_AT_ONCE
                and self.now - reached.get(over.kind, LONG_AGO) < SEARCH_EVERY
            ):
                raise over
            most = min(EVICTED_AT_ONCE, limit // 100 + 1) if over.kind != "tasks" else 1
            if not (room := list(islice(to_make_room(world, over.kind, in_use, self.now), most))):
                if counts(world)[over.kind] >= NEARLY * limit:
                    reached[over.kind] = self.now
                raise over
            for decision in room:
                self.decide(decision)
            self.steps = steps  # Each of those is whole, so a refusal still leaves nothing half done.
            reached.pop(over.kind, None)

    def note_room(self) -> None:
        """Ends the lapse under each limit that has room again."""
        reached = self._memory.limits_reached
        for kind in [
            kind for kind in reached if counts(self.world)[kind] < NEARLY * getattr(self._limits, kind)
        ]:
            del reached[kind]

    def decide(self, decision: Decision) -> None:
        self.steps += 1
        self.world.decide(decision)
        self._collect()

    def advance(self, *, ties: bool) -> None:
        self.world.advance(self.now, ties=ties)
        self._collect()

    def _collect(self) -> None:
        for decision in self.world.decided:
            member = self.world.member(decision.team, decision.member or "")
            self._append(to_json(decision), decision.at, name_key(decision.team), 1, "", member)
            self.outbox.follow(decision, self._alert_channels, member)
        self.decisions += self.world.decided
        self.world.decided.clear()

    def _append(
        self, body: bytes, at: float, team: str, decided: int, id_: str, member: Member | None
    ) -> None:
        seq = self._memory.seq = self._memory.seq + 1
        previous = 0
        if member:
            previous, member.last_record = member.last_record, seq
        self.changes.records += (seq, at, team, decided, id_, previous, body.decode())


async def restore(store: Store, rules: Rulebook) -> Memory:
    """The checkpoint and the records after it. Nothing is decided again."""
    checkpoint = await store.checkpoint()
    world, seq, last_seen = World(rules), checkpoint.seq, checkpoint.at
    for team, state in checkpoint.snapshots:
        if state:
            world.load(team, state)
    async for page in store.tail(seq):
        for seq, last_seen, decided, body in page:
            refold(world, seq, last_seen, decided, body)
    world.recount()
    return Memory(world, Outbox(await store.outbox()), seq, checkpoint.seq, last_seen)


def refold(world: World, seq: int, received: float, decided: bool, body: str) -> None:
    if decided:
        world.record(decision := _DECISION.validate_json(body))
        member = world.member(decision.team, decision.member or "")
    else:
        member = world.fold(EVENT.validate_json(body), received)[0]
    if member:
        member.last_record = seq
