"""OpenCode's processes as they come and go: plugins that call in, and the server that is attached to."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
import structlog
from anyio.abc import TaskGroup
from pydantic import BaseModel, Field, ValidationError

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.names import Name
from agentwatchd.core.model.times import DAY, HOUR
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.dispatch.stream import Subscriber
from agentwatchd.errors import Conflict, UserError
from agentwatchd.hosts.opencode import snapshot, wire
from agentwatchd.hosts.opencode.channel import SessionChannel, connect_mcp, continuation, stop, warn
from agentwatchd.hosts.opencode.follower import LINK_ERRORS, Follower, News
from agentwatchd.hosts.opencode.links import (
    Greeting,
    Link,
    PluginLink,
    Refused,
    ServerLink,
    StreamReader,
    tell,
)
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Adapter, HostContext, Json, McpCall, halt_message
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.tracker import NOT_STORED
from agentwatchd.sessions.updates import Answer
from agentwatchd.sessions.view import SessionView

log = structlog.get_logger()

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 5.0  # Between tries at the server. The plugin's are the same.
CRASH_GRACE = 4.0  # For a plugin that has hung up without a word to come back.
RESTART_GRACE = 3 * LONGEST_PAUSE  # For plugins to find a daemon that has just started.
RECENT = DAY  # A session that stopped longer ago, unobserved, is left alone until it works again.
MAX_ADOPTED = 50  # Idle sessions of one process. Its events wait while they are read.
ABORT_EVERY = 1.0
CALLER_PATIENCE = 0.5  # A tool's `running` event can come a moment after its MCP call.
CALLER_ARGUMENT = "opencodeSession"  # The plugin adds it.
_SETBACKS = (*LINK_ERRORS, *NOT_STORED)


class Post(BaseModel):
    """What the plugin sends."""

    client: Name
    events: list[Any] = []
    leaving: bool = False
    prompt_for: wire.SessionId | None = None  # May this session be prompted?
    # Was one of these nudged as its run ended?
    continue_any: list[wire.SessionId] = Field([], fail_fast=True)


class OpenCode(Adapter):
    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._follower = Follower(context)
        self._tasks: TaskGroup | None = None
        self._server_problem: str | None = "not connected yet"
        self._continuations: Recent[str, Json] = Recent()

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as self._tasks:
                known = self._journalled(lambda _session: True)
                await self._follower.tell_unfollowed(known, seen.Feed(up=False))
                self._soon(partial(self._give_up_after_restart, known))
                await (self._attach() if self.context.settings.url else anyio.sleep_forever())
        finally:
            self._tasks = None

    def _soon(self, work: Callable[[], Awaitable[object]]) -> None:
        async def attempt() -> None:
            with suppress(*_SETBACKS):
                await work()

        if self._tasks:
            self._tasks.start_soon(attempt)

    def _journalled(self, wanted: Callable[[SessionView], bool]) -> dict[str, str]:
        """Sessions that have not ended, with their directories. A subagent matters only while it works."""
        return {
            s.id: s.cwd or "" for s in self.tracker.sessions() if (s.turn_open or not s.parent) and wanted(s)
        }

    async def _give_up_after_restart(self, sessions: Collection[str]) -> None:
        await anyio.sleep(RESTART_GRACE)
        await self._give_up(sessions, seen.Vanished())

    async def _lose(self, sessions: Collection[str]) -> None:
        await self._follower.tell_unfollowed(sessions, seen.Feed(up=False))
        await anyio.sleep(CRASH_GRACE)
        await self._give_up(sessions, seen.Ended("lost"))

    async def _give_up(self, sessions: Collection[str], fate: seen.Observation) -> None:
        """Not on the server's: it keeps them, and they are read again when it is back."""
        servers = self._journalled(self._follower.is_servers)
        await self._follower.tell_unfollowed([each for each in sessions if each not in servers], fate)

    def _release(self, link: Link) -> None:
        if orphans := self._follower.release(link):
            self._soon(partial(self._lose, orphans))

    async def _take(self, link: Link, payloads: list[object]) -> None:
        for news, answer in await self._follower.take(link, payloads):
            self._act_on(news, answer)

    def _act_on(self, news: News, answer: Answer) -> None:
        followed, session = news.followed, news.followed.info.id
        worked = any(
            isinstance(each, seen.Step | seen.Usage | seen.Prompt | seen.TurnOpened) for each in news.found
        )
        if isinstance(answer, Halt) and worked and news.was_halted:  # The outbox sends a trip's first halt.
            if anyio.current_time() - followed.halted_at >= ABORT_EVERY:
                followed.halted_at = anyio.current_time()
                self._soon(partial(stop, followed))
        elif isinstance(answer, Warn):
            self._soon(partial(warn, followed, answer))
        elif isinstance(answer, Nudge) and followed.plugin:
            arguments = continuation(followed.info, followed.plugin.greeting.argv)
            self._continuations[session] = {"session": session, "arguments": arguments, "input": answer.text}

    # The server

    async def _attach(self) -> None:
        pause = FIRST_PAUSE
        while True:
            started = anyio.current_time()
            try:
                async with ServerLink.open(self.context.settings) as link:
                    await self._follow_server(link)
                problem = "the server closed its event stream"
            except (*_SETBACKS, UserError) as error:
                problem = str(error) or type(error).__name__
            if problem != self._server_problem:
                log.warning("opencode_server_unreachable", reason=problem)
            self._server_problem = problem
            pause = FIRST_PAUSE if anyio.current_time() - started > LONGEST_PAUSE else pause
            await anyio.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE)

    async def _follow_server(self, link: ServerLink) -> None:
        try:
            async with link.events() as chunks:
                reader = StreamReader()
                # The first frame shows that the subscription holds, so nothing falls between it and the read.
                first = reader.read(await anext(chunks, b""), anyio.current_time())
                known = self._journalled(self._follower.is_servers)
                await self._follower.catch_up(link, known | await self._busy_on_server(link))
                self._server_problem = None
                log.info("opencode_server_attached")
                await self._take(link, first)
                async for chunk in chunks:
                    if payloads := reader.read(chunk, anyio.current_time()):
                        await self._take(link, payloads)
        finally:
            self._release(link)

    async def _busy_on_server(self, link: ServerLink) -> dict[str, str]:
        """Asking starts OpenCode's services in a directory, so only those in recent use are asked."""
        since = int((self.tracker.now() - HOUR) * 1000)
        listed = await link.get(snapshot.SESSIONS, "/experimental/session", start=since)
        busy: dict[str, str] = {}
        for directory in {info.directory for info in listed}:
            with suppress(Refused):
                busy |= await _busy_in(link, directory)
        return busy

    # Plugins

    async def attend(self, plugin: Subscriber) -> None:
        try:
            link = PluginLink(plugin, Greeting.model_validate(await tell(plugin, "hello")))
        except (*_SETBACKS, ValidationError):
            self.context.skipped += 1
            return
        client = plugin.interest.client or ""
        self._follower.plugins[client] = link
        try:
            with suppress(*_SETBACKS):
                await self._welcome(link)
                await anyio.sleep_forever()
        finally:
            if self._follower.plugins.get(client) is link:
                del self._follower.plugins[client]
            self._release(link)

    async def _welcome(self, link: PluginLink) -> None:
        greeting, tracker, now = link.greeting, self.tracker, self.tracker.now()
        owned = [s for s, idle in greeting.idle_for.items() if _is_wanted(tracker.session(s), idle, now)]
        owned = [s for s in owned if tracker.session(s)] + await self._worth_adopting(link, owned)
        halted = [session.id for session in tracker.sessions() if session.halt(now)]
        await link.tell("guard", sessions=halted)
        busy = await _busy_in(link, greeting.directory)
        await self._follower.catch_up(link, dict.fromkeys(owned, greeting.directory) | busy)
        if link.origin.run:  # Its prompt waits for `start`, and may be a nudge that names the tools.
            await _switch_mcp_on(link)
        await link.tell("start", ignored=wire.IGNORED)
        await _switch_mcp_on(link)

    async def _worth_adopting(self, link: PluginLink, sessions: list[str]) -> list[str]:
        """Of those that were never seen: the latest, or the one that a terminal still shows."""
        unseen = sorted(
            (s for s in sessions if not self.tracker.session(s)), key=link.greeting.idle_for.__getitem__
        )
        shown = await link.shown() if len(unseen) > 1 else None
        return [session for session in unseen if shown in (None, session)][:MAX_ADOPTED]

    async def hook(self, payload: Json, origin: HookOrigin) -> Json:
        post = Post.model_validate(payload)
        if post.prompt_for:
            halt = (session := self.tracker.session(post.prompt_for)) and session.halt(self.tracker.now())
            return {"refuse": halt_message(halt)} if halt else {}
        if post.continue_any:
            waiting = next((each for each in post.continue_any if each in self._continuations), "")
            return self._continuations.pop(waiting, {})
        if (link := self._follower.plugins.get(post.client)) is None:
            raise Conflict("client: it does not hold /v1/deliveries?host=opencode open")
        try:
            await self._take(link, post.events)
        except LINK_ERRORS:
            if not post.leaving:
                raise Conflict("client: it does not answer on /v1/deliveries; connect again") from None
        if post.leaving:
            left = self._follower.release(link, process_ended=link.mode != "server")
            if not link.origin.run:  # A run may go on, and ends its sessions itself.
                await self._follower.tell_unfollowed(left, seen.Ended())
        return {}

    def channel(self, target: Target) -> Channel | None:
        return SessionChannel(self._follower, target.session)

    async def identify(self, call: McpCall) -> str | None:
        if not call.headers.get("user-agent", "").lower().startswith("opencode"):
            return None
        if isinstance(named := call.arguments.get(CALLER_ARGUMENT), str):
            return named
        with anyio.move_on_after(CALLER_PATIENCE):
            while not (callers := self._callers(call)):
                await self._follower.changed.wait()
            # Of two sessions that make the same call at once, the second's event may still be on its way.
            await anyio.sleep(CALLER_PATIENCE / 10)
            return callers[0] if self._callers(call) == callers[:1] else None
        return None

    def _callers(self, call: McpCall) -> list[str]:
        """With no plugin, the sessions that are making this very call."""
        return [
            session
            for session, followed in self._follower.sessions.items()
            for part in followed.translator.calls.values()
            if part and part.tool == f"{SERVER_NAME}_{call.tool}" and part.input == call.arguments
        ]

    def details(self) -> Json:
        plugins = len(self._follower.plugins)
        counts: Json = {"plugins": plugins, "sessions": len(self._follower.sessions)}
        if self.context.settings.url is None:
            return counts | {"feed_up": plugins > 0, "feed_failing": False}
        problem = self._server_problem
        return counts | {"feed_up": not problem, "feed_failing": bool(problem), "server_problem": problem}


async def _switch_mcp_on(link: PluginLink) -> None:
    """Once in a process: after that, it is off because a person wants it so. Its settings are read by now."""
    with suppress(ValidationError):
        greeting = Greeting.model_validate(await link.tell("hello"))
        await connect_mcp(link, greeting.directory, even_if_disabled=not greeting.mcp_is_settled)


async def _busy_in(link: Link, directory: str) -> dict[str, str]:
    return dict.fromkeys(await link.get(snapshot.STATUSES, "/session/status", directory=directory), directory)


def _is_wanted(known: SessionView | None, idle_for: float, now: float) -> bool:
    if known and known.parent:
        return known.turn_open
    if known and known.ended == "closed":  # As after `/new`, unless it has worked since.
        return idle_for < min(RECENT, now - known.ended_at)
    return idle_for < RECENT or known is not None


ADAPTER = OpenCode
