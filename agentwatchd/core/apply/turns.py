"""What runtime events do to a session's turn, its breaker and its member's holds."""

from collections.abc import Callable
from typing import Any

from agentwatchd.core.apply import loops, sessions, setbacks
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.breaker import checksum
from agentwatchd.core.model.decisions import Trigger
from agentwatchd.core.model.state import Member, Session, Word
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.core.rules.trips import TRIPS_AFTER

MAX_OPEN = 1000  # Tool calls, or input requests, in one session.
REMEMBERED_CHANGES = 200
_GOALS: dict[ev.Goal, Word] = {
    "paused": "goal_paused",
    "blocked": "goal_blocked",
    "out_of_budget": "goal_out_of_budget",
}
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
    session.previous_event_at, session.last_event_at = at, now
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
    session.tool_names.clear()
    session.inputs.clear()
    sessions.track(member, session)
    sessions.hand_back(member, session, now)
    if session.live:
        member.new_episode()


def _open_turn(member: Member, session: Session, now: float, origin: ev.Origin | None, answers: bool) -> None:
    """`answers`: this opening can be a person's reply to an interrupt or a question."""
    if session is member.root:
        member.before_excuse_ends(now)
        member.holds.background_until, member.check = LONG_AGO, None
        setbacks.open_turn(member)
        if origin == "person":
            _take_persons_turn(member, session, now)
    if answers:
        session.interrupted, session.stopped_by = False, None
    if answers or (origin == "nudge" and session.only_offered):
        session.asked_at, session.only_offered = None, False
    if not session.turn_open:
        session.worked &= session is member.root and member.holds.awaits_resume and not answers
        session.told = session.breaker.has_new_call = False
        session.breaker.toolless_run = 0
    session.origin = origin if origin != "host" or not session.turn_open else session.origin
    session.ending, session.cut_short = None, False
    session.turn_open, session.turn_ended_at = not session.ended, None
    session.breaker.close()
    sessions.track(member, session)
    if session.live:
        member.new_episode()


def _take_persons_turn(member: Member, root: Session, now: float) -> None:
    member.holds.attended, member.overdue_from = True, now
    member.budgets.without_progress = 0
    member.budgets.sent_at.clear()
    loops.forget(member, root)
    if root.judged or root.host:  # It may have no agenda whose change would say that this is new work.
        member.renew_budget()
        member.blocked_at, member.blocked_raised, member.lease = None, False, None
        member.holds.rate_limit = member.holds.outage = None
        member.manual_retry = False


def _imply_turn(member: Member, session: Session, now: float) -> None:
    """Work proves that a turn is open, unless it is a straggler of the turn that has just ended."""
    if now - session.settled_at >= member.team.policy.late_event_window:
        _open_turn(member, session, now, None, answers=not session.announces_turns)


def _turn_started(member: Member, session: Session, event: ev.TurnStarted, now: float, _at: float) -> None:
    if not session.live and (session.parent or not (member.root and member.root.turn_open)):
        sessions.revive(member, session, now)
    session.announces_turns = True
    is_request = event.origin not in ("host", "nudge")
    _open_turn(member, session, now, event.origin, answers=is_request)
    if is_request and session is member.root:
        member.list_changed, member.ticked = False, 0
        session.stopped_by = "told_to_stop" if event.stops else None
        session.worked &= not event.stops


def _turn_settled(member: Member, session: Session, event: ev.TurnSettled, now: float, at: float) -> None:
    if not session.turn_open:
        _imply_turn(member, session, now)
    repeat = not session.turn_open
    if not repeat:
        close_turn(member, session, now, at)
    elif session.inputs:
        session.inputs.clear()
        sessions.track(member, session)
    if not repeat or event.ending:
        session.ending = event.ending
        if event.outcome != "interrupted":
            session.judged = bool(event.ending or event.cause)
    if not repeat and event.outcome == "completed":
        loops.count_turn(member, session, at)
    if event.outcome == "interrupted":
        session.interrupted = True
    if event.asked or (session.has_listener and event.ending in ("needs_person", "offers")):
        is_offer = not event.asked and event.ending == "offers"
        session.only_offered = is_offer and (session.asked_at is None or session.only_offered)
        session.asked_at = session.asked_at or now
    if session is member.root:
        _leave_holds(member, event, repeat, now)


def _leave_holds(member: Member, event: ev.TurnSettled, repeat: bool, now: float) -> None:
    if event.outcome == "interrupted" or (event.ending == "done" and not member.agenda.size):
        member.manual_retry = False
    if event.ending == "done":
        member.alarms.pop("same_failure", None)
    if event.background and event.ending != "offers":  # An offer waits for a person, not for a dev server.
        member.holds.background_until = now + member.team.policy.background_work
    setbacks.suffer(member, event, repeat, now)


def _step(member: Member, session: Session, event: ev.Step, now: float, at: float) -> None:
    if not session.turn_open:
        _imply_turn(member, session, now)
    session.breaker.count_step(event, at, member.team.policy)


def _tool_started(member: Member, session: Session, event: ev.ToolStarted, now: float, at: float) -> None:
    if not session.turn_open:
        _imply_turn(member, session, now)
    if session.turn_open and len(session.tools) < MAX_OPEN:
        session.tools.setdefault(event.call, at)
        session.tool_names[event.call] = event.tool
    if session is member.root and session.turn_open and member.holds.awaits_resume:  # The provider is back.
        member.holds.rate_limit = member.holds.outage = None


def _tool_finished(member: Member, session: Session, event: ev.ToolFinished, now: float, at: float) -> None:
    started, session.worked = session.tools.pop(event.call, session.previous_event_at), True
    session.tool_names.pop(event.call, None)
    session.breaker.count_call(event, at if started is None else started, at, member.team.policy)
    if event.failure or session.breaker.failures:
        loops.count_result(member, session, event, at)
    if event.kind == "change" and session.live and (mark := checksum(event.digest)) not in member.changes:
        member.changes = (member.changes + mark)[-REMEMBERED_CHANGES * len(mark) :]
        member.made_progress(now)
        member.renew_budget()


def _provider_waiting(
    member: Member, session: Session, event: ev.ProviderWaiting, now: float, _: float
) -> None:
    # A wait that is out of all proportion must not hide a hung turn.
    if event.retry_at is not None and event.retry_at - now <= member.team.policy.max_provider_wait:
        session.provider_retry_at = event.retry_at
    if event.cause and session is member.root and session.turn_open:
        session.provider_retry_at = setbacks.wait_in_turn(member, event, now)


def _mode_changed(member: Member, session: Session, event: ev.ModeChanged, now: float, _: float) -> None:
    member.before_excuse_ends(now)
    if event.planning is not None:
        session.planning = event.planning
    if event.goal and session.stopped_by in (None, *_GOALS.values()):
        session.stopped_by = _GOALS.get(event.goal)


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
    ev.ModeChanged: _mode_changed,
    ev.Compacted: lambda member, session, _, now, __: loops.count_compaction(member, session, now),
    ev.InputRequested: _input_requested,
    ev.InputResolved: _input_resolved,
}
