"""Prometheus metrics. Each label takes its values from a closed set, so the series never change."""

from contextlib import suppress

import anyio
from prometheus_client import ProcessCollector, disable_created_metrics, generate_latest

from agentwatchd.core.world import World
from agentwatchd.daemon.adapters import Hosts
from agentwatchd.daemon.metrics.activity import Activity
from agentwatchd.daemon.metrics.census import Census
from agentwatchd.daemon.metrics.health import Health
from agentwatchd.daemon.metrics.recovery import Recovery
from agentwatchd.daemon.metrics.series import Shelf
from agentwatchd.dispatch.alerting import Alerter
from agentwatchd.dispatch.pool import Pool
from agentwatchd.journal.engine import Engine, Unavailable

PATIENCE = 2.0  # How long a scrape waits for a commit under way.


class Metrics:
    def __init__(self, engine: Engine, hosts: Hosts, pool: Pool, alerter: Alerter) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._engine, shelf = engine, Shelf()
        self._registry = shelf.registry
        self._census, self._recovery = Census(shelf, engine), Recovery(shelf)
        activity = Activity(shelf, engine)
        self._health = Health(shelf, engine, hosts, alerter)
        ProcessCollector(registry=shelf.registry)
        engine.listeners += (activity.count_round, self._recovery.follow)
        pool.listeners.append(activity.count_attempt)
        self._census.take(
            engine.memory.world, engine.clock.now()
        )  # Just restored, so all of it is committed.

    async def scrape(self) -> bytes:
        """While the journal is sick the last census stands, so that no alert seems to have resolved."""
        answered = False

        def look(world: World, now: float) -> bool:
            if not waiting.cancel_called:  # Reads that were given up on all run when the commit ends.
                self._census.take(world, now)
                self._recovery.sweep(world)
            return True

        with anyio.move_on_after(PATIENCE) as waiting, suppress(Unavailable):
            answered = await self._engine.read(look)
        self._health.take(journal_answers=answered)
        return generate_latest(self._registry)
