"""The parts, put together behind the adapter's interface."""

from collections.abc import Iterable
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
from agentwatchd.hosts.claude.translate import reply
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
        self._follower = Follower(Layout(Path(root)), self._roster) if root else None
        self._intake = Intake(self._roster, self._follower)

    async def run(self) -> None:
        if self._follower:
            with self.tracker.assignment.consulting(self._lead_seat):
                await self._follower.run()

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
        return self._intake.take(hook, arrival, process.id if process else None)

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
        interactive = [
            each for each in self._roster.conversations.values() if each.status and not each.status.headless
        ]
        alone = [each for each in interactive if not each.teammates]
        return {
            "sessions": len(self._roster.conversations),
            "bypassing": sum(each.permission_mode == "bypassPermissions" for each in alone),
            "without_socket": sum(not (each.status and each.status.messaging_socket_path) for each in alone),
            "unreadable": self._follower.problems() if self._follower else {},
        }

    def _lead_seat(self, _host: str, sighting: Sighting) -> Seat | None:
        """Asked after the bindings, so that a lead whom its user has bound keeps that seat."""
        conversation = self._roster.conversations.get(sighting.session)
        return Seat(conversation.leads, LEAD) if conversation and conversation.leads else None


ADAPTER = Claude
