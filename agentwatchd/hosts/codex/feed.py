"""Staying attached to the shared app-server, which comes and goes with the user's terminals."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
from pydantic import ValidationError

from agentwatchd.core.model import events as ev
from agentwatchd.hosts.base import HostContext
from agentwatchd.hosts.codex import rpc
from agentwatchd.hosts.codex.server import Server
from agentwatchd.hosts.codex.thread import Thread
from agentwatchd.hosts.directory import sessions_of, who_is
from agentwatchd.journal.transaction import Transaction
from agentwatchd.sessions.files.watching import Watcher

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 30.0
SECOND_LOOK = 0.3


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
            with suppress(rpc.Gone, rpc.Refused, ValidationError):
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
        pause = FIRST_PAUSE
        await self._go_blind()
        while True:
            self._look_again, started = anyio.Event(), anyio.current_time()
            try:
                await self._attach()
            except* (FileNotFoundError, ConnectionRefusedError):
                self.failing = False
            except* (OSError, rpc.Gone, rpc.Refused, ValidationError):
                self.failing = True
            finally:
                self.server = None
            if self.failing:
                await self._go_blind()
                pause = FIRST_PAUSE if anyio.current_time() - started > LONGEST_PAUSE else pause
                with anyio.move_on_after(pause):
                    await self._look_again.wait()
                pause = min(pause * 2, LONGEST_PAUSE)
            else:
                await self._see_again(())  # No server, so no threads.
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
            await self._see_again(server.threads)

    def _have_looked(self) -> None:
        self._looked.set()
        self._looked = anyio.Event()

    async def _go_blind(self) -> None:
        def tell(tx: Transaction) -> None:
            found = sessions_of(tx.world, "codex")
            seeing = (m for m, s in found if s is m.root and not s.headless and m.blind_since is None)
            tx.ingest([ev.FeedLost(team=member.team.name, member=member.name) for member in seeing])

        await self._context.engine.transact(tell)

    async def _see_again(self, loaded: Collection[str]) -> None:
        """Ends the sessions whose threads went away meanwhile."""

        def tell(tx: Transaction) -> None:
            found = sessions_of(tx.world, "codex")
            events: list[ev.Event] = [
                ev.SessionEnded(**who_is(member, s.id), outcome="lost" if s.turn_open else "closed")
                for member, s in found
                if s.id not in loaded and not s.headless
            ]
            # Also those whose session has ended since, or has been replaced by another host's.
            members = [*(m for m, _ in found), *(m for m in tx.world.hosted.values() if m.host == "codex")]
            blind = dict.fromkeys(member for member in members if member.blind_since is not None)
            tx.ingest([*events, *(ev.FeedRestored(team=m.team.name, member=m.name) for m in blind)])

        await self._context.engine.transact(tell)
