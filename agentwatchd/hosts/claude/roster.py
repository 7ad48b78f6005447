"""The live conversations, and the messages that they have been sent."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import anyio

from agentwatchd.core.model import events as ev
from agentwatchd.core.world import World
from agentwatchd.hosts.claude.agenda import disbanding_events
from agentwatchd.hosts.claude.conversation import Conversation, Recent, agents_of, is_in_process
from agentwatchd.hosts.directory import who_is


@dataclass
class Roster:
    conversations: Recent[str, Conversation] = field(default_factory=Recent)
    _expected: dict[str, tuple[bool, anyio.Event]] = field(default_factory=dict)

    def lead_of(self, team: str) -> Conversation | None:
        return next((each for each in reversed(self.conversations.values()) if each.leads == team), None)

    def end(
        self,
        world: World,
        conversation: Conversation,
        outcome: Literal["closed", "lost"],
        *,
        disband: bool,
    ) -> list[ev.Event]:
        """In-process teammates outlive a `/clear`, and nothing else."""
        self.conversations.pop(conversation.id, None)
        events: list[ev.Event] = [
            ev.SessionEnded(**who_is(member, session.id), outcome=outcome)
            for member, session in reversed(agents_of(world, conversation))
            if outcome == "lost" or session.parent or not is_in_process(session)
        ]
        if disband and conversation.leads:
            events += disbanding_events(world, conversation.leads)
        return events

    @contextmanager
    def expecting_turn(self, session_id: str, *, by_inbox: bool) -> Iterator[anyio.Event]:
        """The event is set by the turn that a message starts."""
        self._expected[session_id] = (by_inbox, started := anyio.Event())
        try:
            yield started
        finally:
            self._expected.pop(session_id, None)

    def woken_by(self, session_id: str) -> ev.Origin:
        """No hook shows the text of an inbox message, so a turn that follows ours is taken for its."""
        by_inbox, started = self._expected.get(session_id, (False, None))
        return "nudge" if by_inbox and started and not started.is_set() else "host"

    def notice_turns(self, events: Iterable[ev.Event]) -> None:
        for event in events:
            if (
                isinstance(event, ev.TurnStarted)
                and event.origin == "nudge"
                and event.session in self._expected
            ):
                self._expected[event.session][1].set()
