"""What runtime events do to a session's turn, its breaker and its member's holds."""

from collections.abc import Callable
from typing import Any

from agentwatchd.core.apply import sessions
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Trigger
from agentwatchd.core.model.state import Member, RateLimit, Session
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.core.rules.trips import TRIPS_AFTER

MAX_OPEN = 1000  # Tool calls, or input requests, in one session.
STALL_TRIGGERS: dict[type, Trigger] = {  # Weakest first.
    ev.RuntimeActivity: "runtime_activity",
    ev.ToolFinished: "tool_finished",
    ev.TurnSettled: "turn_settled",
}
_MARKS = (None, *STALL_TRIGGERS.values())
# For each kind of event, the marks that it does not strengthen.
STALLS_AS_STRONG = {
    kind: frozenset(_MARKS[_MARKS.index(STALL_TRIGGERS.get(kind)) :])
    for kind in ev.RuntimeEvent.__subclasses__()
}


def observe(member: Member, session: Session, event: ev.RuntimeEvent, now: float) -> str | None:
    """Returns the breaker rule that the event completes, if any."""
    if (at := event.at) is None:
        at = now
    was_live = session.live
    if not session.turn_open:
        quiet_since = session.previous_event_at if session.turn_ended_at is None else session.turn_ended_at
        if quiet_since is not None and at - quiet_since >= member.team.policy.run_gap:
            session.breaker.end_runs()
        if was_live:
            let_attention_lapse(member, now)
    session.provider_retry_at = LONG_AGO
    kind = type(event)
    _HANDLERS[kind](member, session, event, now, at)
    session.previous_event_at = at
    if was_live or session.live:
        member.last_event_at = now
    for rule in TRIPS_AFTER[kind]:
        if rule.broken(member, session):
            return rule.name
    return None


def can_stall(member: Member, session: Session, now: float) -> bool:
    return session.live and member.state(now) == "needs_sync"


def let_attention_lapse(member: Member, now: float) -> None:
    if member.holds.attended and not member.busy and now - member.idle_since >= member.team.policy.attended:
        member.holds.attended = False


def close_turn(member: Member, session: Session, now: float, at: float | None) -> None:
    session.turn_open, session.settled_at, session.turn_ended_at = False, now, at
    session.tools.clear()
    session.inputs.clear()
    sessions.track(member, session)
    if session.live:
        member.new_episode()


def _open_turn(member: Member, session: Session, now: float, origin: ev.Origin | None, answers: bool) -> None:
    """`answers`: this opening can be a person's reply to an interrupt or a question."""
    if session is member.root:
        member.before_excuse_ends(now)
        holds = member.holds
        holds.fatal_at, holds.background_until = None, LONG_AGO
        if holds.rate_limit:
            holds.rate_limit.until, holds.rate_limit.turn_counted = LONG_AGO, False
        if origin == "person":
            holds.attended, member.overdue_from = True, now
            member.budgets.without_progress = 0
            member.budgets.sent_at.clear()
    if answers:
        session.interrupted, session.asked_at = False, None
    session.turn_open, session.turn_ended_at = not session.ended, None
    session.breaker.close()
    sessions.track(member, session)
    if session.live:
        member.new_episode()


def _imply_turn(member: Member, session: Session, now: float) -> None:
    """Work proves that a turn is open, unless it is a straggler of the turn that has just ended."""
    if now - session.settled_at >= member.team.policy.late_event_window:
        _open_turn(member, session, now, None, answers=not session.announces_turns)


def _turn_started(member: Member, session: Session, event: ev.TurnStarted, now: float, _at: float) -> None:
    if not session.live and (session.parent or not (member.root and member.root.turn_open)):
        sessions.revive(member, session, now)
    session.announces_turns = True
    _open_turn(member, session, now, event.origin, answers=event.origin not in ("host", "nudge"))


def _turn_settled(member: Member, session: Session, event: ev.TurnSettled, now: float, at: float) -> None:
    if not session.turn_open:
        _imply_turn(member, session, now)
    repeat = not session.turn_open
    if not repeat:
        close_turn(member, session, now, at)
    elif session.inputs:
        session.inputs.clear()
        sessions.track(member, session)
    if event.outcome == "interrupted":
        session.interrupted = True
    if event.asked and session.asked_at is None:
        session.asked_at = now
    if session is member.root:
        _leave_holds(member, event, repeat, now)


def _leave_holds(member: Member, event: ev.TurnSettled, repeat: bool, now: float) -> None:
    holds, policy = member.holds, member.team.policy
    if event.outcome == "interrupted":
        member.manual_retry = False
    elif event.outcome == "fatal" and holds.fatal_at is None:
        holds.fatal_at = now
    if event.background:
        holds.background_until = now + policy.background_work
    if event.outcome != "rate_limited":
        if not repeat:
            holds.rate_limit, member.budgets.awaits_turn = None, False
        return
    limit = holds.rate_limit = holds.rate_limit or RateLimit(since=now)
    if not limit.turn_counted:
        wait = min(policy.rate_limit_wait * 2.0 ** min(limit.turns, 30), policy.max_rate_limit_wait)
        limit.turns += 1
        limit.turn_counted, limit.until = True, now + wait if event.retry_at is None else event.retry_at
    elif event.retry_at is not None:
        limit.until = max(limit.until, event.retry_at)
    if member.budgets.awaits_turn:
        member.budgets.refund()


def _step(member: Member, session: Session, event: ev.Step, now: float, at: float) -> None:
    if not session.turn_open:
        _imply_turn(member, session, now)
    session.breaker.count_step(at, event.empty, member.team.policy)


def _tool_started(member: Member, session: Session, event: ev.ToolStarted, now: float, at: float) -> None:
    if not session.turn_open:
        _imply_turn(member, session, now)
    if session.turn_open and len(session.tools) < MAX_OPEN:
        session.tools.setdefault(event.call, at)


def _tool_finished(member: Member, session: Session, event: ev.ToolFinished, _: float, at: float) -> None:
    started = session.tools.pop(event.call, session.previous_event_at)
    session.breaker.count_call(event.digest, 0 if started is None else at - started, member.team.policy)


def _provider_waiting(
    member: Member, session: Session, event: ev.ProviderWaiting, now: float, _: float
) -> None:
    # A wait that is out of all proportion must not hide a hung turn.
    if event.retry_at is not None and event.retry_at - now <= member.team.policy.max_provider_wait:
        session.provider_retry_at = event.retry_at


def _input_requested(
    member: Member, session: Session, event: ev.InputRequested, now: float, _: float
) -> None:
    if not session.ended and len(session.inputs) < MAX_OPEN:
        session.inputs.setdefault(event.request, now)
        sessions.track(member, session)


def _input_resolved(member: Member, session: Session, event: ev.InputResolved, *_: float) -> None:
    if not event.request:
        session.inputs.clear()
    elif session.inputs.pop(event.request, None) is None:
        session.inputs.pop("", None)
    sessions.track(member, session)


_HANDLERS: dict[type, Callable[[Member, Session, Any, float, float], None]] = {
    ev.SessionStarted: lambda member, session, event, now, _: sessions.start(member, session, event, now),
    ev.SessionEnded: lambda member, session, event, now, _: sessions.end(member, session, event, now),
    ev.TurnStarted: _turn_started,
    ev.TurnSettled: _turn_settled,
    ev.Step: _step,
    ev.ToolStarted: _tool_started,
    ev.ToolFinished: _tool_finished,
    ev.RuntimeActivity: lambda *_: None,
    ev.ProviderWaiting: _provider_waiting,
    ev.InputRequested: _input_requested,
    ev.InputResolved: _input_resolved,
}
