"""One seeded run of the real core, journal and pool. Many: `python -m tests.simulation.run FIRST COUNT`"""

import itertools
import json
import logging
import random
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from unittest.mock import patch

import anyio
import structlog

from agentwatchd.config import Config
from agentwatchd.core.model.parsing import parse_json
from agentwatchd.core.model.times import DAY, HOUR
from agentwatchd.dispatch.pool import Pool
from agentwatchd.dispatch.restarts import keep_running
from agentwatchd.journal import checkpoints
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.engine import Engine, Unavailable
from agentwatchd.journal.transaction import restore
from tests.simulation.cast import NAMES, Agent
from tests.simulation.hosted import HostedAgent
from tests.simulation.machine import Disk, Faults, VirtualLoop
from tests.simulation.witness import Witness
from tests.support.saving import saved

SETTINGS = Config(
    policy={"nudges_per_fingerprint": 3, "nudges_without_progress": 4, "daily_limit": 6},
    journal={"checkpoint_every": 60},
    delivery={"workers": 2, "workers_per_team": 1},
)
BUSY_FOR = 2 * HOUR
CASTS = {"red": Agent, "blue": HostedAgent}
PERSONS_HOLDS = ("paused", "interrupted", "told_to_stop", "planning")


class Run:
    def __init__(self, seed):
        random.seed(seed)  # The pool's jitter.
        self.random = random.Random(seed)
        self.faults = Faults(self.random)
        self.disk = Disk(self.faults)
        self.witness = Witness(self.disk.db, SETTINGS.policy)
        self.agents = {(team, name): kind(self, team, name) for team, kind in CASTS.items() for name in NAMES}
        self.engine, self.acknowledged, self.violations = None, set(), []
        self._wall_offset, self._numbers = 1.8e9, itertools.count()

    def wall(self):
        return self._wall_offset + anyio.current_time()

    async def play(self):
        async with anyio.create_task_group() as self.tasks:
            self.tasks.start_soon(self._keep_daemon_up)
            self.faults.enabled = False
            await self._store([each for agent in self.agents.values() for each in agent.opening()])
            self.faults.enabled = True
            while anyio.current_time() < BUSY_FOR:
                await anyio.sleep(self.random.expovariate(1 / 200))
                self.tasks.start_soon(self.random.choice(list(self.agents.values())).be_disturbed)
                if self.faults.happens(0.05):
                    self._wall_offset += self.random.choice([-DAY, -600, 30, 600, 8 * HOUR])
                if self.faults.happens(0.1):
                    await self._check_memory()
                    self.faults.process.cancel()
            self.faults.enabled = False
            await anyio.sleep(2 * DAY + 5 * HOUR)  # A clock set back is noticed only at the next deadline.
            await self._check_memory()
            self._check_the_end()
            self.tasks.cancel_scope.cancel()

    async def _keep_daemon_up(self):
        while True:
            await self.disk.rollback()
            self.clock = Clock(self.wall, anyio.current_time)
            engine = Engine(
                self.disk.store, await restore(self.disk.store, SETTINGS.rulebook()), SETTINGS, self.clock
            )
            pool = Pool(engine, lambda target, _: _Watched(self, self.agents[target.team, target.member]))
            async with anyio.create_task_group() as self._daemon:
                self.faults.process, self.engine = self._daemon.cancel_scope, engine
                self._daemon.start_soon(engine.run)
                self._daemon.start_soon(keep_running, "deliveries", pool.run)
            self.engine = None
            await anyio.sleep(self.random.choice([1, 20, 600]))

    async def tell(self, *events):
        """As a real feed does it: mostly at once, but sometimes never, late or twice."""
        if self.faults.happens(0.03) or not events:
            return
        events = [each | {"id": f"e{next(self._numbers)}", "at": self.wall()} for each in events]
        if late := self.faults.happens(0.05):
            self.tasks.start_soon(self._store, events, self.random.choice([1, 8, 100]))
        if not late or self.faults.happens(0.5):
            await self._store(events)

    async def _store(self, events, delay=0):
        await anyio.sleep(delay)
        parsed = parse_json(json.dumps(events).encode())
        while True:
            with anyio.move_on_after(60), suppress(Unavailable):
                if self.engine:
                    await self.engine.submit(parsed)
                    self.acknowledged.update(each.id for each in parsed if each.id)
                    return
            await anyio.sleep(15)

    async def _check_memory(self):
        """A restart would rebuild what is in memory, and agendas equal those computed from scratch."""
        if (engine := self.engine) is None or engine._ahead_of_disk:
            return
        live, restored = engine.memory, await restore(self.disk.store, SETTINGS.rulebook())
        assert _saved(restored.world) == _saved(live.world), "restored state differs from live state"
        assert restored.outbox.entries == live.outbox.entries
        self.witness.catch_up()
        for team, name in self.agents:
            assert set(live.world.member(team, name).agenda) == set(self.witness.agenda(team, name)), "agenda"

    def _check_the_end(self):
        assert not self.violations, self.violations[0]
        assert self.acknowledged <= self.witness.event_ids, "an acknowledged event is lost"
        assert not self.engine.memory.outbox.entries, "a delivery never ended"
        for member in self.engine.memory.world.members():
            holds = self.witness.members[member.team.key, member.key].holds
            went_home = member.root is None and not member.lost
            left_alone = went_home or any(holds.get(hold, 0) > self.wall() for hold in PERSONS_HOLDS)
            if member.agenda.size and not left_alone:
                assert member.escalations, f"{member.team.name}/{member.name} has work, and nobody knows"

    def tally(self):
        rows = self.disk.db.execute("SELECT body FROM records WHERE decided")
        records = [json.loads(body) for (body,) in rows]
        return Counter(
            f"{each['type']} {each.get('outcome') or each.get('reason') or ''}".strip() for each in records
        )


class _Watched:
    """The pool takes any exception for a failed delivery, so the witness's are kept aside."""

    def __init__(self, run, agent):
        self._run, self._agent = run, agent

    def __getattr__(self, name):
        return getattr(self._agent, name)

    async def send(self, prompt):
        try:
            await self._agent.send(prompt)
        except AssertionError as violation:
            self._run.violations.append(str(violation))


def _saved(world):
    return {key: json.loads(state) for key, state in saved(world).items()}


def simulate(seed):
    """Raises if a promise is broken. Returns how often each decision was made."""

    async def main():
        await (run := Run(seed)).play()
        return run.tally()

    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    try:
        with patch.object(checkpoints, "SLICE", 2000):  # So that events and crashes come between slices.
            return anyio.run(main, backend_options={"loop_factory": VirtualLoop})
    except ExceptionGroup as group:
        raise AssertionError(f"seed {seed}: {group.exceptions[0]}") from group
    finally:
        structlog.reset_defaults()


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    started = time.monotonic()
    with ProcessPoolExecutor() as workers:
        total = sum(workers.map(simulate, range(first, first + count), chunksize=20), Counter())
    for name, number in sorted(total.items()):
        print(f"{number:9,}  {name}")
    print(f"{count:,} seeds kept every promise, in {time.monotonic() - started:.0f} s")
