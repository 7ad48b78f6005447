"""Nudges and halts for a thread on the shared app-server."""

from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from agentwatchd.dispatch.channel import Channel, HostBusy, NotSent, Prompt
from agentwatchd.hosts.codex.feed import Feed
from agentwatchd.hosts.codex.rpc import Gone, Refused
from agentwatchd.hosts.codex.server import Server
from agentwatchd.hosts.codex.thread import Thread
from agentwatchd.journal.outbox import HaltOrder

DEFAULT_UNLOAD_DELAY = 60.0
UNLOAD_MARGIN = 3.0  # Our own lingering, and the SessionEnd hooks that run before the thread is closed.
LONGEST_WAIT = 90.0
TURNS_TO_SEARCH = 20


class ThreadChannel(Channel):
    def __init__(self, feed: Feed, thread_id: str) -> None:
        self._feed, self._id = feed, thread_id

    async def look_up(self, prompt: Prompt) -> bool | None:
        """Codex keeps a message's id, but does not drop a second message that has it."""
        try:
            turns = await self._find()[1].latest_turns(TURNS_TO_SEARCH)
        except Refused:
            return None
        return any((item.model_extra or {}).get("clientId") == prompt.id for t in turns for item in t.items)

    async def prepare(self, prompt: Prompt) -> None:
        server, thread = self._find()
        try:
            await self._make_sure_of_a_terminal(server, thread)
            status = (await thread.read()).thread.status.type
        except (Refused, Gone):
            raise NotSent("codex did not describe the thread") from None
        if status not in ("idle", "systemError"):
            raise HostBusy

    async def send(self, prompt: Prompt) -> None:
        server, thread = self._find()
        if thread.active:  # The message would cut into the turn.
            raise HostBusy
        text = [{"type": "text", "text": prompt.text}]
        try:
            await server.rpc.call("turn/start", threadId=self._id, input=text, clientUserMessageId=prompt.id)
        except Refused:
            raise NotSent("codex refused the turn") from None

    async def halt(self, order: HaltOrder) -> None:
        server, thread = self._find()
        await server.halt(thread)

    def _find(self) -> tuple[Server, Thread]:
        server = self._feed.server
        if server is None or self._id not in server.threads:
            raise NotSent("the thread is not loaded" if server else "the app-server is not attached")
        return server, server.threads[self._id]

    async def _make_sure_of_a_terminal(self, server: Server, thread: Thread) -> None:
        """Codex does not say who shows a thread, but unloads it if nobody does. In doubt, wait and see."""
        read_state = (await thread.read()).read_state
        if await run_sync(_count_clients, self._feed.socket) == 1:
            since = anyio.current_time()  # We alone are connected.
        elif read_state is None or read_state.first_unread is not None:
            since = anyio.current_time() if thread.subscribed else thread.unheld_since
        else:
            return  # A terminal has marked the last turn as read.
        wait = since + await _unload_delay(server) + UNLOAD_MARGIN - anyio.current_time()
        with anyio.move_on_after(min(wait, LONGEST_WAIT)):
            await thread.closed.wait()
        if wait > LONGEST_WAIT or thread.closed.is_set():
            raise HostBusy


async def _unload_delay(server: Server) -> float:
    with suppress(Refused):
        match await server.rpc.call("config/read"):
            case {"config": {"thread_unload_delay_secs": int(seconds)}}:
                return seconds
    return DEFAULT_UNLOAD_DELAY


def _count_clients(socket: Path) -> int:
    """Linux lists each accepted connection, in state 03, under the listener's path. Elsewhere: 0."""
    with suppress(OSError):
        rows = (line.split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
        return sum(row[5:6] == [b"03"] and row[7:] == [bytes(socket.resolve())] for row in rows)
    return 0
