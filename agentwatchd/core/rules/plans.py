"""What happens next to a member if no event comes first. `deciding` does it, and `present` shows it."""

from dataclasses import dataclass
from typing import Literal

from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.rules import escalation, jobs, work
from agentwatchd.core.rules.activation import TEAM_NOTICE, Verdict, evaluate, notice_at
from agentwatchd.core.rules.budgets import spent_budget
from agentwatchd.core.rules.escalation import Cause

Action = Literal["nudge", "shadow_nudge", "notice", "escalate", "check", "news"]


@dataclass(slots=True)
class Plan:
    at: float
    action: Action
    reason: str
    cause: Cause | None = None  # Of an escalation.
    trial: bool = False


NOTHING = Plan(FOREVER, "escalate", "")


def plan_for(member: Member, causes: dict[str, Cause], now: float) -> Plan:
    """The earliest step. Of those that are due together: an escalation, news, a check, a nudge, a notice."""
    plan = NOTHING
    for reason, cause in causes.items():
        incident = member.escalations.get(reason)
        if incident is None or (incident.shadow and member.team.mode != "shadow"):
            at = max(escalation.raise_at(member, reason, cause), now)
            if at < plan.at and at < cause.ends:
                plan = Plan(at, "escalate", reason, cause)
    has_job = jobs.may_have_news(member)
    for row in jobs.NEWS.values() if has_job else ():
        if (at := max(row.at(member, now), now)) < plan.at:
            plan = Plan(at, "news", row.name)
    if member.outstanding or member.busy:
        return plan
    may_check = has_job and member.team.mode != "shadow" and work.awaits_check(member)
    if may_check and (at := max(jobs.at_rest_from(member, now), now)) < plan.at:
        plan = Plan(at, "check", "check")
    has_work = member.manual_retry or work.has_work_left(member)
    if has_work and (nudge := nudge_plan(member, evaluate(member, now))).at < plan.at:
        plan = nudge
    team = member.team
    if team.untold and member.key in team.leads and (at := max(notice_at(member, now), now)) < plan.at:
        plan = Plan(at, "notice", TEAM_NOTICE.name)
    return plan


def nudge_plan(member: Member, verdict: Verdict) -> Plan:
    """The nudge that the verdict calls for, or the escalation of the budget that forbids it."""
    if (reason := verdict.reason) is None:
        return NOTHING
    at = verdict.due_at
    if reason.trial:
        return Plan(at, "shadow_nudge", reason.name, trial=True)
    if budget := spent_budget(member, at):
        return Plan(at, "escalate", budget)
    return Plan(at, "shadow_nudge" if member.team.mode == "shadow" else "nudge", reason.name)
