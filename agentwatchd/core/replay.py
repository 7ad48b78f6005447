"""The rules on a virtual clock, where every delivery succeeds at once."""

from collections.abc import Callable, Iterable, Iterator

from agentwatchd.core.model.decisions import Decision, Delivery, Notice, Nudge
from agentwatchd.core.model.events import Event
from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.world import World


def replay(
    timed_events: Iterable[tuple[float, Event]],
    rules: Rulebook,
    run_on: float,
    is_duplicate: Callable[[Event], bool],
) -> Iterator[Decision]:
    """An event whose time is before the clock counts as arriving late."""
    world = World(rules)
    for at, event in timed_events:
        if at > world.now:
            if world.next_deadline() < at:
                yield from run_until(world, at, ties=False)
            world.now = at
        if event.id is None or not is_duplicate(event):
            world.ingest(event, world.now)
            world.halts.clear()
            if world.decided:
                yield from world.decided
                world.decided.clear()
    yield from run_until(world, world.now + run_on, ties=True)


def run_until(world: World, until: float, *, ties: bool) -> Iterator[Decision]:
    while (at := world.next_deadline()) < until or (ties and at == until):
        world.advance(at)
        for decision in world.decided:
            yield decision
            if isinstance(decision, Notice) or (isinstance(decision, Nudge) and not decision.shadow):
                world.record(Delivery.of(decision, decision.at, "delivered"))
        world.decided.clear()
