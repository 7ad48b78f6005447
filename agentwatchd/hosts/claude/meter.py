"""The model calls that a session's transcript has gained since the journal last heard of one.

The journal's cursor alone says what is counted, so a restart, a failed commit or two hooks at once neither
lose a call nor count it twice.
"""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self
from zlib import crc32

import anyio
from pydantic_core import from_json

from agentwatchd.core.model.names import whole_characters
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.hosts.claude.usage import UsageRow, usage_row
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.files.transcripts import QUICK_READ
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report
from agentwatchd.sessions.view import SessionView

BATCH = 100  # Calls in one reading, so that a backlog holds up nobody's hook.
_WRITTEN_OUT = 1.0  # Seconds of silence after which a turn's rows are all in the file.


class _Cursor(NamedTuple):
    """The row that was counted last."""

    at: float
    offset: int
    message: int  # A checksum of its id.

    @classmethod
    def of(cls, row: UsageRow, offset: int) -> Self:
        return cls(row.at, offset, crc32(row.message.encode(errors="replace")))

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        with suppress(ValueError):
            at, offset, message = (text or "").split()
            return cls(float(at), abs(int(offset)), int(message))
        return None

    def __str__(self) -> str:
        return f"{self.at} {self.offset} {self.message}"


class Reading(NamedTuple):
    session: str
    after: _Cursor | None
    calls: list[seen.Usage]

    @property
    def report(self) -> Report:
        return Report(self.session, self._uncounted)

    def _uncounted(self, session: SessionView) -> list[seen.Usage]:
        """Another reading may have reached the journal first."""
        counted, cursors = session.usage_cursor, [call.cursor for call in self.calls]
        if _Cursor.parse(counted) == self.after:
            return self.calls
        return self.calls[cursors.index(counted) + 1 :] if counted in cursors else []


@dataclass
class Meter:
    _history: Recent[Path, int] = field(default_factory=Recent)  # Bytes known to be from before `since`.

    async def read(self, session: SessionView, path: Path, since: float, *, closing: bool = False) -> Reading:
        """Calls from before `since` are the history of a session that was resumed or forked."""
        cursor, calls = _Cursor.parse(session.usage_cursor), []
        with suppress(OSError, ValueError), open(path, "rb", opener=_without_waiting) as file:  # noqa: ASYNC230
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode):
                is_quiet = not session.turn_open and time.time() - status.st_mtime > _WRITTEN_OUT
                start = self._start(file, path, cursor, status.st_size)
                # A row that has moved, in a file that was rewritten, is told by its time.
                earliest = since if cursor is None else LONG_AGO if start else cursor.at + 0.0005
                scan = _Scan(file, start, earliest, cursor, closing or is_quiet)
                is_quick = status.st_size - start < QUICK_READ
                calls = scan.calls() if is_quick else await anyio.to_thread.run_sync(scan.calls)
                self._history[path] = scan.history
        return Reading(session.id, cursor, calls)

    def _start(self, file: BinaryIO, path: Path, cursor: _Cursor | None, size: int) -> int:
        if cursor is None:
            return known if (known := self._history.get(path, 0)) <= size else 0
        file.seek(cursor.offset)
        row = _parse(line := file.readline())
        return cursor.offset + len(line) if row and _Cursor.of(row, cursor.offset) == cursor else 0


def _without_waiting(path: str, flags: int) -> int:
    """A named pipe would otherwise block the daemon."""
    return os.open(path, flags | os.O_NONBLOCK)


@dataclass
class _Scan:
    file: BinaryIO
    start: int
    earliest: float
    counted: _Cursor | None
    is_complete: bool  # No more rows of the last reply will come, though it may have been cut off.
    history: int = 0

    def calls(self) -> list[seen.Usage]:
        calls: dict[int, seen.Usage] = {}
        waiting = None  # A reply whose final counts may be yet to come.
        for cursor, row in self._rows():
            if self.counted and cursor.message == self.counted.message:
                continue
            if len(calls) == BATCH and cursor.message not in calls:
                return list(calls.values())
            calls[cursor.message] = replace(row.usage, cursor=str(cursor))
            waiting = None if row.is_final or self.is_complete else cursor.message
        return [call for message, call in calls.items() if message != waiting]

    def _rows(self) -> Iterator[tuple[_Cursor, UsageRow]]:
        offset = self.history = self.file.seek(self.start)
        for line in self.file:
            if not line.endswith(b"\n"):
                return
            if (row := _parse(line)) and row.at >= self.earliest:
                yield _Cursor.of(row, offset), row
            elif self.history == offset:
                self.history += len(line)
            offset += len(line)


def _parse(line: bytes) -> UsageRow | None:
    with suppress(ValueError):
        return usage_row(from_json(whole_characters(line))) if b'"usage"' in line else None
    return None
