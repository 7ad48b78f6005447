"""The parts, put together behind the host protocol."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.errors import UserError
from agentwatchd.hosts.base import Host, HostContext, Json, McpCall
from agentwatchd.hosts.claude.agenda import SOURCE
from agentwatchd.hosts.claude.channel import ClaudeChannel
from agentwatchd.hosts.claude.follower import Follower
from agentwatchd.hosts.claude.intake import Intake
from agentwatchd.hosts.claude.layout import LEAD, Layout
from agentwatchd.hosts.claude.payload import UNUSED_HOOKS, Hook, is_foreign
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.claude.spec import HOOK_EVENTS
from agentwatchd.hosts.claude.translate import reply_to
from agentwatchd.hosts.directory import Seat, Sighting
from agentwatchd.hosts.hooks import HookOrigin
from agentwatchd.journal.transaction import Receipt, Transaction

LATE = 0.1  # Seconds. Below this, a hook's age is mostly the coarseness of its clock.


class Claude(Host):
    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._roster = Roster()
        root = (context.connection or {}).get("config_dir")
        self._follower = Follower(context.engine, Layout(Path(root)), self._roster) if root else None
        self._intake = Intake(context, self._roster, self._follower)

    async def run(self) -> None:
        if self._follower:
            self.context.directory.seaters.append(self._lead_seat)
            try:
                await self._follower.run()
            finally:
                self.context.directory.seaters.remove(self._lead_seat)

    async def hook(self, payload: Json, headers: Mapping[str, str]) -> Json:
        event = payload.get("hook_event_name")
        if (foreign := is_foreign(payload)) or event not in HOOK_EVENTS:
            self.context.skipped += foreign or event not in UNUSED_HOOKS
            return {}
        self.context.count_unknown_fields(payload)
        hook, origin = Hook.model_validate(payload), HookOrigin.of(headers)
        if hook.is_housekeeping:
            return {}
        # A hook that waited in the socket's queue keeps its own time, or a backlog would be a step storm.
        at = self.context.engine.clock.now() - origin.age if origin.age > LATE else None
        if self._follower:
            await self._follower.ready.wait()

        def take(tx: Transaction) -> Receipt | Exception:
            try:
                return self._intake.take(tx, hook, origin, at)
            except (UserError, ValidationError) as error:  # Raised in here, it would cost the whole round.
                return error

        if isinstance(outcome := await self.context.engine.transact(take), Exception):
            raise outcome
        return reply_to(hook, outcome)

    def channel(self, target: Target) -> Channel | None:
        if target.host != "claude" or target.board_source not in (None, SOURCE) or self._follower is None:
            return None
        return ClaudeChannel(self.context.engine, self._follower, self._roster, target)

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

    def _lead_seat(self, sighting: Sighting) -> Seat | None:
        """Asked after the bindings, so that a lead whom its user has bound keeps that seat."""
        conversation = self._roster.conversations.get(sighting.session)
        return Seat(conversation.leads, LEAD) if conversation and conversation.leads else None


ADAPTER = Claude
