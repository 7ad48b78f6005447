"""Counts toward the loops that a person is told of. Those that halt a session are in `model.breaker`."""

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.breaker import FailureRun
from agentwatchd.core.model.decisions import Evidence
from agentwatchd.core.model.state import Alarm, Member, Session
from agentwatchd.core.model.times import FOREVER

MAX_FAILING = 50  # Tools and commands of one session.


def count_result(member: Member, session: Session, call: ev.ToolFinished, at: float) -> None:
    """Follows each tool's or command's run of one and the same failure."""
    runs, action = session.breaker.failures, call.action or call.tool
    if (run := runs.get(action)) and run.failure != call.failure:
        del runs[action]
        if run.count >= member.team.policy.same_failures:
            _clear(member, session, "same_failure")
    if call.failure is None or call.kind == "wait":
        return
    if action not in runs and len(runs) >= MAX_FAILING:
        del runs[next(iter(runs))]
    run = runs.setdefault(action, FailureRun(call.failure, at))
    step_at = session.breaker.steps[-1] if session.breaker.steps else None
    if step_at is not None and step_at == run.step_at:  # Parallel calls are one attempt.
        return
    run.count, run.step_at = run.count + 1, step_at
    if run.count == member.team.policy.same_failures:
        _raise(member, session, "same_failure", session.evidence(run.count, run.since, call.tool))


def count_turn(member: Member, session: Session, at: float) -> None:
    """Follows the turns that nobody asked for and that did nothing new."""
    idle, policy = session.breaker.idle_turns, member.team.policy
    if session.origin != "host" or session.breaker.has_new_call:
        idle.clear()
        _clear(member, session, "idle_turns")
        return
    idle.append(at)
    del idle[: -policy.idle_turns]
    if len(idle) == policy.idle_turns and at - idle[0] >= policy.idle_turns_window:  # Faster ones trip.
        _raise(member, session, "idle_turns", session.evidence(len(idle), idle[0]))


def count_compaction(member: Member, session: Session, now: float) -> None:
    policy = member.team.policy
    times = session.breaker.compactions
    _count_in_window(
        member, session, "compaction_loop", times, policy.compactions, policy.compaction_window, now
    )


def count_subagent(member: Member, now: float) -> None:
    if root := member.root:
        policy = member.team.policy
        _count_in_window(
            member, root, "subagent_storm", member.spawned, policy.subagents, policy.subagent_window, now
        )


def forget(member: Member, session: Session) -> None:
    """It has ended, or a person has seen to it."""
    session.breaker.failures.clear()
    for reason in list(member.alarms):
        _clear(member, session, reason)


def _count_in_window(
    member: Member, session: Session, reason: str, times: list[float], most: int, window: float, now: float
) -> None:
    times.append(now)
    del times[:-most]
    if len(times) == most and now - times[0] < window:
        if (alarm := member.alarms.get(reason)) and alarm.ends <= now:
            del member.alarms[reason]
        # It lasts a whole window, or a loop at just the limit's pace would be raised again and again.
        _raise(member, session, reason, session.evidence(most, times[0])).ends = now + window


def _raise(member: Member, session: Session, reason: str, evidence: Evidence) -> Alarm:
    return member.alarms.setdefault(reason, Alarm(session.id, member.last_event_at, FOREVER, evidence))


def _clear(member: Member, session: Session, reason: str) -> None:
    if (alarm := member.alarms.get(reason)) and alarm.session == session.id:
        del member.alarms[reason]
