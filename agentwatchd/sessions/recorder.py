"""One host's updates, applied within a round of the journal: who the session is, and whether it is back."""

from dataclasses import dataclass, field, replace

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Nudge
from agentwatchd.core.model.names import MAX_NAME
from agentwatchd.core.model.state import Member, Session
from agentwatchd.journal.transaction import Transaction
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.assignment import Assignment, session_started
from agentwatchd.sessions.endings import Request
from agentwatchd.sessions.interpreter import Interpreter
from agentwatchd.sessions.mirroring import mirror
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Answer, Report, Sighting, TeamCopy, Update
from agentwatchd.sessions.view import Seat, SessionView


@dataclass
class Recorder:
    host: str
    key: bytes
    assignment: Assignment
    nudges_at_stop: bool = False  # Also in a conversation.
    _requests: Recent[str, Request] = field(default_factory=Recent)

    def record(self, tx: Transaction, update: Update) -> Answer:
        if isinstance(update, TeamCopy):
            tx.ingest(mirror(tx.world.team(update.name), update))
            return None
        sighting = update.session if isinstance(update.session, Sighting) else None
        session_id = update.session_id
        member = tx.world.member_of_session(session_id)
        known = member.sessions[session_id] if member else None
        if known and known.host != self.host:
            return None
        if callable(update.seen):
            view = SessionView.of(member, known) if member and known else _new_view(session_id, sighting)
            observations = list(update.seen(view))
        else:
            observations = list(update.seen)

        kinds = set(map(type, observations))
        is_alive = not kinds.isdisjoint(seen.SIGNS_OF_LIFE)
        start = next((each for each in observations if type(each) is seen.Started), None)
        if (
            sighting
            and not sighting.run
            and (known is None or known.ended)
            and tx.world.ignores(sighting.cwd)
        ):
            return None
        if member and known:
            if sighting and is_alive:
                self._restate(tx, member, known, sighting, start)
            elif known.ended:  # What it spent counts however late it is read.
                observations = [each for each in observations if type(each) is seen.Usage]
        elif sighting and (is_alive or seen.Ended not in kinds):
            tx.ingest(self.assignment.introduce(tx.world, self.host, sighting, bool(start and start.resumed)))
        else:
            return None
        return self._interpret(tx, session_id, update, observations)

    def _restate(
        self, tx: Transaction, member: Member, known: Session, sighting: Sighting, start: seen.Started | None
    ) -> None:
        """Journals a start for a session that is back, or that another process or run has taken up."""
        resumed = known.ended == "closed" or (start is not None and start.resumed)
        if not (start or known.ended):
            sighting = replace(
                sighting,
                headless=known.headless if sighting.headless is None else sighting.headless,
                transcript=sighting.transcript or known.transcript,
                process=sighting.process or known.process,
                title=(sighting.title or known.title or "")[:MAX_NAME] or None,
                pane=(sighting.pane or known.pane or "")[:MAX_NAME] or None,
                wakeable=known.wakeable if sighting.wakeable is None else sighting.wakeable,
            )
            if known is not member.root or _whereabouts(sighting) == _whereabouts(known):
                return
        tx.ingest(
            [session_started(Seat(member.team.name, member.name), self.host, sighting, resumed=resumed)]
        )

    def _interpret(
        self, tx: Transaction, session_id: str, report: Report, observations: list[seen.Observation]
    ) -> Answer:
        member = tx.world.member_of_session(session_id)
        assert member
        session = member.sessions[session_id]
        answer: Answer = None
        wanted = session.run is not None or (
            (self.nudges_at_stop or member.kept_going) and session.has_listener
        )
        may_nudge = wanted and tx.now < report.reply_by
        interpreter = Interpreter(member, session, self.key, self._requests, tx.now, report.at, may_nudge)
        for observation in observations:
            if (events := list(interpreter.events(observation))) and (receipt := tx.ingest(events)).decisions:
                answer = receipt.inline_nudge or next(iter(receipt.warnings), answer)
        if isinstance(answer, Nudge):
            tx.ingest(
                [ev.TurnStarted(team=answer.team, member=answer.member, session=session_id, origin="nudge")]
            )
        is_halted = session.breaker.open_until > tx.now
        return SessionView.of(member, session).halt(tx.now) if is_halted else answer


def _new_view(session_id: str, sighting: Sighting | None) -> SessionView:
    if sighting is None:
        return SessionView(session_id)
    return SessionView(session_id, parent=sighting.parent, headless=bool(sighting.headless), run=sighting.run)


def _whereabouts(session: Session | Sighting) -> object:
    return (
        session.headless,
        session.run,
        session.transcript,
        session.process and session.process.pid,
        session.title,
        session.pane,
        session.wakeable,
    )
