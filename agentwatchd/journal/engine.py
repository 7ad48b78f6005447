"""The one writer. Each round applies whatever has queued, commits it once, and only then answers.

Between applying and committing, memory is ahead of the disk, so reads wait for the round's end. If the commit
fails, memory is thrown away and rebuilt from the disk.
"""

import sqlite3
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import anyio
import anyio.lowlevel
import structlog

from agentwatchd.core.model.decisions import Woke
from agentwatchd.core.model.events import Event
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.times import DAY
from agentwatchd.core.world import World
from agentwatchd.journal.checkpoints import Checkpoints
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.store import EventKey, Store
from agentwatchd.journal.transaction import Memory, Receipt, Transaction, restore
from agentwatchd.settings import Settings

T = TypeVar("T")
log = structlog.get_logger()

ROUND_SIZE = 2000  # Events, after which a round takes no further job.
SHARE = 400  # Likewise for one sender, so that a flood lengthens nobody else's round by much.
MAX_QUEUED = 2000  # Per sender. More is refused until some is stored.
OVERSLEPT = 5.0  # A deadline missed by this much means that the process was not running.
RETRY_EVERY = 1.0

_THE_DISKS = (sqlite3.OperationalError, OSError)


class Unavailable(Exception):
    """The journal cannot be written now. Nothing of the request was stored."""


class Overloaded(Exception):
    """This sender has too much waiting already."""


@dataclass(slots=True)
class _Job:
    work: Callable[..., Any]
    sender: str | None = None  # A team, or a host's session.
    size: int = 1
    ids: Sequence[EventKey] = ()
    tells_nothing: Callable[[Any], bool] | None = None
    done: anyio.Event = field(default_factory=anyio.Event)
    result: Any = None
    error: Exception | None = None

    async def outcome(self) -> Any:
        await self.done.wait()
        if self.error:
            raise self.error
        return self.result


@dataclass(slots=True)
class Round:
    """What listeners hear after each commit."""

    transaction: Transaction
    evaluation_seconds: float
    commit_seconds: float


class Engine:
    def __init__(self, store: Store, memory: Memory, settings: Settings, clock: Clock) -> None:
        self.store, self.memory, self.settings, self.clock = store, memory, settings, clock
        self.listeners: list[Callable[[Round], None]] = []
        self.alert_channels: Sequence[str] = ()
        self.healthy, self.failures = True, 0
        self.on_health: Callable[[bool], None] = lambda _healthy: None
        self._suspects = 0  # The jobs at the head of the queue that each get a round to themselves.
        self.committed_seq = memory.seq
        self._jobs: list[_Job] = []
        self._reads: list[_Job] = []
        self._queued: dict[str | None, int] = {}  # By sender.
        self.large_request = anyio.Lock()  # Held by the one that is being read and stored in parts.
        self._writing = anyio.Lock(fast_acquire=True)
        self._wake, self._committed = anyio.Event(), anyio.Event()
        self._ahead_of_disk = self._stopping = False
        self._checkpoints = Checkpoints(store)
        self._unwatched_since = memory.last_seen
        self._unstored_jump = 0.0  # The clock tells of a jump once, so a failed round must hand it on.

    async def submit(
        self, events: Sequence[Event], check: Callable[[World], None] | None = None, *, rationed: bool = True
    ) -> Receipt:
        """Returns once the events are on disk. `check` runs first, and raises to refuse them."""

        def ingest(tx: Transaction) -> Receipt:
            if check:
                check(tx.world)
            return tx.ingest(events)

        if not events:
            return Receipt()
        ids = [(name_key(event.team), event.id) for event in events if event.id is not None]
        sender = name_key(events[0].team) if rationed else None
        receipt: Receipt = await self._enqueue(_Job(ingest, sender, len(events), ids)).outcome()
        return receipt

    async def transact(
        self,
        work: Callable[[Transaction], T],
        sender: str | None = None,
        tells_nothing: Callable[[T], bool] | None = None,
    ) -> T:
        """Run `work` with nothing in between, and return once its changes are on disk.

        It is run again if another job spoils its round. To refuse, it must raise before it changes anything.
        Event ids are checked only by `submit`. A result that `tells_nothing` is returned ahead of the commit.
        """
        result: T = await self._enqueue(_Job(work, sender, tells_nothing=tells_nothing)).outcome()
        return result

    async def transact_until_stored(self, work: Callable[[Transaction], T]) -> T:
        """For what has happened already, and so must be recorded however long the journal is failing."""
        while True:
            try:
                return await self.transact(work)
            except Unavailable:
                await anyio.sleep(RETRY_EVERY)

    async def read(self, look: Callable[[World, float], T]) -> T:
        """Call `look` with committed state and the time."""
        if not self._ahead_of_disk:
            return look(self.memory.world, self.clock.now())
        if not self.healthy:
            raise Unavailable("the journal cannot be read")
        self._reads.append(job := _Job(look))
        result: T = await job.outcome()
        return result

    async def catch_up(self, *senders: str) -> None:
        """Wait for what they have queued, so that the next read knows all that the daemon has heard."""
        for sender in senders:
            if sender in self._queued:
                await self.transact(lambda _tx: None, sender)
        if self._queued or self.clock.has_jumped():  # One job can hold news of several senders.
            await self.transact(lambda _tx: None)

    async def wait_for_record(self, after: int) -> None:
        while self.committed_seq <= after:
            await self._committed.wait()

    async def use_settings(self, settings: Settings) -> None:
        def apply(tx: Transaction) -> None:
            self.settings = settings
            tx.world.use_rules(settings.rulebook())
            self._checkpoints.want()  # So that a restart folds no old event under the new thresholds.

        await self.transact(apply)

    async def checkpoint(self) -> None:
        wish = await self.transact(lambda _tx: self._checkpoints.want())
        await wish.done.wait()
        if wish.error:
            raise Unavailable(f"a checkpoint cannot be saved: {type(wish.error).__name__}")

    async def prune(self, before: float, most: int) -> int:
        async with self._writing:
            try:
                return await self.store.prune(before, most, self.clock.now() + DAY)
            except Exception as error:
                await self.store.rollback()
                raise Unavailable(f"the journal cannot be pruned: {error}") from error

    def stop(self) -> None:
        """`run` commits what has queued, saves a checkpoint and returns."""
        self._stopping = True
        self._wake.set()

    async def run(self) -> None:
        while self._jobs or not self._stopping:
            await self._turn()
            if not (self._jobs or self._stopping or self._has_own_work()):
                await self._sleep()
        self._checkpoints.want()
        while self._has_own_work():
            await self._turn()

    def _has_own_work(self) -> bool:
        return self.healthy and (self._ahead_of_disk or self._checkpoints.has_work)

    async def _turn(self) -> None:
        async with self._writing:
            await (self._round() if self.healthy else self._recover())
            if self.healthy and not self._ahead_of_disk:
                every = self.settings.journal.checkpoint_every
                await self._checkpoints.proceed(self.memory, self.clock.now(), every)

    def _enqueue(self, job: _Job) -> _Job:
        if not self.healthy or self._stopping:
            raise Unavailable("the daemon is stopping" if self._stopping else "the journal cannot be written")
        if (queued := self._queued.get(job.sender, 0)) >= MAX_QUEUED and job.sender is not None:
            raise Overloaded("too many of this sender's events are waiting to be stored")
        self._queued[job.sender] = queued + job.size
        self._jobs.append(job)
        self._wake.set()
        return job

    async def _sleep(self) -> None:
        delay = self.memory.world.next_deadline() - self.clock.now() if self.healthy else RETRY_EVERY
        self._wake = anyio.Event()
        with anyio.move_on_after(min(delay, DAY) + 0.001):  # The loop's timers round down to a millisecond.
            await self._wake.wait()

    def _take_jobs(self) -> list[_Job]:
        """In order of arrival, except that a sender who has had its share waits for the next round."""
        waiting, self._jobs, self._queued = self._jobs, [], {}
        jobs: list[_Job] = []
        taken: dict[str | None, int] = {}
        size, most = 0, 1 if self._suspects else ROUND_SIZE
        self._suspects = max(self._suspects - 1, 0)
        for job in waiting:
            share = taken.get(job.sender, 0)
            if size < most and (share < SHARE or job.sender is None):
                jobs.append(job)
                taken[job.sender], size = share + job.size, size + job.size
            else:
                self._jobs.append(job)
                self._queued[job.sender] = self._queued.get(job.sender, 0) + job.size
        return jobs

    async def _round(self) -> None:
        jobs, self._ahead_of_disk = self._take_jobs(), True
        try:
            ids = [key for job in jobs for key in job.ids]
            known_ids = await self.store.known_ids(ids) if ids else set()
            started = time.perf_counter()
            tx = self._apply(jobs, known_ids)
            applied = time.perf_counter()
            await _answer_early(jobs)
            await self.store.commit(tx.changes)
        except Exception as error:
            log.error("journal_failed", cause=getattr(error, "sqlite_errorname", None), exc_info=error)
            self.failures += 1
            if jobs and not isinstance(error, _THE_DISKS) and await self._isolate(jobs, error):
                return
            self.healthy, self._unwatched_since = False, self.clock.now()
            self.on_health(False)
            self._fail([*jobs, *self._jobs, *self._reads], error)
            await self._recover()
            return
        self._ahead_of_disk, self._unstored_jump = False, 0.0
        self._publish(jobs, Round(tx, applied - started, time.perf_counter() - applied))

    async def _isolate(self, jobs: list[_Job], error: Exception) -> bool:
        """Runs each job again alone, so that one's fault costs no other. False if memory is lost."""
        try:
            await self.store.rollback()
            self.memory = await restore(self.store, self.settings.rulebook())
        except Exception:
            return False
        self.memory.world.now = self.clock.now()
        self.memory.world.look_at_everything()
        if len(jobs) == 1:
            _refuse(jobs[0], error)
            return True
        for job in jobs:
            job.result = job.error = None
        self._jobs[:0], self._suspects = jobs, len(jobs)
        return True

    def _apply(self, jobs: list[_Job], known_ids: set[EventKey]) -> Transaction:
        memory, jump = self.memory, self.clock.follow_wall()
        tx = Transaction(memory, self.clock.now(), self.settings.limits, known_ids, self.alert_channels)
        if self._unwatched_since is not None:
            jump, self._unwatched_since = tx.now - self._unwatched_since or 0.0001, None
        elif not jump and (late := tx.now - memory.world.next_deadline()) > OVERSLEPT:
            jump = late
        jump = self._unstored_jump = jump + self._unstored_jump
        if jump and (memory.world.teams or memory.outbox.alerts or memory.world.shared.is_timed):
            tx.decide(Woke(at=tx.now, away=jump))
        elif jump:
            memory.world.now = tx.now
        tx.advance(ties=False)
        for job in jobs:
            steps = tx.steps
            try:
                job.result = job.work(tx)
            except Exception as error:
                if tx.steps != steps:
                    raise
                job.error = error
        tx.advance(ties=True)
        tx.note_room()
        memory.outbox.write_into(tx.changes)
        return tx

    def _publish(self, jobs: list[_Job], done: Round) -> None:
        # Listeners first, so that no read sees a round that they have not heard.
        for listener in self.listeners:
            try:
                listener(done)
            except Exception:
                log.exception("listener_failed")
        reads, self._reads = self._reads, []
        for job in reads:
            try:
                job.result = job.work(self.memory.world, self.clock.now())
            except Exception as error:
                job.error = error
        for job in (*jobs, *reads):
            job.done.set()
        if self.committed_seq != self.memory.seq:
            self.committed_seq = self.memory.seq
            self._committed.set()
            self._committed = anyio.Event()

    def _fail(self, jobs: list[_Job], cause: Exception) -> None:
        self._jobs.clear()
        self._queued.clear()
        self._reads.clear()
        for job in jobs:
            _refuse(job, cause)

    async def _recover(self) -> None:
        """Reads work again as soon as the file can be read, and writes once it takes one."""
        try:
            await self.store.rollback()
            if self._ahead_of_disk:
                self.memory = await restore(self.store, self.settings.rulebook())
                self._ahead_of_disk = False
            await self.store.probe()
        except Exception as error:
            log.debug("journal_still_failing", exc_info=error)
            return
        await anyio.sleep(RETRY_EVERY / 10)  # A fault that recurs at once must not become a busy loop.
        self.healthy = True
        self.on_health(True)
        self._jobs.append(_Job(lambda _tx: None))
        log.info("journal_recovered")


async def _answer_early(jobs: list[_Job]) -> None:
    early = [job for job in jobs if job.tells_nothing and not job.error and job.tells_nothing(job.result)]
    for job in early:
        job.done.set()
    if early:  # Their replies go out before SQLite's thread competes for the GIL.
        await anyio.lowlevel.checkpoint()


def _refuse(job: _Job, cause: Exception) -> None:
    job.error = Unavailable(f"the journal cannot be written: {type(cause).__name__}")
    job.done.set()
