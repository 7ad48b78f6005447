"""Gives each thread to one source, so that it counts once: the app-server if it has it, or else its hooks."""

from dataclasses import replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.hosts.codex.channel import ThreadChannel
from agentwatchd.hosts.codex.feed import Feed, is_servers
from agentwatchd.hosts.codex.rollout import Rollout
from agentwatchd.hosts.codex.spec import HOOK_EVENTS
from agentwatchd.hosts.codex.translate import CodexHook, HookTranslator, reply
from agentwatchd.sessions.adapter import HostContext, Json, McpCall
from agentwatchd.sessions.hooks import Arrival, HookAdapter
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.processes import HostProcess
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report, Sighting

HOOK_PATIENCE = 0.6  # For the app-server to say whether a thread is its own.
FAILURE_PAUSES = (0.1, 0.4, 1.5, 6.0)  # For the rollout to say that a failed request ended its turn.


class Codex(HookAdapter[CodexHook]):
    model, events = CodexHook, HOOK_EVENTS

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        socket = (context.connection or {}).get("socket")
        self._feed = Feed(context, Path(socket)) if isinstance(socket, str) else None
        self._hooked: Recent[str, HookTranslator] = Recent()
        self._tasks: TaskGroup | None = None

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as self._tasks:
                await (self._feed.run() if self._feed else anyio.sleep_forever())
        finally:
            self._tasks = None

    def parse(self, payload: Json) -> CodexHook | None:
        """Release 0.1.0 also installed a hook before each request, which is known and tells nothing."""
        return None if payload.get("hook_event_name") == "PreModelRequest" else super().parse(payload)

    def channel(self, target: Target) -> Channel | None:
        session = self.tracker.session(target.session)
        return (
            ThreadChannel(self._feed, target.session)
            if self._feed and session and is_servers(self.tracker, session)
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
        rollout = self._rollout(hook) if hook.needs_rollout else Rollout()
        if hook.status == "failed" and self._tasks and not self.context.replaying:
            self._tasks.start_soon(self._notice_failure, hook, translator)
        sighting = self._sighting(hook, parent, origin)
        return [arrival.report(sighting, lambda session: translator.translate(hook, session, rollout))]

    def _sighting(self, hook: CodexHook, parent: str | None, origin: HookOrigin) -> Sighting:
        sighting = Sighting(
            hook.session, parent, hook.cwd, hook.transcript_path, run=origin.run, wanted=origin.wanted
        )
        known = self.tracker.session(hook.session)
        goes_on = known is not None and not known.ended and known.run == origin.run
        # A thread of the app-server stays so while that cannot be reached.
        if self.context.replaying or (goes_on and known and is_servers(self.tracker, known)):
            return sighting
        process = self.process_of(hook, origin)
        return replace(
            sighting,
            headless=None if goes_on else bool(origin.run) or not _is_terminal_app(process),
            process=process.id if process else None,
            title=hook.agent_type if parent else None,
            wakeable=bool(origin.run),
        )

    def _rollout(self, hook: CodexHook) -> Rollout:
        return Rollout.read(None if self.context.replaying else hook.transcript_path)

    async def _notice_failure(self, hook: CodexHook, translator: HookTranslator) -> None:
        for pause in FAILURE_PAUSES:
            await anyio.sleep(pause)
            if (rollout := self._rollout(hook)).has_ended(hook.turn_id):
                break
        else:
            return
        failure = Report(
            hook.session, lambda _: translator.fail(rollout) if translator.turn_id == hook.turn_id else ()
        )
        await self.tracker.insist([failure])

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


def _is_terminal_app(process: HostProcess | None) -> bool:
    return (
        process is not None and process.at_terminal and {"exec", "e", "review"}.isdisjoint(process.arguments)
    )


ADAPTER = Codex
