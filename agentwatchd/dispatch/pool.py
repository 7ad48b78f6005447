"""The leased worker pool.

Each entry of the outbox has a task that waits for its time, then for one of its team's few slots, then for
one of the pool's. It gives both back after a single attempt, so a slow team can fill only its own share.
"""

import math
import random
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

import anyio
import structlog
from anyio.abc import TaskGroup

from agentwatchd.core.model.decisions import Delivery, Nudge
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.dispatch.attempt import Attempt, Failed, Finished, Postponed, Result
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.dispatch.checks import Checks
from agentwatchd.journal.engine import RETRY_EVERY, Engine, Round, Unavailable
from agentwatchd.journal.outbox import ALERT, CHECK, Entry, HaltOrder, Message
from agentwatchd.journal.transaction import Transaction

log = structlog.get_logger()


class Pool:
    def __init__(self, engine: Engine, route: Callable[[Target, Message], Channel | None]) -> None:
        self._engine, self._route = engine, route
        self._slots = anyio.Semaphore(engine.settings.delivery.workers, fast_acquire=True)
        self._team_slots: WeakValueDictionary[str, _TeamSlots] = WeakValueDictionary()
        self.listeners: list[Callable[[Message, Result, float], None]] = []  # With each attempt's seconds.
        self._tended: set[str] = set()
        self._in_flight = 0
        self._drained: anyio.Event | None = None
        self._next_resume = -math.inf  # On the event loop's clock, which is never set back.
        self._checks = Checks(engine)

    async def run(self) -> None:
        await self._engine.transact(_void_leases)
        async with anyio.create_task_group() as tasks:

            def take_new(done: Round) -> None:
                for message_id, kind, *_ in done.transaction.changes.entries:
                    if kind not in (ALERT, CHECK):
                        self._tend(tasks, message_id)

            self._engine.listeners.append(take_new)
            try:
                for message_id in await self._engine.read(
                    lambda *_: list(self._engine.memory.outbox.entries)
                ):
                    self._tend(tasks, message_id)
                await self._checks.run()
            finally:
                self._engine.listeners.remove(take_new)

    async def drain(self) -> None:
        """Start no further attempt, and wait for those under way."""
        self._drained = anyio.Event()
        if self._in_flight:
            await self._drained.wait()

    def _tend(self, tasks: TaskGroup, message_id: str) -> None:
        if message_id not in self._tended:
            self._tended.add(message_id)
            tasks.start_soon(self._see_through, message_id)

    async def _see_through(self, message_id: str) -> None:
        engine, staggered = self._engine, False
        try:
            while not self._drained:
                try:
                    entry = await engine.read(lambda *_: engine.memory.outbox.entries.get(message_id))
                    if entry is None:
                        return
                    wait = max(entry.not_before, entry.lease_until) - engine.clock.now()
                    if not staggered:
                        wait, staggered = max(wait, self._wait_to_resume(entry.message)), True
                    if wait > 0:
                        await anyio.sleep(wait + 0.001)
                    await self._take_turn(entry.message)
                except Unavailable:
                    await anyio.sleep(RETRY_EVERY)
        finally:
            self._tended.discard(message_id)

    def _wait_to_resume(self, message: Message) -> float:
        """Members that shared a rate limit would hit it again if they all resumed at once."""
        if not (isinstance(message, Nudge) and message.after_rate_limit):
            return 0
        now = anyio.current_time()
        start = max(self._next_resume, now)
        self._next_resume = start + self._engine.settings.delivery.stagger
        return start - now

    async def _take_turn(self, message: Message) -> None:
        share: AbstractAsyncContextManager[object] = nullcontext()
        slot: AbstractAsyncContextManager[object] = nullcontext()
        if not isinstance(message, HaltOrder):  # A halt waits for nobody.
            team = self._team_slots.setdefault(
                name_key(message.team), _TeamSlots(self._engine.settings.delivery.workers_per_team)
            )
            share, slot = team.slots, self._slots
        async with share, slot:
            if self._drained:
                return
            self._in_flight += 1
            try:
                await self._work_on(message.id)
            finally:
                self._in_flight -= 1
                if self._drained and not self._in_flight:
                    self._drained.set()

    async def _work_on(self, message_id: str) -> None:
        engine = self._engine
        if (claimed := await engine.transact(partial(self._claim, message_id))) is None:
            return
        entry, target = claimed
        message = self._checks.with_output(entry.message)
        attempt = Attempt(engine, message, self._route(target, message), entry.maybe_sent)
        result: Result | None = None
        async with anyio.create_task_group() as renewal:
            renewal.start_soon(self._keep_lease, entry, renewal.cancel_scope)
            started = time.perf_counter()
            result = await attempt.run(engine.settings.delivery.timeout)
            for listener in self.listeners:
                listener(entry.message, result, time.perf_counter() - started)
            renewal.cancel_scope.cancel()
        if result is not None:
            await engine.transact_until_stored(partial(self._record, entry, result, attempt.maybe_sent))

    def _claim(self, message_id: str, tx: Transaction) -> tuple[Entry, Target] | None:
        """On disk the entry now reads as maybe sent, which is all that a crash would let anyone know."""
        if (entry := tx.outbox.entries.get(message_id)) is None:
            return None
        entry = replace(
            entry, lease=entry.lease + 1, lease_until=tx.now + self._engine.settings.delivery.lease
        )
        tx.outbox.put(replace(entry, maybe_sent=True))
        message = entry.message
        member = tx.world.member(message.team, message.member)
        session = member.sessions.get(message.session) if member else None
        host, source = session.host if session else None, member.team.board.source if member else None
        return entry, Target(message.team, message.member, message.session, host, source)

    async def _keep_lease(self, claimed: Entry, work: anyio.CancelScope) -> None:
        lease = self._engine.settings.delivery.lease

        def renew(tx: Transaction) -> bool:
            if entry := _if_held(claimed, tx):
                tx.outbox.put(replace(entry, lease_until=tx.now + lease))
            return entry is not None

        while True:
            await anyio.sleep(lease / 3)
            with suppress(Unavailable):
                if not await self._engine.transact(renew):
                    work.cancel()

    def _record(self, claimed: Entry, result: Result, maybe_sent: bool, tx: Transaction) -> None:
        if (entry := _if_held(claimed, tx)) is None:
            return
        settings, message = self._engine.settings.delivery, entry.message
        entry = replace(entry, lease_until=LONG_AGO, maybe_sent=maybe_sent)
        if isinstance(result, Failed):
            entry.attempts += 1
            log.warning("delivery_failed", id=message.id, attempt=entry.attempts, reason=result.reason)
            if entry.attempts >= settings.attempts:  # What may have arrived is not refunded.
                result = Finished("unconfirmed" if maybe_sent else "undeliverable", result.reason)
            else:
                pause = min(settings.first_retry * 2.0 ** min(entry.attempts - 1, 30), settings.max_retry)
                result = Postponed(tx.now + pause * random.uniform(0.9, 1.1))
        if isinstance(result, Postponed):
            tx.outbox.put(replace(entry, not_before=result.until))
            return
        tx.outbox.drop(message.id)
        if not isinstance(message, HaltOrder):
            tx.decide(
                Delivery(
                    at=tx.now, team=message.team, member=message.member, id=message.id, **result._asdict()
                )
            )


class _TeamSlots:
    """Lives only while one of the team's entries holds it."""

    def __init__(self, count: int) -> None:
        self.slots = anyio.Semaphore(count, fast_acquire=True)


def _if_held(claimed: Entry, tx: Transaction) -> Entry | None:
    entry = tx.outbox.entries.get(claimed.message.id)
    return entry if entry and entry.lease == claimed.lease and entry.lease_until >= tx.now else None


def _void_leases(tx: Transaction) -> None:
    """No worker of an earlier run is left."""
    for entry in list(tx.outbox.entries.values()):
        tx.outbox.put(replace(entry, lease_until=LONG_AGO, not_before=min(entry.not_before, tx.now)))
