"""One conversation through the daemon's own session layer and rules, on a virtual clock."""

import heapq
from collections.abc import Container, Iterator
from functools import partial

from agentwatchd.audit.findings import Action, Findings, ModelCall, Stall
from agentwatchd.audit.transcripts import Conversation, histories, rows
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Decision, Escalate, Nudge, Trip
from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.rules import work
from agentwatchd.core.rules.activation import evaluate
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.journal.transaction import Transaction
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.assignment import Assignment
from agentwatchd.sessions.history import MALFORMED, Transcript
from agentwatchd.sessions.recorder import Recorder
from agentwatchd.sessions.replaying import VirtualJournal
from agentwatchd.sessions.updates import Report, Sighting
from agentwatchd.settings import Settings

_KEY = b"audit"  # No digest leaves the process.
# Any other would follow from a nudge that nobody could answer, or from a dialog that no transcript shows.
_ALERTS = {
    "degenerate_reply",
    "host_error",
    *(row.name for row in ESCALATIONS.values() if row.of == "alarmed"),
}


class Playback:
    def __init__(self, conversation: Conversation, settings: Settings, since: float, now: float) -> None:
        self._files, self._since, self._now = conversation, since, now
        self._journal, self._found = VirtualJournal(settings), Findings()
        self._recorder = Recorder(conversation[0].host, _KEY, Assignment())
        self._stall: Stall | None = None
        self._halted: set[str] = set()  # The transcript goes on, as the session would not have.
        self.member: Member | None = None

    def run(self) -> Findings:
        for report in self._in_order():
            self._advance(at := min(report.at or LONG_AGO, self._now))
            if self._halted and _is_typed(report):  # The person has seen to it.
                self._journal, self._halted = VirtualJournal(self._journal.settings), set()
                self._advance(at)
            try:
                self._journal.write(partial(self.record, report))
            except MALFORMED:
                self._found.unreadable_rows += 1
        self._advance(self._now)
        found = self._found
        found.stalls = [stall for stall in found.stalls if (stall.nudge_at or stall.at) >= self._since]
        return found

    def _in_order(self) -> Iterator[Report]:
        """The reports of all its files. There can be many, so each is opened only when its time comes."""
        with_own_file = {file.session.session for file in self._files}
        heap: list[tuple[float, int, Report | None, Iterator[Report]]] = [
            (file.began, number, None, self._reports(file, with_own_file))
            for number, file in enumerate(self._files)
        ]
        while len(heap) > 1:
            _, number, report, reports = heap[0]
            yield from [report] if report else ()
            if following := next(reports, None):
                heapq.heapreplace(heap, (following.at or LONG_AGO, number, following, reports))
            else:
                heapq.heappop(heap)
        _, _, report, reports = heap[0]
        yield from [report] if report else ()
        yield from reports

    def _reports(self, file: Transcript, with_own_file: Container[str]) -> Iterator[Report]:
        reader = histories()[file.host].reader(file.session, with_own_file)
        try:
            for row in rows(file.path):
                try:
                    yield from reader.read(row or {})
                except MALFORMED:
                    self._found.unreadable_rows += 1
        except OSError:
            self._found.unreadable_files += 1
        try:
            yield from reader.finish()
        except MALFORMED:
            self._found.unreadable_rows += 1

    def record(self, report: Report, tx: Transaction) -> None:
        self._recorder.record(tx, report)
        for event, member in tx.events:
            self.member, kind = member or self.member, type(event)
            if kind is ev.Usage:
                self._count(event)  # type: ignore[arg-type]  # isinstance is slow on models.
            elif member and kind in (ev.TurnStarted, ev.TurnSettled, ev.SessionEnded):
                self._follow_turn(event, member, tx)

    def _count(self, usage: ev.Usage) -> None:
        if (usage.at or self._now) >= self._since:
            tokens = usage.input, usage.output, usage.cache_read, usage.cache_write
            host = self._recorder.host
            self._found.calls.append(
                ModelCall(usage.cursor, host, usage.model, *tokens, usage.cost, usage.estimated)
            )

    def _follow_turn(self, event: ev.Event, member: Member, tx: Transaction) -> None:
        self._found.is_recent |= tx.now >= self._since
        is_roots = getattr(event, "session", None) == member.root_id
        if is_roots and (stall := self._stall):
            self._stall, stall.until = None, tx.now
            if getattr(event, "origin", None) == "host" and not stall.nudge_at:  # It went on by itself.
                self._found.stalls.pop()
        if is_roots and isinstance(event, ev.TurnSettled) and work.has_work_left(member):
            verdict = evaluate(member, tx.now, ignoring=("busy",))
            if verdict.reason and verdict.due_at < FOREVER:
                self._stall = Stall(tx.now, *self._whereabouts(), verdict.reason.name, event.cause)
                self._found.stalls.append(self._stall)

    def _advance(self, to: float) -> None:
        for decision in self._journal.advance(to):
            if (action := self._action(decision)) and action.at >= self._since:
                self._found.actions.append(action)

    def _action(self, decision: Decision) -> Action | None:
        if type(decision) is Nudge and not decision.trial:
            if self._stall:
                self._stall.nudge_at = self._stall.nudge_at or decision.at
            return Action(decision.at, *self._whereabouts(), decision.reason, "nudge")
        if type(decision) is Trip and decision.session not in self._halted:
            self._halted.add(decision.session)
            return Action(decision.at, *self._whereabouts(), decision.reason, "halt", decision.evidence)
        if type(decision) is Escalate and decision.reason in _ALERTS:
            return Action(decision.at, *self._whereabouts(), decision.reason, "alert", decision.evidence)
        return None

    def _whereabouts(self) -> tuple[str | None, str, str]:
        """The project, the host and the session."""
        assert self.member
        return self.member.team.cwd, self._recorder.host, self.member.root_id or ""


def _is_typed(report: Report) -> bool:
    if callable(report.seen) or (isinstance(report.session, Sighting) and report.session.parent):
        return False
    return any(type(each) is seen.Prompt and each.sender == "person" for each in report.seen)
