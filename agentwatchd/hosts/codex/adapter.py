"""Gives each thread to one source, so that it counts once: the app-server if it has it, or else its hooks."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import anyio

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Halt
from agentwatchd.core.world import World
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.hosts.base import Host, HostContext, Json, McpCall, halt_message
from agentwatchd.hosts.codex.channel import ThreadChannel
from agentwatchd.hosts.codex.exits import Exits
from agentwatchd.hosts.codex.feed import Feed
from agentwatchd.hosts.codex.hooks import Hook, HookTranslator
from agentwatchd.hosts.codex.spec import HOOK_EVENTS
from agentwatchd.hosts.directory import Sighting, Who, subagent_ends
from agentwatchd.hosts.hooks import HookOrigin
from agentwatchd.hosts.journalled import halt_of, session_of, stamped
from agentwatchd.journal.transaction import Receipt, Transaction

MAX_HOOKED_THREADS = 2000
FORWARDER_WAITS = 0.9
HOOK_PATIENCE = 0.6  # For the app-server to say whether a thread is its own.


class Codex(Host):
    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        socket = (context.connection or {}).get("socket")
        self._feed = Feed(context, Path(socket)) if isinstance(socket, str) else None
        self._hooked: OrderedDict[str, HookTranslator] = OrderedDict()
        self._exits = Exits(context.engine)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._exits.run)
            if self._feed:
                await self._feed.run()

    def channel(self, target: Target) -> Channel | None:
        if target.host != "codex" or self._feed is None:
            return None
        session = session_of(self.context.engine.memory.world, target.session)
        return ThreadChannel(self._feed, target.session) if session and not session.headless else None

    async def identify(self, call: McpCall) -> str | None:
        """A subagent that is not known yet speaks for its root."""
        ids = [each for key in ("threadId", "sessionId") if isinstance(each := call.meta.get(key), str)]

        def look(world: World, _now: float) -> str | None:
            return next((s.id for each in ids if (s := session_of(world, each)) and s.host == "codex"), None)

        return await self.context.engine.read(look) if ids else None

    def details(self) -> Json:
        feed = self._feed
        return {"feed_up": feed.server is not None, "feed_failing": feed.failing} if feed else {}

    async def hook(self, payload: Json, headers: Mapping[str, str]) -> Json:
        if payload.get("hook_event_name") not in HOOK_EVENTS:
            self.context.skipped += 1
            return {}
        self.context.count_unknown_fields(payload)
        hook, origin = Hook.model_validate(payload), HookOrigin.of(headers)
        at = self.context.engine.clock.now() - origin.age
        if await self._is_on_the_server(hook):
            if hook.hook_event_name != "UserPromptSubmit":
                return {}
            halt = await self.context.engine.read(partial(halt_of, hook.thread))
            return _refusal(halt) if halt else {}
        receipt = await self.context.engine.transact(lambda tx: self._report(tx, hook, origin, at))
        if receipt.accepted and origin.pid:
            self._exits.watch(hook.session_id, origin.pid)
        if nudge := receipt.inline_nudge:
            return {"decision": "block", "reason": nudge.text}
        if receipt.halts and hook.hook_event_name == "UserPromptSubmit":
            return _refusal(receipt.halts[0])
        if receipt.halts and hook.hook_event_name == "PreToolUse" and origin.run:  # Until its signal lands.
            denial = {
                "permissionDecision": "deny",
                "permissionDecisionReason": halt_message(receipt.halts[0]),
            }
            return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}
        return {}

    async def _is_on_the_server(self, hook: Hook) -> bool:
        if self._feed is None:
            return False
        starting = hook.hook_event_name in ("SessionStart", "UserPromptSubmit")
        server = self._feed.server
        thread = server.threads.get(hook.session_id) if server else None
        with anyio.move_on_after(HOOK_PATIENCE):
            if thread is None and (starting or hook.session_id not in self._hooked):
                thread = await self._feed.owner_of(hook.session_id)
            if thread and starting and not hook.agent_id:
                await thread.ready.wait()
                if thread.translator and hook.hook_event_name == "UserPromptSubmit":
                    await thread.joined.wait()  # So that a quick model's first plan is not missed.
        return thread is not None

    def _report(self, tx: Transaction, hook: Hook, origin: HookOrigin, at: float) -> Receipt:
        name, known = hook.hook_event_name, session_of(tx.world, hook.thread)
        is_child = hook.thread != hook.session_id
        if known is None and (name == "SessionEnd" or (is_child and not hook.agent_id)):
            return Receipt()  # Over already, or a helper thread of Codex's own, whose end no hook tells.
        in_scope = origin.run or self.context.covers(hook.cwd) or session_of(tx.world, hook.session_id)
        if not in_scope or (known and known.host != "codex"):
            return Receipt()
        translator = self._translator(hook.thread)
        resumed = (
            known
            and name in ("SessionStart", "UserPromptSubmit")
            and (known.ended or origin.run != known.run)
        )

        def translate(who: Who) -> list[ev.Event]:
            may_nudge = origin.run is not None and tx.now - at < FORWARDER_WAITS
            events = stamped(translator.translate(hook, who, may_nudge), at)
            if resumed:
                return [ev.SessionStarted(**who, host="codex", headless=True, run=origin.run), *events]
            return [*self._end_subagents(tx.world, hook.thread), *events] if name == "SessionEnd" else events

        sighting = Sighting(
            "codex",
            hook.thread,
            parent=hook.session_id if is_child else None,
            cwd=hook.cwd,
            transcript=hook.transcript_path,
            headless=True,
            run=origin.run,
            wanted=origin.wanted,
        )
        return self.context.directory.report_in(tx, sighting, translate)

    def _translator(self, thread_id: str) -> HookTranslator:
        if thread_id not in self._hooked:
            self._hooked[thread_id] = HookTranslator(self.context.digest)
            if len(self._hooked) > MAX_HOOKED_THREADS:  # A process that is killed does not say so.
                self._hooked.popitem(last=False)
        self._hooked.move_to_end(thread_id)
        return self._hooked[thread_id]

    def _end_subagents(self, world: World, root: str) -> list[ev.SessionEnded]:
        member = world.member_of_session(root)
        assert member
        ends = list(subagent_ends(member, root))
        for thread_id in (root, *(end.session for end in ends if end.session)):
            self._hooked.pop(thread_id, None)
        return ends


def _refusal(halt: Halt) -> Json:
    return {"continue": False, "stopReason": halt_message(halt)}


ADAPTER = Codex
