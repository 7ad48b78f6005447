"""The loops that trip a session's circuit breaker. `model.breaker` keeps the counts that these judge."""

from collections.abc import Callable
from dataclasses import dataclass

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Evidence
from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.rules.jobs import share_of_cap
from agentwatchd.core.rules.reasons import Reason, by_name


@dataclass(frozen=True, slots=True, kw_only=True)
class TripRule(Reason):
    """`says` completes "It was halted for"."""

    after: type[ev.MemberEvent]  # The only event that can complete it, so no other pays for the test.
    broken: Callable[[Member, Session], bool]
    evidence: Callable[[Session], Evidence | None]


def _is_storm(member: Member, session: Session) -> bool:
    steps, policy = session.breaker.steps, member.team.policy
    return (
        len(steps) > policy.storm_steps
        and steps[-1] - steps[0] < policy.storm_window  # The cheap test.
        and max(steps) - min(steps) < policy.storm_window  # Steps can arrive out of order.
    )


def _is_spinning(member: Member, session: Session) -> bool:
    turns, policy = session.breaker.idle_turns, member.team.policy
    return len(turns) >= policy.idle_turns and turns[-1] - turns[0] < policy.idle_turns_window


def repeats_of(session: Session) -> Evidence:
    breaker = session.breaker
    return session.evidence(breaker.repeat_run, breaker.repeats_since, breaker.repeated_tool)


def is_worth_a_warning(member: Member, session: Session) -> bool:
    breaker, policy = session.breaker, member.team.policy
    is_close = breaker.repeat_run >= policy.warn_share * policy.repeats
    return is_close and not breaker.warned and member.team.mode != "shadow"


TRIPS = by_name(
    TripRule(
        name="step_storm",
        after=ev.Step,
        broken=_is_storm,
        evidence=lambda session: session.evidence(len(session.breaker.steps), min(session.breaker.steps)),
        label="Step storm",
        says="taking steps faster than any real work does",
    ),
    TripRule(
        name="empty_steps",
        after=ev.Step,
        broken=lambda member, session: session.breaker.empty_run >= member.team.policy.empty_steps,
        evidence=lambda session: session.evidence(
            session.breaker.empty_run, session.breaker.steps[-session.breaker.empty_run :][0]
        ),
        label="Empty steps",
        says="taking steps without calling a model",
    ),
    TripRule(
        name="repetition",
        after=ev.ToolFinished,
        broken=lambda member, session: session.breaker.repeat_run >= member.team.policy.repeats,
        evidence=repeats_of,
        label="Repetition",
        says="repeating the same calls with the same results",
    ),
    TripRule(
        name="idle_turns",
        after=ev.TurnSettled,
        broken=_is_spinning,
        evidence=lambda session: session.evidence(
            len(session.breaker.idle_turns), session.breaker.idle_turns[0]
        ),
        label="Idle turns",
        says="taking turn after turn that nobody asked for and that did nothing new",
    ),
    TripRule(
        name="compaction_loop",
        after=ev.Step,
        broken=lambda member, session: session.breaker.toolless_run >= member.team.policy.toolless_steps,
        evidence=lambda session: session.evidence(
            session.breaker.toolless_run, session.breaker.toolless_since
        ),
        label="Compaction loop",
        says="taking step after step that called no tool, as when it compacts over and over",
    ),
    TripRule(
        name="spend",
        after=ev.Usage,
        broken=lambda member, _: share_of_cap(member) >= 1,
        evidence=lambda _: None,
        label="Cap reached",
        says="reaching its cap on spend",
    ),
)
TRIPS_AFTER = {
    kind: tuple(rule for rule in TRIPS.values() if rule.after is kind)
    for kind in ev.RuntimeEvent.__subclasses__()
}
