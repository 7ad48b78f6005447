"""The parts, put together behind the adapter's interface."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.hosts.claude.agenda import SOURCE
from agentwatchd.hosts.claude.channel import ClaudeChannel
from agentwatchd.hosts.claude.follower import Follower
from agentwatchd.hosts.claude.intake import Intake
from agentwatchd.hosts.claude.layout import LEAD, Layout
from agentwatchd.hosts.claude.payload import UNUSED_HOOKS, ClaudeHook, is_foreign
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.claude.spec import HOOK_EVENTS
from agentwatchd.hosts.claude.spending import Spending
from agentwatchd.hosts.claude.translate import reply
from agentwatchd.hosts.claude.waiters import Waiters
from agentwatchd.sessions.adapter import HostContext, Json, McpCall
from agentwatchd.sessions.hooks import Arrival, HookAdapter
from agentwatchd.sessions.updates import Sighting, Update
from agentwatchd.sessions.view import Seat, SessionView


class Claude(HookAdapter[ClaudeHook]):
    model, events = ClaudeHook, HOOK_EVENTS
    reply = staticmethod(reply)

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._roster = Roster(self.tracker)
        root = (context.connection or {}).get("config_dir")
        layout = Layout(Path(root)) if root else None
        self._spending = Spending(self._roster, layout)
        pipes = (context.connection or {}).get("waiters")  # A connection made by 0.1.0 has none.
        waiters = Waiters(Path(pipes)) if pipes else None
        self._follower = Follower(layout, self._roster, self._spending, waiters) if layout else None
        self._intake = Intake(self._roster, self._follower)

    async def run(self) -> None:
        if self._follower:
            with self.tracker.assignment.consulting(self._lead_seat):
                await self._follower.run(self.watches)

    def parse(self, payload: Json) -> ClaudeHook | None:
        if (foreign := is_foreign(payload)) or payload.get("hook_event_name") in UNUSED_HOOKS:
            self.context.skipped += foreign
            return None
        hook = super().parse(payload)
        return None if hook and hook.is_housekeeping else hook

    async def updates(self, hook: ClaudeHook, arrival: Arrival) -> Iterable[Update]:
        if self._follower:
            await self._follower.ready.wait()
        process = self.process_of(hook, arrival.origin)
        spent = await self._spending.before(hook)
        return chain(spent, self._intake.take(hook, arrival, process.id if process else None))

    async def process_exited(self, session: SessionView, witnessed: bool) -> None:
        if self._follower and (conversation := self._roster.conversations.get(session.id)):
            await self._follower.end_after_exit(conversation)
        else:
            await super().process_exited(session, witnessed)

    def channel(self, target: Target) -> Channel | None:
        if self._follower is None or target.board_source not in (None, SOURCE):
            return None
        return ClaudeChannel(self._follower, self._roster, target)

    async def identify(self, call: McpCall) -> str | None:
        return self._intake.callers.get(str(call.meta.get("claudecode/toolUseId")))

    def details(self) -> Json:
        conversations = self._roster.conversations.values()
        statuses = filter(None, (each.status for each in conversations))
        return {
            "sessions": len(conversations),
            "unwakeable": sum(not each.is_wakeable for each in conversations),
            "directories": sorted({status.cwd for status in statuses if status.cwd}),
            "unreadable": self._follower.problems() if self._follower else {},
        }

    def _lead_seat(self, _host: str, sighting: Sighting) -> Seat | None:
        """Asked after the bindings, so that a lead whom its user has bound keeps that seat."""
        conversation = self._roster.conversations.get(sighting.session)
        return Seat(conversation.leads, LEAD) if conversation and conversation.leads else None


ADAPTER = Claude
