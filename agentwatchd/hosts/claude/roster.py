"""The live conversations, their agents, and the messages that they have been sent."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio

from agentwatchd.core.model.events import Origin
from agentwatchd.hosts.claude.agenda import team_copy
from agentwatchd.hosts.claude.conversation import Conversation, is_in_process
from agentwatchd.hosts.claude.layout import LEAD
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.tracker import Tracker
from agentwatchd.sessions.updates import Report, Update
from agentwatchd.sessions.view import SessionView


@dataclass
class Roster:
    tracker: Tracker
    conversations: Recent[str, Conversation] = field(default_factory=Recent)
    _expected: dict[str, tuple[bool, anyio.Event]] = field(default_factory=dict)

    def lead_of(self, team: str) -> Conversation | None:
        return next((each for each in reversed(self.conversations.values()) if each.leads == team), None)

    def agents_of(self, conversation: Conversation) -> list[SessionView]:
        """The sessions that run in its process and have not ended: itself, subagents, some teammates."""
        teammates = self.tracker.roots_of(conversation.leads) if conversation.leads else ()
        return [*self.tracker.family(conversation.id), *filter(is_in_process, teammates)]

    def end(self, conversation: Conversation, how: seen.Exit, *, disband: bool) -> list[Update]:
        """In-process teammates outlive a `/clear`. Task files outlive a team, but nobody works on them."""
        self.conversations.pop(conversation.id, None)
        team, session = conversation.leads if disband else None, self.tracker.session(conversation.id)
        seated = session is not None and session.seat.team == team
        dead = filter(is_in_process, self.agents_of(conversation)) if how == "lost" else ()
        return [
            *(Report(teammate.id, [seen.Ended(how)]) for teammate in dead),
            Report(conversation.id, [seen.Todos(())] * seated + [seen.Ended(how)]),
            *([team_copy(team, [LEAD] * seated, [])] if team else ()),
        ]

    @contextmanager
    def expecting_turn(self, session_id: str, *, by_inbox: bool) -> Iterator[anyio.Event]:
        """The event is set by the turn that a message starts."""
        self._expected[session_id] = (by_inbox, started := anyio.Event())
        try:
            yield started
        finally:
            self._expected.pop(session_id, None)

    def woken_by(self, session_id: str) -> Origin:
        """No hook shows the text of an inbox message, so a turn that follows ours is taken for its."""
        by_inbox, started = self._expected.get(session_id, (False, None))
        return "nudge" if by_inbox and started and not started.is_set() else "host"

    def noticing_turns(
        self, session_id: str, found: Iterable[seen.Observation]
    ) -> Iterator[seen.Observation]:
        for each in found:
            match each:
                case seen.Prompt(is_ours=True) | seen.TurnOpened("nudge") if session_id in self._expected:
                    self._expected[session_id][1].set()
            yield each
