"""A member's inbox: a JSON array that several programs rewrite, each under a lock."""

import json
import os
import stat
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import anyio
from pydantic import TypeAdapter

from agentwatchd.dispatch.channel import NotSent
from agentwatchd.sessions.files.reading import Unreadable, read_json

Lock = Callable[[Path], AbstractAsyncContextManager[None]]  # Given the inbox's path. Raises `NotSent`.
LOCK_WAIT, LOCK_RETRY = 5.0, 0.02
_ROWS = TypeAdapter(list[Any])


@asynccontextmanager
async def holding(
    inbox: Path, take: Callable[[Path], bool], release: Callable[[Path], None]
) -> AsyncIterator[None]:
    lock, deadline = inbox.with_name(f"{inbox.name}.lock"), anyio.current_time() + LOCK_WAIT
    while not take(lock):
        if anyio.current_time() > deadline:
            raise NotSent("inbox_locked")
        await anyio.sleep(LOCK_RETRY)
    try:
        yield
    finally:
        with suppress(OSError):
            release(lock)


def directory_lock(inbox: Path) -> AbstractAsyncContextManager[None]:
    """Claude Code's lock. An abandoned one is left for Claude Code to clear."""
    return holding(inbox, _make_directory, Path.rmdir)


def _make_directory(lock: Path) -> bool:
    with suppress(FileExistsError):
        lock.mkdir()
        return True
    return False


@dataclass(frozen=True)
class Inbox:
    path: Path
    lock: Lock = directory_lock

    def holds(self, message_id: str) -> bool:
        with suppress(Unreadable):
            return _has(self._rows(), message_id)
        return False

    async def append(self, row: dict[str, Any]) -> None:
        """Add the row unless its `messageId` is there. After `NotSent` the file is as it was."""
        try:
            self.path.parent.mkdir(
                exist_ok=True
            )  # Not the team's own directory: without it, the team is gone.
            async with self.lock(self.path):
                await anyio.to_thread.run_sync(self._append, row)
        except Unreadable:
            raise NotSent("inbox_unreadable") from None
        except OSError as error:
            raise NotSent(f"inbox_unwritable: {error.strerror}") from None

    def _rows(self) -> list[Any]:
        return read_json(self.path, _ROWS.validate_python) or []

    def _append(self, row: dict[str, Any]) -> None:
        if _has(rows := self._rows(), row["messageId"]):
            return
        with NamedTemporaryFile(
            "w", encoding="utf-8", dir=self.path.parent, prefix=".tmp.", delete=False
        ) as new:
            try:
                json.dump([*rows, row], new, indent=2, ensure_ascii=False)
                new.flush()
                with suppress(FileNotFoundError):
                    os.fchmod(new.fileno(), stat.S_IMODE(self.path.stat().st_mode))
                os.fsync(new.fileno())
                Path(new.name).replace(self.path)
            finally:
                Path(new.name).unlink(missing_ok=True)


def _has(rows: list[Any], message_id: str) -> bool:
    return any(isinstance(row, dict) and row.get("messageId") == message_id for row in rows)
