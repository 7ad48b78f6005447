"""Which transcripts are read for a conversation's spend, and when."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.hosts.claude.conversation import Conversation, transcript_of
from agentwatchd.hosts.claude.layout import Layout
from agentwatchd.hosts.claude.meter import BATCH, Meter
from agentwatchd.hosts.claude.payload import ClaudeHook
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.sessions.updates import Report
from agentwatchd.sessions.view import SessionView

_AFTER_A_CALL = ("PostToolBatch", "Stop", "StopFailure", "SubagentStop", "SessionEnd")
_LAST_WORDS = 5.0  # Seconds after a subagent's end in which its last rows may still be written.


@dataclass
class Spending:
    roster: Roster
    layout: Layout | None
    _meter: Meter = field(default_factory=Meter)

    async def before(self, hook: ClaudeHook) -> list[Report]:
        """The calls that led up to a hook, so that its reply can halt an agent that has reached a cap."""
        conversation = self.roster.conversations.get(hook.session_id)
        if hook.event not in _AFTER_A_CALL or conversation is None:
            return []
        if hook.event == "SessionEnd":
            return await self.of(conversation, closing=True)
        session = self.roster.tracker.session(hook.session)
        reports = await self._read(conversation, [*self._leavers(conversation), *filter(None, [session])])
        if session and session.parent and hook.event != "PostToolBatch":
            conversation.leavers[session.id] = None
        return reports

    async def of(self, conversation: Conversation, *, closing: bool = False) -> list[Report]:
        """The calls of every agent in its process."""
        agents = [*self._leavers(conversation), *self.roster.agents_of(conversation)]
        return await self._read(conversation, agents, closing)

    def _leavers(self, conversation: Conversation) -> list[SessionView]:
        tracker, leavers = self.roster.tracker, conversation.leavers
        sessions = list(filter(None, map(tracker.session, leavers)))
        for session in sessions:
            if session.ended and tracker.now() - session.ended_at > _LAST_WORDS:
                del leavers[session.id]
        return sessions

    async def _read(
        self, conversation: Conversation, sessions: Iterable[SessionView], closing: bool = False
    ) -> list[Report]:
        if (main := self.roster.tracker.session(conversation.id)) is None:
            return []
        reports, conversation.has_unread_calls = [], False
        for session in sessions:
            if path := transcript_of(session, main, self.layout):
                since = _taken_up_at(conversation, main) if session.id == main.id else LONG_AGO
                reading = await self._meter.read(session, path, since, closing=closing)
                reports += [reading.report] if reading.calls else []
                conversation.has_unread_calls |= len(reading.calls) == BATCH
        return reports


def _taken_up_at(conversation: Conversation, main: SessionView) -> float:
    if conversation.started_at is None and main.process and main.process.started < FOREVER:
        return main.process.started
    return conversation.started_at or conversation.noticed_at
