"""The loops that trip a session's circuit breaker. `model.breaker` keeps the counts that these judge."""

from collections.abc import Callable
from dataclasses import dataclass

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.rules.reasons import Reason, by_name


@dataclass(frozen=True, slots=True, kw_only=True)
class TripRule(Reason):
    """`says` completes "It was halted for"."""

    after: type[ev.RuntimeEvent]  # The only event that can complete it, so no other pays for the test.
    broken: Callable[[Member, Session], bool]


def _is_storm(member: Member, session: Session) -> bool:
    steps, policy = session.breaker.steps, member.team.policy
    return (
        len(steps) > policy.storm_steps
        and steps[-1] - steps[0] < policy.storm_window  # The cheap test.
        and max(steps) - min(steps) < policy.storm_window  # Steps can arrive out of order.
    )


TRIPS = by_name(
    TripRule(
        name="step_storm",
        after=ev.Step,
        broken=_is_storm,
        label="Step storm",
        says="taking steps faster than any real work does",
    ),
    TripRule(
        name="empty_steps",
        after=ev.Step,
        broken=lambda member, session: session.breaker.empty_run >= member.team.policy.empty_steps,
        label="Empty steps",
        says="taking steps without calling a model",
    ),
    TripRule(
        name="repetition",
        after=ev.ToolFinished,
        broken=lambda member, session: session.breaker.repeat_run >= member.team.policy.repeats,
        label="Repetition",
        says="repeating the same calls with the same results",
    ),
)
TRIPS_AFTER = {
    kind: tuple(rule for rule in TRIPS.values() if rule.after is kind)
    for kind in ev.RuntimeEvent.__subclasses__()
}
