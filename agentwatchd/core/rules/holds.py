"""Everything that keeps a nudge from going out, in the order in which it is shown."""

from typing import Literal

from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import FOREVER, LONG_AGO

Hold = Literal[
    "paused",
    "blind",
    "offline",
    "breaker_open",
    "waiting_on_human",
    "busy",
    "interrupted",
    "asked",
    "host_error",
    "rate_limited",
    "background_work",
    "headless",
    "attended",
    "opencode_quiet_window",
    "episode_spent",
    "cooldown",
    "suppressed",
]
BUDGETS = ("work_sync_suppressed_no_accepted_report", "no_progress", "daily_limit")


def holds_on(member: Member, now: float) -> dict[Hold, float]:
    """Each hold that applies, with its end: `FOREVER` if only an event can lift it."""
    root, left, policy = member.root, member.holds, member.team.policy
    holds: dict[Hold, float] = {}
    if (until := member.paused_until) > now:
        holds["paused"] = until
    if member.blind_since is not None:
        holds["blind"] = FOREVER
    if root is None:
        holds["offline"] = FOREVER
        return holds
    if root.breaker.reason:
        holds["breaker_open"] = FOREVER
    if member.asking:
        holds["waiting_on_human"] = FOREVER
    if member.busy or member.host_busy_until > now:
        holds["busy"] = FOREVER if member.busy else member.host_busy_until
    if root.interrupted:
        holds["interrupted"] = FOREVER
    if root.asked_at is not None and not policy.nudge_after_question:
        holds["asked"] = FOREVER
    if left.fatal_at is not None:
        holds["host_error"] = FOREVER
    if left.rate_limit and left.rate_limit.until > now:
        holds["rate_limited"] = left.rate_limit.until
    if left.background_until > now:
        holds["background_work"] = left.background_until
    if root.headless:
        holds["headless"] = FOREVER
    if left.attended and (until := member.idle_since + policy.attended) > now:
        holds["attended"] = until
    in_quiet_window = member.traits.has_quiet_window and member.agenda.in_progress and not member.manual_retry
    if in_quiet_window and (until := member.unsynced_since + policy.opencode_quiet_window) > now:
        holds["opencode_quiet_window"] = until
    if member.episode.spent:
        holds["episode_spent"] = FOREVER
    if not member.manual_retry and (until := member.cooldown_from + policy.cooldown) > now:
        holds["cooldown"] = until
    if member.escalations:
        for budget in BUDGETS:
            if budget in member.escalations and (until := spent_until(member, budget)) > now:
                holds["suppressed"] = until
                break
    return holds


def spent_until(member: Member, budget: str) -> float:
    """When the budget allows a nudge again."""
    budgets, policy = member.budgets, member.team.policy
    if budget == "daily_limit":
        full = len(budgets.sent_at) >= policy.daily_limit
        return budgets.sent_at[-policy.daily_limit] + policy.daily_window if full else LONG_AGO
    if budget == "no_progress":
        return FOREVER if budgets.without_progress >= policy.nudges_without_progress else LONG_AGO
    return FOREVER if budgets.on_fingerprint >= policy.nudges_per_fingerprint else LONG_AGO


def spent_budget(member: Member, now: float) -> str | None:
    return next((budget for budget in BUDGETS if spent_until(member, budget) > now), None)
