"""Staying attached to the shared app-server, which comes and goes with the user's terminals."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
from pydantic import ValidationError

from agentwatchd.hosts.codex import rpc
from agentwatchd.hosts.codex.server import Server
from agentwatchd.hosts.codex.thread import Thread
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import HostContext
from agentwatchd.sessions.files.watching import Watcher
from agentwatchd.sessions.tracker import Tracker
from agentwatchd.sessions.updates import Report
from agentwatchd.sessions.view import SessionView

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 30.0
SECOND_LOOK = 0.3


def is_servers(tracker: Tracker, session: SessionView) -> bool:
    """A thread that is known by its hooks alone is headless, or has a terminal's process of its own."""
    while parent := tracker.session(session.parent or ""):
        session = parent
    return not session.headless and session.process is None


class Feed:
    def __init__(self, context: HostContext, socket: Path) -> None:
        self._socket = socket
        self.server: Server | None = None
        self.failing = False  # There is a server, and we cannot follow it.
        self._context = context
        self._look_again, self._looked = anyio.Event(), anyio.Event()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._watch_socket)
            await self._stay_attached()

    async def owner_of(self, thread_id: str) -> Thread | None:
        """The server's thread of that id. A hook can get here before any other word of a new server."""
        if self.server is None and not self.failing:
            self._look_again.set()
            await self._looked.wait()
        if (server := self.server) and thread_id not in server.threads:
            with suppress(OSError, rpc.Gone, rpc.Refused, ValidationError):
                await server.list_threads()
        return server.threads.get(thread_id) if server else None

    async def _watch_socket(self) -> None:
        with Watcher() as watcher:
            changed: set[Path] = set()
            while True:
                # It is a link, which a server that was killed leaves behind for the next.
                watcher.follow({self._socket, Path(await anyio.Path(self._socket).resolve())})
                # A socket exists a moment before it listens, so each change is worth a second look.
                changed = await watcher.changes(timeout=SECOND_LOOK if changed else None)
                self._look_again.set()

    async def _stay_attached(self) -> None:
        pause, was_attached = FIRST_PAUSE, False
        await self._go_blind()
        while True:
            self._look_again, started = anyio.Event(), anyio.current_time()
            fate: seen.Observation = seen.Vanished()
            try:
                await self._attach()
            except* FileNotFoundError:
                self.failing = False
            except* ConnectionRefusedError:  # Only a server that was killed leaves its socket behind.
                self.failing, fate = False, seen.Ended("lost") if was_attached else fate
            except* (OSError, rpc.Gone, rpc.Refused, ValidationError):
                self.failing = True
            finally:
                was_attached, self.server = self.failing and (was_attached or self.server is not None), None
            if self.failing:
                await self._go_blind()
                pause = FIRST_PAUSE if anyio.current_time() - started > LONGEST_PAUSE else pause
                with anyio.move_on_after(pause):
                    await self._look_again.wait()
                pause = min(pause * 2, LONGEST_PAUSE)
            else:
                await self._see_again((), fate)  # No server, so no threads.
                if not self._look_again.is_set():
                    self._have_looked()
                await self._look_again.wait()

    async def _attach(self) -> None:
        async with rpc.connect(self._socket) as client, anyio.create_task_group() as tasks:
            server = Server(self._context, self._socket, client, tasks)
            tasks.start_soon(client.listen, server.notify)
            await client.initialize()
            await server.list_threads()
            server.doubt_threads()  # We have seen nothing of what came before.
            self.server, self.failing = server, False
            self._have_looked()
            for thread in list(server.threads.values()):
                await thread.ready.wait()
            await self._see_again(server.threads, seen.Vanished())

    def _have_looked(self) -> None:
        self._looked.set()
        self._looked = anyio.Event()

    def _journalled(self) -> list[str]:
        tracker = self._context.tracker
        return [session.id for session in tracker.sessions() if is_servers(tracker, session)]

    async def _go_blind(self) -> None:
        await self._context.tracker.tell(self._journalled(), seen.Feed(up=False))

    async def _see_again(self, loaded: Collection[str], fate: seen.Observation) -> None:
        """`fate` befalls the sessions whose threads went away meanwhile."""
        await self._context.tracker.insist(
            [Report(each, [seen.Feed(up=True) if each in loaded else fate]) for each in self._journalled()]
        )
