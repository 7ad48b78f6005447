"""The session layer on a virtual clock and a journal that stores nothing. Every delivery succeeds at once."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from agentwatchd.core.model.decisions import Decision
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.core.replay import run_until
from agentwatchd.core.world import World
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.outbox import Outbox
from agentwatchd.journal.transaction import Memory, Transaction
from agentwatchd.settings import Settings

T = TypeVar("T")


class VirtualJournal:
    """Stands in for the engine behind a tracker."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.memory = settings, Memory(World(settings.rulebook()), Outbox(), 0, 0, None)
        self._now = LONG_AGO
        self.clock = Clock(lambda: self._now, lambda: self._now)
        self._decided: list[Decision] = []

    def write(self, work: Callable[[Transaction], T]) -> T:
        self.memory.outbox = Outbox()  # Nothing sends from it.
        tx = Transaction(self.memory, self._now, self.settings.limits, set(), ())
        try:
            return work(tx)
        finally:
            self._decided += tx.decisions

    async def transact(
        self, work: Callable[[Transaction], T], sender: str | None = None, tells_nothing: object = None
    ) -> T:
        return self.write(work)

    def advance(self, to: float, *, ties: bool = False) -> Iterator[Decision]:
        """What was decided since the last call, then what falls due before that time."""
        decided, self._decided = self._decided, []
        yield from decided
        if to > self._now or ties:
            yield from run_until(self.memory.world, to, ties=ties)
            self._now = self.memory.world.now = to
