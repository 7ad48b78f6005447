"""What happened without a hook, inferred from the status file and the transcripts. No I/O.

A status file is written before or after the hook of the same moment, and on a busy machine long after.
So a difference between the two ends a turn only once it has stood for `GRACE`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from agentwatchd.core.model.events import ProcessId
from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.layout import Status
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.claude.transcript import LastRow, TypedPrompt
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.updates import Report, Sighting
from agentwatchd.sessions.view import SessionView

GRACE = 2.0
_JITTER = 0.05


@dataclass
class Inference:
    roster: Roster
    conversation: Conversation
    last_rows: dict[str, LastRow | None]  # By session.
    last_prompt: TypedPrompt | None  # Read only while the journal lacks one.
    process: ProcessId | None
    has_way_in: bool
    now: float
    drift: float  # Add it to a status file's time for the daemon's.
    look_again: bool = False

    def missed_prompt(self) -> Iterator[Report]:
        """A prompt that a person typed and the journal does not have as one, under its own time."""
        session = self.roster.tracker.session(self.conversation.id)
        if session and self._is_followed(session) and (typed_at := self._missed_prompt(session.turn_open)):
            found = self.last_prompt
            if found is None or found.at < typed_at - GRACE:  # An earlier one.
                found = TypedPrompt(typed_at, "", None)
            mode = found.permission_mode
            told = [seen.Mode(planning=mode == "plan" if mode else None), seen.Prompt(found.text)]
            yield Report(session.id, told, typed_at + self.drift)

    def draw(self) -> Iterator[Report]:
        roster, conversation, status = self.roster, self.conversation, self.conversation.status
        for session in roster.agents_of(conversation):
            if self._is_followed(session):
                yield Report(session.id, roster.noticing_turns(session.id, self._turn(session)))
            # A change is journalled as heard now, which would hide an ending that has yet to stand.
            if session.id == conversation.id and status and not self.look_again:
                yield Report(self._sighting(session, status), [seen.Alive()])
        if status:
            panes = roster.tracker.roots_of(conversation.leads or "")
            yield from self._waits(
                status, list({s.id: s for s in roster.agents_of(conversation) + panes}.values())
            )

    def _is_followed(self, session: SessionView) -> bool:
        status = self.conversation.status
        return not (session.trip or session.headless or (status and status.headless))

    def _sighting(self, session: SessionView, status: Status) -> Sighting:
        """Its first hook can come before its file, and a new waiter a moment after its turn has begun."""
        conversation, headless = self.conversation, status.headless or bool(session.run)
        if self.has_way_in or headless:
            conversation.is_wakeable = True
        elif self._has_stood(status.status_updated_at + self.drift):
            conversation.is_wakeable = False
        return Sighting(
            session.id,
            headless=headless,
            run=session.run,
            process=self.process,
            title=status.name,
            wakeable=conversation.is_wakeable,
        )

    def _turn(self, session: SessionView) -> Iterator[seen.Observation]:
        heard, is_open = session.heard_at, session.turn_open
        if session.parent:
            if is_open and self._rests_since(heard):
                yield seen.Ended()
            return
        if session.id == self.conversation.id and self.conversation.lacks_prompt and not is_open:
            self.look_again = True  # What the transcript shows belongs to that prompt's turn.
            return
        last = self.last_rows.get(session.id)
        if last and not is_open and last.at <= heard + _JITTER and session.id == self.conversation.id:
            yield from self._limit(session, last)
        if last and self._is_new_esc(session, last) and not last.is_esc:
            yield seen.Interrupted()  # A waiting message began a turn at once.
            if is_open:
                yield seen.TurnOpened()
        # The last words of a turn are written just before its Stop, which a late hook dates only roughly.
        margin = _JITTER if last and last.end and not is_open else 0
        last = last if last and last.at > heard + margin else None
        end, status = last.end if last else None, self.conversation.status
        if (last and last.is_esc) or ((is_open or end) and self._rests_since(heard)):
            if not is_open:
                yield seen.TurnOpened()
            if isinstance(end, seen.Stopped) and status and status.status == "shell":
                end = replace(end, background=1)
            yield end or seen.Interrupted()
        elif last and last.from_inbox and not is_open:
            yield seen.TurnOpened(self.roster.woken_by(session.id))

    def _limit(self, session: SessionView, last: LastRow) -> Iterator[seen.Failed]:
        """A usage limit once more, with what its hook lacks: its exact end, and if the host will go on."""
        conversation, end = self.conversation, last.end
        if isinstance(end, seen.Failed) and end.error.retry_at and conversation.is_limited:
            if end != conversation.told_limit and not session.interrupted:
                yield replace(end, at=session.heard_at)
            conversation.told_limit = end

    def _is_new_esc(self, session: SessionView, last: LastRow) -> bool:
        """True once for each Esc that no person's prompt has followed."""
        conversation, at = self.conversation, last.escaped_at
        if session.id != conversation.id or at <= conversation.escaped_at + _JITTER:
            return False
        conversation.escaped_at = at
        return not session.interrupted and at > conversation.prompted_at + self.drift

    def _missed_prompt(self, turn_open: bool) -> float | None:
        """When a person typed a prompt that the journal does not have as one."""
        conversation, status = self.conversation, self.conversation.status
        if status is None or status.prompted_at is None or not conversation.lacks_prompt:
            return None
        mistaken = 0 <= conversation.untyped_prompt_at - status.prompted_at < GRACE
        queued = turn_open and not status.at_rest  # Its hook comes when the turn takes it up.
        if not mistaken and (queued or not self._has_stood(status.prompted_at + self.drift)):
            return None
        # Its hook may yet come, out of a backlog, and must not be taken for the next turn's.
        conversation.prompted_at, conversation.prompt_id = status.prompted_at, None
        return status.prompted_at

    def _rests_since(self, heard: float) -> bool:
        conversation = self.conversation
        if teammate := conversation.teammates.get(conversation.pane_teammate or ""):
            return teammate.is_active is False and self._has_stood(heard)
        status = conversation.status
        if status is None or not status.at_rest:
            return False
        return self._has_stood(max(heard, status.status_updated_at + self.drift))

    def _waits(self, status: Status, agents: list[SessionView]) -> Iterator[Report]:
        """No hook marks an answer. A lead's dialog also serves its teammates."""
        updated_at = status.status_updated_at + self.drift
        waiting = [session for session in agents if session.dialogs]
        if status.status != "waiting":
            for session in waiting:
                if updated_at > max(session.dialogs.values()):
                    yield Report(session.id, [seen.DialogClosed()])
        elif not waiting and status.waiting_for != "dialog open" and self._has_stood(updated_at):
            kind: seen.InputKind = "permission" if status.waiting_for == "permission prompt" else "question"
            for session in agents:
                if session.id == self.conversation.id and not session.trip:
                    yield Report(session.id, [seen.DialogOpened(kind)])

    def _has_stood(self, since: float) -> bool:
        self.look_again |= 0 <= self.now - since < GRACE
        return self.now - since >= GRACE
