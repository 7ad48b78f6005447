"""Saving state, so that a restart need not fold every record. It goes in slices, between rounds."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import TypeVar

import anyio
import structlog

from agentwatchd.core.snapshot import joined
from agentwatchd.journal.store import Store
from agentwatchd.journal.transaction import Memory

T = TypeVar("T")
log = structlog.get_logger()

SLICE = 256 * 1024  # Bytes in one commit, which is about 5 ms of work.
CROWD = 2500  # Members, beyond which checkpoints come as much more rarely as they cost more.
TASKS_AS_MEMBER = 10


@dataclass
class Wish:
    """For a checkpoint that begins later than the wish."""

    done: anyio.Event = field(default_factory=anyio.Event)
    error: Exception | None = None


class Checkpoints:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._wish: Wish | None = None
        self._saving: AsyncIterator[bool] | None = None

    @property
    def has_work(self) -> bool:
        return self._wish is not None or self._saving is not None

    def want(self) -> Wish:
        self._wish = self._wish or Wish()
        return self._wish

    async def proceed(self, memory: Memory, now: float, every: int) -> None:
        """Writes one slice, if a checkpoint is due or under way. Memory must not be ahead of the disk."""
        if self._saving is None:
            size = memory.world.member_count + memory.world.task_count // TASKS_AS_MEMBER
            if not self._wish and memory.seq - memory.checkpoint_seq < every * max(size / CROWD, 1):
                return
            self._saving, self._wish = self._save(memory, now, self.want()), None
        if not await anext(self._saving, False):
            self._saving = None

    async def _save(self, memory: Memory, now: float, wish: Wish) -> AsyncIterator[bool]:
        """Yields between commits. If memory is rebuilt meanwhile, the snapshot of the old one still holds."""
        store, world = self._store, memory.world
        seq = memory.checkpoint_seq = memory.seq
        snapshot = world.snapshot = world.take_snapshot()
        try:
            is_first = True
            for pieces, is_last in _slices(snapshot.pieces, lambda piece: len(piece[1])):
                completing = (seq, now) if is_last else None
                await store.save_snapshots(joined(pieces), is_first=is_first, completing=completing)
                is_first = False
                yield True
            for outdated, _ in _slices(await store.outdated_snapshots(), itemgetter(1)):
                await store.drop_snapshots([part for part, _ in outdated])
                yield True
        except Exception as error:
            log.error("checkpoint_failed", cause=getattr(error, "sqlite_errorname", None), exc_info=error)
            world.unsaved.update(snapshot.keys)
            wish.error = error
        finally:
            world.snapshot = None
            wish.done.set()


def _slices(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[tuple[list[T], bool]]:
    """Each with whether it is the last. No item is asked for before its slice is."""
    taken, size = [], 0
    for item in items:
        taken.append(item)
        if (size := size + size_of(item)) >= SLICE:
            yield taken, False
            taken, size = [], 0
    yield taken, True
