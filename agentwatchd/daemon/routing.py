"""Which channel serves a session."""

from dataclasses import dataclass
from functools import cached_property

import httpx2

from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.state import Member
from agentwatchd.daemon.adapters import Hosts
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.dispatch.stream import Subscribers
from agentwatchd.dispatch.webhook import Webhook, make_client
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.outbox import HaltOrder, Message


@dataclass
class Router:
    engine: Engine
    hosts: Hosts
    subscribers: Subscribers

    def route(self, target: Target, message: Message) -> Channel | None:
        # A program that owns the team's board comes first, but it cannot stop a session.
        if not isinstance(message, HaltOrder) and (channel := self.hosts.board_channel(target)):
            return channel
        return self._session_channel(target)

    def reaches(self, member: Member) -> bool:
        """Whether a nudge that was decided now would have a channel."""
        if (root := member.root) is None:
            return False
        target = Target(member.team.name, member.name, root.id, root.host, member.team.board.source)
        return bool(self.hosts.board_channel(target) or self._session_channel(target))

    def _session_channel(self, target: Target) -> Channel | None:
        if (channel := self.hosts.channel(target)) or target.host not in (None, "generic"):
            return channel
        return (
            self.subscribers.present(target)
            or self._webhook(target)
            or self.subscribers.expected_back(target)
        )

    def _webhook(self, target: Target) -> Webhook | None:
        settings = self.engine.settings
        own = (
            team.webhook for name, team in settings.teams.items() if name_key(name) == name_key(target.team)
        )
        url = next(own, None) or settings.delivery.webhook
        return Webhook(self._client, url) if url else None

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return make_client()
