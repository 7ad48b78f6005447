"""How many nudges a member gets. A nudge that a budget forbids becomes an escalation of the budget's name."""

from collections.abc import Callable
from dataclasses import dataclass

from agentwatchd.core.model.policy import Policy
from agentwatchd.core.model.state import Budgets, Member
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.rules.reasons import Reason, by_name


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget(Reason):
    spent_until: Callable[[Budgets, Policy], float]  # When it allows a nudge again.


def _daily_limit_until(used: Budgets, policy: Policy) -> float:
    full = len(used.sent_at) >= policy.daily_limit
    return used.sent_at[-policy.daily_limit] + policy.daily_window if full else LONG_AGO


BUDGETS = by_name(
    Budget(
        name="work_sync_suppressed_no_accepted_report",
        spent_until=lambda used, policy: (
            FOREVER if used.on_fingerprint >= policy.nudges_per_fingerprint else LONG_AGO
        ),
        label="Nudges ignored",
        says="Repeated nudges about the same work brought no report, so they have stopped",
    ),
    Budget(
        name="no_progress",
        spent_until=lambda used, policy: (
            FOREVER if used.without_progress >= policy.nudges_without_progress else LONG_AGO
        ),
        label="No progress",
        says="Repeated nudges brought no progress, so they have stopped",
    ),
    Budget(
        name="daily_limit",
        spent_until=_daily_limit_until,
        label="Daily limit",
        says="It has had all of its nudges for a day",
    ),
)


def spent_budget(member: Member, at: float) -> str | None:
    """The first budget that forbids a nudge at that time."""
    used, policy = member.budgets, member.team.policy
    for budget in BUDGETS.values():
        if budget.spent_until(used, policy) > at:
            return budget.name
    return None
