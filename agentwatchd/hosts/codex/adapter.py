"""Gives each thread to one source, so that it counts once: the app-server if it has it, or else its hooks."""

from pathlib import Path

import anyio

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.hosts.codex.channel import ThreadChannel
from agentwatchd.hosts.codex.feed import Feed
from agentwatchd.hosts.codex.spec import HOOK_EVENTS
from agentwatchd.hosts.codex.translate import CodexHook, HookTranslator, reply
from agentwatchd.sessions.adapter import HostContext, Json, McpCall
from agentwatchd.sessions.hooks import Arrival, HookAdapter
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report, Sighting

HOOK_PATIENCE = 0.6  # For the app-server to say whether a thread is its own.


class Codex(HookAdapter[CodexHook]):
    model, events = CodexHook, HOOK_EVENTS

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        socket = (context.connection or {}).get("socket")
        self._feed = Feed(context, Path(socket)) if isinstance(socket, str) else None
        self._hooked: Recent[str, HookTranslator] = Recent()

    async def run(self) -> None:
        if self._feed:
            await self._feed.run()

    def channel(self, target: Target) -> Channel | None:
        session = self.tracker.session(target.session)
        return (
            ThreadChannel(self._feed, target.session)
            if self._feed and session and not session.headless
            else None
        )

    async def identify(self, call: McpCall) -> str | None:
        """A subagent that is not known yet speaks for its root."""
        found = (self.tracker.session(str(call.meta.get(key))) for key in ("threadId", "sessionId"))
        return next((each.id for each in found if each and each.host == self.tracker.host), None)

    def details(self) -> Json:
        feed = self._feed
        return {"feed_up": feed.server is not None, "feed_failing": feed.failing} if feed else {}

    async def updates(self, hook: CodexHook, arrival: Arrival) -> list[Report]:
        if await self._is_on_the_server(hook):  # An empty report still earns a halt as its answer.
            return [Report(hook.session)] if hook.event == "UserPromptSubmit" else []
        origin, known = arrival.origin, self.tracker.session(hook.session)
        parent = hook.session_id if hook.session != hook.session_id else None
        if known is None and parent and not hook.agent_id:
            return []  # A helper thread of Codex's own, whose end no hook tells.
        translator = self._hooked.pop(hook.session, None) or HookTranslator()
        if hook.event != "SessionEnd":
            self._hooked[hook.session] = translator
        # A thread of the app-server stays so while that cannot be reached.
        goes_on = known is not None and not known.ended and known.run == origin.run
        process = self.process_of(hook, origin)
        sighting = Sighting(
            hook.session,
            parent,
            hook.cwd,
            hook.transcript_path,
            headless=None if goes_on or self.context.replaying else True,
            run=origin.run,
            process=process.id if process else None,
            wanted=origin.wanted,
        )
        return [arrival.report(sighting, lambda _: translator.translate(hook))]

    def reply(self, hook: CodexHook, answer: Halt | Nudge | Warn) -> Json:
        session = self.tracker.session(hook.session)
        return reply(hook, answer, under_run=bool(session and session.run))

    async def _is_on_the_server(self, hook: CodexHook) -> bool:
        if self._feed is None:
            return False
        starting = hook.event in ("SessionStart", "UserPromptSubmit")
        server = self._feed.server
        thread = server.threads.get(hook.session_id) if server else None
        with anyio.move_on_after(HOOK_PATIENCE):
            if thread is None and (starting or hook.session_id not in self._hooked):
                thread = await self._feed.owner_of(hook.session_id)
            if thread and starting and not hook.agent_id:
                await thread.ready.wait()
                if thread.translator and hook.event == "UserPromptSubmit":
                    await thread.joined.wait()  # So that a quick model's first plan is not missed.
        return thread is not None


ADAPTER = Codex
