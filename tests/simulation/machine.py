"""A machine whose time is virtual and whose disk fails on cue. SQLite itself is real."""

import asyncio
import selectors
import sqlite3
from pathlib import Path

import anyio

from agentwatchd.journal.schema import migrations
from agentwatchd.journal.store import Store

MIGRATIONS = migrations()


class VirtualLoop(asyncio.SelectorEventLoop):
    """Instead of sleeping, it moves its clock to the next timer."""

    def __init__(self):
        self.elapsed = 0.0
        loop = self

        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task is waiting for another"
                loop.elapsed += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.elapsed


class Disk:
    """Stands in for aiosqlite's connections, whose threads would make a seed unrepeatable."""

    def __init__(self, faults):
        self.db = sqlite3.connect(":memory:", isolation_level=None)
        for script in MIGRATIONS:
            self.db.executescript(script)
        self.store = Store(Path(":memory:"), self, self)
        self._faults = faults
        self._uncommitted = []

    async def executemany(self, sql, rows):
        self._uncommitted.append((sql, rows))

    async def execute(self, sql, parameters=()):
        return self.db.execute(sql, parameters)

    async def execute_fetchall(self, sql, parameters=()):
        return self.db.execute(sql, parameters).fetchall()

    async def commit(self):
        statements, self._uncommitted = self._uncommitted, []
        await anyio.sleep(45 if self._faults.happens(0.004) else 0.002)  # Longer than a lease.
        await self._faults.maybe_crash(0.002)
        if self._faults.happens(0.004):
            raise sqlite3.OperationalError("database or disk is full")
        self.db.execute("BEGIN")
        for sql, rows in statements:
            self.db.executemany(sql, rows)
        self.db.execute("COMMIT")
        await self._faults.maybe_crash(0.002)

    async def rollback(self):
        self._uncommitted = []


class Faults:
    def __init__(self, random):
        self.random = random
        self.enabled = True
        self.process = None  # The running daemon's cancel scope.

    def happens(self, chance):
        return self.enabled and self.random.random() < chance

    async def maybe_crash(self, chance):
        if self.happens(chance):
            self.process.cancel()
        await anyio.lowlevel.checkpoint_if_cancelled()
