"""Nudges and halts for a thread on the shared app-server."""

from agentwatchd.dispatch.channel import Channel, HaltOrder, HostBusy, NotSent, Prompt
from agentwatchd.hosts.codex.feed import Feed
from agentwatchd.hosts.codex.presence import is_shown
from agentwatchd.hosts.codex.rpc import Gone, Refused
from agentwatchd.hosts.codex.server import Server
from agentwatchd.hosts.codex.thread import Thread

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
            shown = await is_shown(server, thread)
            status = (await thread.read()).thread.status.type
        except (Refused, Gone):
            raise NotSent("codex did not describe the thread") from None
        if not shown or status not in ("idle", "systemError"):
            raise HostBusy
        if prompt.reason != "manual_retry" and await thread.is_planning():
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
