"""Change notices from the kernel (inotify, FSEvents). Nothing runs while nothing changes."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from os.path import isdir  # Unlike Path.is_dir, it never raises.
from pathlib import Path
from typing import Self

import anyio
import structlog
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

log = structlog.get_logger()

GATHER = 0.01  # Seconds. A write comes as several notices, the first while the file is still empty.
# Not the events of opening and closing, which our own reads would cause.
_KINDS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]


class Watcher(events.FileSystemEventHandler):
    """Follows files and directories, the latter one level deep unless `recursive`. They may come and go.

    with Watcher() as watcher:
        watcher.follow([tasks, config])
        while True:
            changed = await watcher.changes()
    """

    def __init__(self, *, recursive: bool = False) -> None:
        self._recursive = recursive
        self.unwatchable: set[Path] = set()  # Refused by the kernel, as when its limit on watches is reached.
        self._observer = Observer()
        self._followed: frozenset[Path] = frozenset()
        self._below: dict[Path, set[Path]] = {}  # The followed paths that each directory leads to.
        self._watches: dict[Path, ObservedWatch] = {}
        self._changed: set[Path] = set()
        self._replaced: set[Path] = set()  # Directories that came or went.
        self._news = anyio.Event()

    def __enter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._observer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._observer.stop()
        self._observer.join()

    def follow(self, paths: Iterable[Path]) -> None:
        """Replace what is followed. A new path counts as changed, so that no write slips in unseen."""
        if (followed := frozenset(paths)) == self._followed:
            return
        below = defaultdict(set)
        for path in followed:
            for directory in (path, *path.parents):
                below[directory].add(path)
        added, self._followed, self._below = followed - self._followed, followed, dict(below)
        self._arm()
        if added:
            self._note(added)

    def wake(self) -> None:
        """Make `changes` return."""
        self._news.set()

    async def changes(self, timeout: float | None = None) -> set[Path]:
        """The followed paths that changed, and the entries in them that did. Empty after the timeout."""
        with anyio.move_on_after(timeout):
            await self._news.wait()
        if self._changed:
            await anyio.sleep(GATHER)
        if self._replaced:
            self._arm()
        changed, self._changed, self._news = self._changed, set(), anyio.Event()
        return changed

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Runs in the observer's thread."""
        for path in (Path(str(name)) for name in (event.src_path, event.dest_path) if name):
            changed = set(self._below.get(path, ()))
            replaced = {path} if changed and event.is_directory else set()
            if above := self._followed.intersection(path.parents if self._recursive else [path.parent]):
                changed |= {path} if self._recursive else {path, *above}
            if changed:
                self._loop.call_soon_threadsafe(self._note, changed, replaced)

    def on_events_lost(self, event: events.EventsLostEvent) -> None:
        self._loop.call_soon_threadsafe(self._note, self._followed, [Path(str(event.src_path))])

    def _note(self, changed: Iterable[Path], replaced: Iterable[Path] = ()) -> None:
        self._changed.update(changed)
        self._replaced.update(replaced)
        self._news.set()

    def _arm(self) -> None:
        """Watch each followed directory, and the nearest directory that exists above each path."""
        replaced, self._replaced = self._replaced, set()
        for directory in [each for each in self._watches if not replaced.isdisjoint((each, *each.parents))]:
            self._drop(directory)
        self.unwatchable = set()
        # A deeper directory can appear while its parent's watch is being set.
        while missing := (wanted := self._directories()) - self._watches.keys() - self.unwatchable:
            for directory in missing:
                self._add(directory)
        for directory in self._watches.keys() - wanted:
            self._drop(directory)

    def _directories(self) -> set[Path]:
        above = {next(filter(isdir, path.parents)) for path in self._followed}
        return above | set(filter(isdir, self._followed))

    def _add(self, directory: Path) -> None:
        deep = self._recursive and directory in self._followed
        try:
            watch = self._observer.schedule(self, str(directory), recursive=deep, event_filter=_KINDS)
            self._watches[directory] = watch
        except OSError as error:
            self.unwatchable.add(directory)
            log.warning("directory_unwatchable", path=str(directory), error=error.strerror)

    def _drop(self, directory: Path) -> None:
        with suppress(KeyError, OSError):  # The watch of a deleted directory ends by itself.
            self._observer.unschedule(self._watches.pop(directory))
