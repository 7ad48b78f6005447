"""One connection to the shared app-server, and the threads that it has loaded."""

from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from pydantic import ValidationError

from agentwatchd.hosts.codex.rpc import Refused, Rpc
from agentwatchd.hosts.codex.thread import Thread
from agentwatchd.hosts.codex.wire import UNINTERESTING, Loaded, Notification, RateLimits
from agentwatchd.sessions.adapter import HostContext
from agentwatchd.sessions.recent import Recent


class Server:
    def __init__(self, context: HostContext, socket: Path, rpc: Rpc, tasks: TaskGroup) -> None:
        self.context, self.socket, self.rpc = context, socket, rpc
        self.threads: dict[str, Thread] = {}
        self._tasks = tasks
        self._limits = RateLimits()  # Those that were told last.
        self._limits_by_id: Recent[str | None, RateLimits] = Recent(100)

    async def list_threads(self) -> None:
        """Begin to follow each loaded thread."""
        cursor, started_at = None, (await anyio.Path(self.socket).stat()).st_mtime
        while True:
            page = Loaded.model_validate(await self.rpc.call("thread/loaded/list", cursor=cursor))
            for thread_id in page.data:
                self._thread(thread_id, started_at)
            if not (cursor := page.next_cursor):
                return

    def doubt_threads(self, but: Thread | None = None) -> None:
        """A terminal may have left one of them just now, and nothing tells which."""
        for thread in self.threads.values():
            if thread is not but:
                thread.maybe_left_at = anyio.current_time()

    def resets_at(self) -> float | None:
        at = self._limits.resets_at
        return at if at and at > self.context.tracker.now() else None

    def notify(self, message: object) -> None:
        try:
            note = Notification.model_validate(message)
            if note.method == "account/rateLimits/updated":
                update = RateLimits.model_validate(note.params.get("rateLimits"))
                earlier = self._limits_by_id.get(update.limit_id, update)
                self._limits = self._limits_by_id[update.limit_id] = update.merged_into(earlier)
        except ValidationError:
            self.context.skipped += 1
            return
        if note.method.startswith(UNINTERESTING):
            return
        at = (note.emitted_at_ms or 0) / 1000
        match note.method, note.params:
            case "thread/started", {"thread": {"id": str(thread_id)}}:
                self._thread(thread_id, at)
            case ("thread/closed", {"threadId": str(thread_id)}) | (
                "thread/status/changed",
                {"threadId": str(thread_id), "status": {"type": "notLoaded"}},
            ):
                if thread := self.threads.get(thread_id):
                    thread.close()
            case _, {"threadId": str(thread_id)}:
                self.context.count_unknown_fields(note.params)
                self._thread(thread_id, at).post(note)
            case _:
                self.context.skipped += 1

    async def halt(self, thread: Thread) -> None:
        """Its goal would start another turn, and its commands and subagents would outlive the interrupt."""
        with suppress(Refused):
            match await self.rpc.call("thread/goal/get", threadId=thread.id):
                case {"goal": {"status": "active"}}:
                    await self.rpc.call("thread/goal/set", threadId=thread.id, status="paused")
        running = thread.translator.turn_id if thread.translator else None
        for turn_id in dict.fromkeys((running or "", "")):  # No id: whichever turn runs by now.
            with suppress(Refused):
                await self.rpc.call("turn/interrupt", threadId=thread.id, turnId=turn_id)
                break
        with suppress(Refused):
            await self.rpc.call("thread/backgroundTerminals/clean", threadId=thread.id)
        for child in [each for each in self.threads.values() if each.parent == thread.id]:
            await self.halt(child)

    def _thread(self, thread_id: str, loaded_after: float) -> Thread:
        former = self.threads.get(thread_id)
        if former is None or former.closed.is_set():
            self.threads[thread_id] = Thread(self, thread_id, loaded_after)
            self._tasks.start_soon(self._follow, self.threads[thread_id], former)
        return self.threads[thread_id]

    async def _follow(self, thread: Thread, former: Thread | None) -> None:
        if former:
            await former.done.wait()  # Its end must reach the journal before this new start.
        await thread.follow()
        thread.done.set()
        if self.threads.get(thread.id) is thread:
            del self.threads[thread.id]
