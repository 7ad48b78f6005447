"""All of the SQL. One connection writes; the other reads, and so sees only what is committed."""

import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import aiosqlite
import anyio

from agentwatchd.core.snapshot import joined
from agentwatchd.journal.schema import DURABLE, migrate

OutboxRow = tuple[str, str, str, str | None, str]
Statement = tuple[str, list[Any]]  # With the values of each run.
EventKey = tuple[str, str]  # A team's key and an event's id.

_SETUP = f"""
    {DURABLE}
    PRAGMA busy_timeout = 500;
    PRAGMA journal_size_limit = 16777216;
"""
_RECORD = "(?, ?, ?, ?, nullif(?, ''), nullif(?, 0), ?)"
_COLUMNS = _RECORD.count("?")
_VALUES_AT_ONCE = 50 * _COLUMNS  # Each size up to this is compiled once, and stays in sqlite3's cache.
_ADD_ENTRY = "INSERT INTO outbox VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET entry = excluded.entry"
_DROP_ENTRY = "DELETE FROM outbox WHERE id = ?"
_DROP_UNFINISHED = "DELETE FROM snapshots WHERE generation > (SELECT generation FROM checkpoint)"
_ADD_PART = "INSERT INTO snapshots SELECT NULL, ?, generation + 1, ? FROM checkpoint"
_DROP_PART = "DELETE FROM snapshots WHERE part = ?"
_MOVE_CHECKPOINT = "UPDATE checkpoint SET seq = ?, at = ?, generation = generation + 1"
_LATEST = """(
    SELECT max(generation) FROM snapshots
    WHERE team = this.team AND generation <= (SELECT generation FROM checkpoint)
)"""
_CURRENT = f"SELECT team, state FROM snapshots AS this WHERE generation = {_LATEST} ORDER BY part"
# In this order, the empty row of a team that is gone outlasts the rows that it hides.
_OUTDATED = f"""
    SELECT part, length(state) FROM snapshots AS this WHERE generation < {_LATEST} OR NOT length(state)
    ORDER BY part
"""
_IDS_AT_ONCE = 250
_KNOWN_IDS = (
    "SELECT team, event_id FROM (VALUES {}) CROSS JOIN records ON team = column1 AND event_id = column2"
)
# Never past the checkpoint, which the tail is needed to catch up with. A record that precedes an old one is
# old too, whatever a wrong clock wrote on it.
_PRUNE = """
    WITH first AS (SELECT seq, received FROM records ORDER BY seq LIMIT ?1), believed AS (
        SELECT seq, received FROM records WHERE received < ?3 ORDER BY seq LIMIT 1
    )
    DELETE FROM records WHERE seq <= (SELECT seq FROM checkpoint) AND seq IN (
        SELECT seq FROM first WHERE received < ?2 OR seq < (SELECT seq FROM believed WHERE received < ?2)
    )
"""
_SHOWN = "seq, json_set(json_insert(body, '$.at', received), '$.seq', seq, '$.received', received)"
_PAGE = (
    f"SELECT {_SHOWN} FROM records WHERE seq > ?1 AND (?3 IS NULL OR team IN (?3, '')) ORDER BY seq LIMIT ?2"
)


class Shown(NamedTuple):
    """A record as the API gives it."""

    seq: int
    json: str


@dataclass(slots=True)
class Checkpoint:
    seq: int
    at: float | None
    snapshots: list[tuple[str, bytes]]


@dataclass(slots=True)
class Changes:
    """What one commit writes."""

    # One row's values after another's. No None or bool, which sqlite3 binds slowly.
    records: list[int | float | str] = field(default_factory=list)
    entries: list[OutboxRow] = field(default_factory=list)
    dropped_entries: list[str] = field(default_factory=list)

    def statements(self) -> list[Statement]:
        dropped = [(entry,) for entry in self.dropped_entries]
        return [*self._inserts(), (_DROP_ENTRY, dropped), (_ADD_ENTRY, self.entries)]

    def _inserts(self) -> Iterator[Statement]:
        """Many records to a statement, since after each statement SQLite's thread waits for the GIL."""
        starts = range(0, len(self.records), _VALUES_AT_ONCE)
        for size, runs in groupby((self.records[start : start + _VALUES_AT_ONCE] for start in starts), len):
            yield f"INSERT INTO records VALUES {', '.join([_RECORD] * (size // _COLUMNS))}", list(runs)


class Store:
    def __init__(self, path: Path, writer: aiosqlite.Connection, reader: aiosqlite.Connection) -> None:
        self.path, self._writer, self._reader = path, writer, reader

    async def commit(self, changes: Changes) -> None:
        await self._write(*changes.statements())

    async def save_snapshots(
        self, parts: list[tuple[str, bytes]], *, is_first: bool, completing: tuple[int, float] | None
    ) -> None:
        """They count once a call is `completing` them, with the record and time that they stand for."""
        await self._write(
            (_DROP_UNFINISHED, [()] * is_first),
            (_ADD_PART, parts),
            (_MOVE_CHECKPOINT, [completing] if completing else []),
        )

    async def outdated_snapshots(self) -> list[tuple[int, int]]:
        """Each part, with its size. The writer waits for this, so it must not queue behind a long read."""
        return [(part, size) for part, size in await self._writer.execute_fetchall(_OUTDATED)]

    async def drop_snapshots(self, parts: list[int]) -> None:
        await self._write((_DROP_PART, [(part,) for part in parts]))

    async def _write(self, *statements: Statement) -> None:
        """All or nothing."""
        if not (wanted := [(sql, rows) for sql, rows in statements if rows]):
            return
        try:
            for sql, rows in wanted:
                await self._writer.executemany(sql, rows)
            await self._writer.commit()
        except Exception:
            with suppress(sqlite3.Error):
                await self.rollback()
            raise

    async def rollback(self) -> None:
        await self._writer.rollback()

    async def probe(self) -> None:
        """Raises unless a commit can be written."""
        await self._writer.execute("REPLACE INTO checkpoint SELECT * FROM checkpoint")
        await self._writer.commit()

    async def prune(self, before: float, most: int, up_to: float) -> int:
        changes = self._writer.total_changes
        await self._writer.execute(_PRUNE, (most, before, up_to))
        await self._writer.commit()
        return self._writer.total_changes - changes

    async def known_ids(self, keys: Sequence[EventKey]) -> set[EventKey]:
        """Bound as parameters: SQLite's JSON functions would cut an id at U+0000."""
        known: set[EventKey] = set()
        for start in range(0, max(len(keys), 1), _IDS_AT_ONCE):
            asked = keys[start : start + _IDS_AT_ONCE] or [("", "")]
            sql = _KNOWN_IDS.format(", ".join(["(?, ?)"] * len(asked)))
            rows = await self._writer.execute_fetchall(sql, [part for key in asked for part in key])
            known.update((team, event_id) for team, event_id in rows)
        return known

    async def checkpoint(self) -> Checkpoint:
        ((seq, at),) = await self._reader.execute_fetchall("SELECT seq, at FROM checkpoint")
        return Checkpoint(seq, at, joined(await self._reader.execute_fetchall(_CURRENT)))

    async def tail(self, after: int) -> AsyncIterator[Iterable[aiosqlite.Row]]:
        """Pages of (seq, received, decided, body)."""
        sql = "SELECT seq, received, decided, body FROM records WHERE seq > ? ORDER BY seq LIMIT 5000"
        while rows := list(await self._reader.execute_fetchall(sql, (after,))):
            yield rows
            after = rows[-1][0]

    async def outbox(self) -> list[tuple[str, str]]:
        rows = await self._reader.execute_fetchall("SELECT kind, entry FROM outbox ORDER BY rowid")
        return [(kind, entry) for kind, entry in rows]

    async def oldest_received(self, up_to: float) -> float | None:
        """Of the first record that was not written while the clock was far ahead."""
        sql = "SELECT received FROM records WHERE received < ? ORDER BY seq LIMIT 1"
        rows = await self._reader.execute_fetchall(sql, (up_to,))
        return next((received for (received,) in rows), None)

    async def page(self, after: int, limit: int, team: str | None = None) -> list[Shown]:
        """With a team's key, only its records and those of no team."""
        return [Shown(*row) for row in await self._reader.execute_fetchall(_PAGE, (after, limit, team))]


@asynccontextmanager
async def open_store(path: Path) -> AsyncIterator[Store]:
    await anyio.to_thread.run_sync(migrate, path)
    writer = await aiosqlite.connect(path, isolation_level="IMMEDIATE")
    try:
        await writer.executescript(_SETUP)
        async with aiosqlite.connect(f"{path.as_uri()}?mode=ro", uri=True) as reader:
            await reader.execute("PRAGMA cache_size = 50")  # It reads each page once, in order.
            yield Store(path, writer, reader)
    finally:
        with anyio.CancelScope(shield=True):
            await writer.close()
