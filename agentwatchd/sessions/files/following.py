"""A transcript read forward as it grows, for what no hook tells: usage, modes, compactions and names."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import anyio

from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.files.transcripts import QUICK_READ, rows_of
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.view import SessionView

Row = dict[str, Any]
_TICK = 1e-5  # Keeps apart the cursors of calls that have one timestamp.
_MOST_TOKENS = 10**9


@dataclass(slots=True)
class Named(seen.Observation):
    title: str


class RowReader(NamedTuple):
    wanted: re.Pattern[bytes]  # Other lines are not parsed.
    news_in: Callable[[Row], Iterable[seen.Observation]]


class Follower:
    """One session's. A call's cursor is its time, and the journal's cursor says which have been counted."""

    def __init__(self, reader: RowReader, session: SessionView, started: float) -> None:
        """What is older than its process was spent in an earlier life of the session."""
        self.title: str | None = None
        self._reader, self._is_reading = reader, False
        self._since = self._latest = _counted_until(session) if session.usage_cursor else started
        self._heard_at = max(session.heard_at, started)
        self._offsets: dict[Path, int] = {}
        self._counted: Recent[str, None] = Recent(64)  # A host may write a row again as its calls proceed.
        self._usage: list[seen.Usage] = []
        self._others: list[seen.Observation] = []

    @property
    def has_news(self) -> bool:
        return bool(self._usage or self._others)

    async def read(self, files: Iterable[Path]) -> None:
        """Hooks do not queue here: one reads for all."""
        if self._is_reading:
            return
        self._is_reading = True
        try:
            changed = dict(self._changed(files))
            is_quick = sum(changed.values()) < QUICK_READ
            read = partial(self._new_rows, changed)
            for row in read() if is_quick else await anyio.to_thread.run_sync(read):
                for news in self._reader.news_in(row):
                    self._keep(news, time_of(row), str(row.get("id") or ""))
        finally:
            self._is_reading = False

    def news(self, session: SessionView) -> list[seen.Observation]:
        """Usage is kept until the journal shows it, so a commit that fails loses none."""
        counted_until = _counted_until(session)
        self._usage = [each for each in self._usage if float(each.cursor or 0) > counted_until]
        others, self._others = self._others, []
        # Read late, they must not pass for the last that was heard of the session.
        at = session.heard_at if session.heard_at > LONG_AGO else None
        return [*(replace(each, at=at) for each in others), *self._usage]

    def _keep(self, news: seen.Observation, at: float, row_id: str) -> None:
        if isinstance(news, Named):
            self.title = news.title
        elif not isinstance(news, seen.Usage):
            self._others += [news] * (at >= self._heard_at)
        elif at > self._since and not (row_id and row_id in self._counted):
            self._counted[row_id] = None
            self._latest = max(at, self._latest + _TICK)
            self._usage.append(replace(news, cursor=repr(self._latest)))

    def _changed(self, files: Iterable[Path]) -> Iterator[tuple[Path, int]]:
        """Those with bytes that are not read yet, and how many."""
        with suppress(OSError, ValueError):
            for path in filter(Path.is_file, files):
                if (size := path.stat().st_size) < self._offsets.get(path, 0):  # It was written anew.
                    self._offsets[path], self._since, self._heard_at = 0, self._latest, self._latest
                if unread := size - self._offsets.get(path, 0):
                    yield path, unread

    def _new_rows(self, files: Iterable[Path]) -> list[Row]:
        rows: list[Row] = []
        with suppress(OSError, ValueError):
            for path in files:
                rows += self._rows_added_to(path)
        return sorted(rows, key=time_of)

    def _rows_added_to(self, path: Path) -> Iterator[Row]:
        with path.open("rb") as file:
            offset = file.seek(self._offsets.get(path, 0))
            for line in file:
                if not line.endswith(b"\n"):
                    break
                offset += len(line)
                if self._reader.wanted.search(line):
                    yield from rows_of(line)
        self._offsets[path] = offset


def time_of(row: Row) -> float:
    """`LONG_AGO` for a row that does not say."""
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(row.get("timestamp"))).timestamp()
    return LONG_AGO


def counts(fields: Mapping[Any, object], *names: str) -> list[int]:
    """Those token counts, with 0 for any that is missing or no count."""
    return [each if type(each) is int and 0 < each < _MOST_TOKENS else 0 for each in map(fields.get, names)]


def _counted_until(session: SessionView) -> float:
    with suppress(ValueError):
        return float(session.usage_cursor or "")
    return LONG_AGO
