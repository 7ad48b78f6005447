"""What happened without a hook, inferred from the status file and the transcripts. No I/O.

A status file is written before or after the hook of the same moment, and on a busy machine long after.
So a difference between the two ends a turn only once it has stood for `GRACE`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.core.world import World
from agentwatchd.hosts.claude.conversation import Conversation, agents_of
from agentwatchd.hosts.claude.layout import Status
from agentwatchd.hosts.claude.transcript import Ending
from agentwatchd.hosts.directory import Who, who_is

GRACE = 2.0
_JITTER = 0.05


@dataclass
class Inference:
    conversation: Conversation
    now: float
    drift: float  # Add it to a status file's time for the daemon's.
    ending_of: Callable[[Session], Ending | None]
    woken_by: Callable[[str], ev.Origin]
    events: list[ev.Event] = field(default_factory=list)
    look_again: bool = False

    def draw(self, world: World) -> None:
        conversation, status = self.conversation, self.conversation.status
        agents = agents_of(world, conversation)
        for member, session in agents:
            who = who_is(member, session.id)
            if status and status.headless and session is member.root and not session.headless:
                self.events.append(ev.SessionStarted(**who, host="claude", headless=True, run=session.run))
            elif not session.breaker.reason and not session.headless:
                self.events += self._turn(who, session)
        if status:
            team = world.team(conversation.leads or "")
            panes = [(each, each.root) for each in team.online.values() if each.root] if team else []
            self.events += self._waits(status, list({s.id: (m, s) for m, s in agents + panes}.values()))

    def _turn(self, who: Who, session: Session) -> Iterator[ev.Event]:
        heard, is_open = session.previous_event_at or LONG_AGO, session.turn_open
        if session.parent:
            if is_open and self._rests_since(heard):
                yield ev.SessionEnded(**who)
            return
        if session.id == self.conversation.id and (typed_at := self._missed_prompt(is_open)):
            yield ev.TurnStarted(**who, origin="person")
            heard, is_open = typed_at + self.drift, True
        ending = self.ending_of(session)
        if ending and self._is_new_esc(session, ending) and ending.outcome != "interrupted":
            yield ev.TurnSettled(**who, outcome="interrupted")  # A waiting message began a turn at once.
            if is_open:
                yield ev.TurnStarted(**who, origin="host")
        # The last words of a turn are written just before its Stop, which a late hook dates only roughly.
        margin = _JITTER if ending and ending.outcome and not is_open else 0
        ending = ending if ending and ending.at > heard + margin else None
        outcome = ending.outcome if ending else None
        if outcome == "interrupted" or ((is_open or outcome) and self._rests_since(heard)):
            if not is_open:
                yield ev.TurnStarted(**who, origin="host")
            attended = session.id == self.conversation.id and not self.conversation.pane_teammate
            status = self.conversation.status
            yield ev.TurnSettled(
                **who,
                outcome=outcome or "interrupted",
                asked=attended and ending is not None and ending.asked,
                background=int(status is not None and status.status == "shell"),
            )
        elif ending and ending.from_inbox and not is_open:
            yield ev.TurnStarted(**who, origin=self.woken_by(session.id))

    def _is_new_esc(self, session: Session, ending: Ending) -> bool:
        """True once for each Esc that no person's prompt has followed."""
        conversation, at = self.conversation, ending.escaped_at
        if session.id != conversation.id or at <= conversation.escaped_at + _JITTER:
            return False
        conversation.escaped_at = at
        return not session.interrupted and at > conversation.prompted_at + self.drift

    def _missed_prompt(self, turn_open: bool) -> float | None:
        """When a person typed a prompt that the journal does not have as one."""
        conversation, status = self.conversation, self.conversation.status
        if status is None or status.prompted_at is None or status.prompted_at <= conversation.prompted_at:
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

    def _waits(self, status: Status, agents: list[tuple[Member, Session]]) -> Iterator[ev.Event]:
        """No hook marks an answer. A lead's dialog also serves its teammates."""
        updated_at = status.status_updated_at + self.drift
        waiting = [(member, session) for member, session in agents if session.inputs]
        if status.status != "waiting":
            for member, session in waiting:
                if updated_at > max(session.inputs.values()):
                    yield ev.InputResolved(**who_is(member, session.id))
        elif not waiting and status.waiting_for != "dialog open" and self._has_stood(updated_at):
            for member, session in agents:
                if session.id == self.conversation.id and not session.breaker.reason:
                    permission = status.waiting_for == "permission prompt"
                    kind = "permission" if permission else "question"
                    yield ev.InputRequested(**who_is(member, session.id), kind=kind)

    def _has_stood(self, since: float) -> bool:
        self.look_again |= 0 <= self.now - since < GRACE
        return self.now - since >= GRACE
