"""Ends the threads of a process that is seen through hooks when it exits. One that is killed runs no hook."""

from contextlib import suppress

import anyio
import psutil
from anyio.abc import TaskGroup

from agentwatchd.core.model import events as ev
from agentwatchd.hosts.directory import subagent_ends, who_is
from agentwatchd.hosts.exiting import wait_for_exit
from agentwatchd.hosts.journalled import find_session
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.transaction import Transaction


class Exits:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pids: dict[str, int] = {}  # By root thread. Another process can resume it.
        self._tasks: TaskGroup | None = None

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as self._tasks:
                await anyio.sleep_forever()
        finally:
            self._tasks = None
            self._pids.clear()

    def watch(self, root: str, pid: int) -> None:
        if self._tasks and self._pids.get(root) != pid and _is_codex(pid):
            self._pids[root] = pid
            self._tasks.start_soon(self._await_exit, root, pid)

    async def _await_exit(self, root: str, pid: int) -> None:
        def end(tx: Transaction) -> None:
            if self._pids.get(root) != pid or (found := find_session(tx.world, root)) is None:
                return
            member, session = found
            if session.headless and not (session.ended or session.run):  # `run` ends its own.
                outcome = "lost" if session.turn_open else "closed"
                ended = ev.SessionEnded(**who_is(member, root), outcome=outcome)
                tx.ingest([*subagent_ends(member, root), ended])

        with suppress(OSError):
            await wait_for_exit(pid)
            await self._engine.transact(end)
        if self._pids.get(root) == pid:
            del self._pids[root]


def _is_codex(pid: int) -> bool:
    """From another container, the id is that of some other process, or of none."""
    with suppress(psutil.Error):
        return psutil.Process(pid).name().startswith("codex")
    return False
