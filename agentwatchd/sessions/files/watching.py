"""Change notices from the kernel (inotify, FSEvents). Nothing runs while nothing changes."""

# ruff: noqa: PTH112, PTH114
import asyncio
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from os.path import isdir, islink, realpath  # Unlike the methods of Path, they never raise.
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

_Key = tuple[str, ...]  # The parts of a real path, as the file system compares them.


class Watcher(events.FileSystemEventHandler):
    """Follows files and directories, the latter one level deep unless `recursive`. They may come and go.

    The kernel is given real paths, as inotify follows no link and FSEvents names none. Changes are told under
    the paths that were asked for.

    with Watcher() as watcher:
        watcher.follow([tasks, config])
        while True:
            changed = await watcher.changes()
    """

    def __init__(self, *, recursive: bool = False) -> None:
        self._recursive = recursive
        self.unwatchable: set[Path] = set()  # Refused by the kernel, as when its limit on watches is reached.
        self._observer = Observer()
        self._is_fsevents = type(self._observer).__name__ == "FSEventsObserver"
        self._followed: frozenset[Path] = frozenset()
        self._at: dict[_Key, set[Path]] = {}  # The followed paths that each real path is.
        self._below: dict[_Key, set[Path]] = {}  # Those that it is or leads to.
        self._watches: dict[Path, ObservedWatch] = {}
        self._changed: set[Path] = set()
        self._must_arm = False  # A directory or link came or went.
        self._stale: set[_Key] = set()  # Directories that went, and took the watches in them along.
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
        added, self._followed = followed - self._followed, followed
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
        if self._must_arm:
            self._arm()
        changed, self._changed, self._news = self._changed, set(), anyio.Event()
        return changed

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Runs in the observer's thread."""
        for path in (Path(str(name)) for name in (event.src_path, event.dest_path) if name):
            key = self._key(path)
            changed = set(self._below.get(key, ()))
            rearm = bool(changed) and (event.is_directory or islink(path))
            for depth in range(1, len(key)) if self._recursive else [len(key) - 1]:
                for folder in self._at.get(key[:depth], ()):
                    entry = folder.joinpath(*path.parts[depth:])
                    changed |= {entry} if self._recursive else {entry, folder}
            if rearm:
                # FSEvents tells each new watch again that its directory was created.
                went = event.event_type != events.EVENT_TYPE_CREATED
                self._loop.call_soon_threadsafe(self._note_replaced, changed, {key} if went else set())
            elif changed:
                self._loop.call_soon_threadsafe(self._note, changed)

    def on_events_lost(self, event: events.EventsLostEvent) -> None:
        stale = {self._key(Path(str(event.src_path)))}
        self._loop.call_soon_threadsafe(self._note_replaced, self._followed, stale)

    def _key(self, path: Path) -> _Key:
        """FSEvents spells names as the disk does, and a Mac's ignores case and the coding of accents."""
        if self._is_fsevents:
            return tuple(unicodedata.normalize("NFD", part).casefold() for part in path.parts)
        return path.parts

    def _note(self, changed: Iterable[Path]) -> None:
        self._changed.update(changed)
        self._news.set()

    def _note_replaced(self, changed: Iterable[Path], stale: set[_Key]) -> None:
        self._must_arm = True
        self._stale |= stale
        self._note(changed)

    def _arm(self) -> None:
        """Watch each followed directory, and the nearest directory that exists above each path."""
        stale, self._stale, self._must_arm = self._stale, set(), False
        for directory in [each for each in self._watches if not stale.isdisjoint(_way_to(self._key(each)))]:
            self._drop(directory)
        self.unwatchable = set()
        # A deeper directory can appear while its parent's watch is being set.
        while missing := (wanted := self._locate()) - self._watches.keys() - self.unwatchable:
            for directory in missing:
                self._add(directory)
        for directory in self._watches.keys() - wanted:
            self._drop(directory)

    def _locate(self) -> set[Path]:
        """Note where the followed paths really are. Returns the directories to watch."""
        at, below, directories = defaultdict(set), defaultdict(set), set()
        resolve = cache(lambda directory: Path(realpath(directory)))  # Most paths share their directory.
        for path in self._followed:
            above = _existing_above(path)
            spelled = resolve(above).joinpath(*path.parts[len(above.parts) :])
            # Only the first part below an existing directory can be a link, and then both ends count.
            real = resolve(path) if islink(above / path.parts[len(above.parts)]) else spelled
            at[self._key(real)].add(path)
            directories.add(resolve(above))
            if real != spelled:
                directories.add(_existing_above(real))
            if isdir(real):
                directories.add(real)
            for key in {*_way_to(self._key(spelled)), *_way_to(self._key(real))}:
                below[key].add(path)
        self._at, self._below = dict(at), dict(below)
        return directories

    def _add(self, directory: Path) -> None:
        # FSEvents always watches a whole tree, and watchdog's filter for one level drops new subdirectories.
        deep = self._is_fsevents or (self._recursive and self._key(directory) in self._at)
        try:
            watch = self._observer.schedule(self, str(directory), recursive=deep, event_filter=_KINDS)
            self._watches[directory] = watch
        except (OSError, SystemError) as error:  # The latter when an FSEvents stream cannot start.
            self.unwatchable.add(directory)
            log.warning("directory_unwatchable", path=str(directory), error=str(error))

    def _drop(self, directory: Path) -> None:
        with suppress(KeyError, OSError):  # The watch of a deleted directory ends by itself.
            self._observer.unschedule(self._watches.pop(directory))


def _existing_above(path: Path) -> Path:
    return next(filter(isdir, path.parents))


def _way_to(key: _Key) -> list[_Key]:
    """It and each directory above it."""
    return [key[:depth] for depth in range(1, len(key) + 1)]
