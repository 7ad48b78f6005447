"""Judging a member's report on its own state."""

from collections.abc import Callable
from dataclasses import dataclass

from agentwatchd.core.model.decisions import Accept, Refuse
from agentwatchd.core.model.events import Report
from agentwatchd.core.model.state import Lease, Member
from agentwatchd.core.rules.reasons import Reason, by_name


@dataclass(frozen=True, slots=True, kw_only=True)
class Refusal(Reason):
    applies: Callable[[Member, Report], bool]
    advice: str  # For the agent. The MCP server fills in `{ask_again}` and `{you_are}`.


REFUSALS = by_name(
    Refusal(
        name="member_inactive",
        applies=lambda member, _: not member.active,
        label="Not a member",
        says="It is not on the team",
        advice="You are no longer on this team, so there is nothing to report.",
    ),
    Refusal(
        name="identity_mismatch",
        applies=lambda _, report: report.failed_check == "identity_mismatch",
        label="Wrong session",
        says="It came from another member's session",
        advice="Refused: {you_are}",
    ),
    Refusal(
        name="stale_fingerprint",
        applies=lambda member, report: report.fingerprint not in (None, member.agenda.fingerprint),
        label="Old agenda",
        says="The agenda had changed since it was read",
        advice="Your agenda has changed. {ask_again}",
    ),
    Refusal(
        name="invalid_report_token",
        applies=lambda _, report: report.failed_check == "invalid_report_token",
        label="Wrong token",
        says="Its token was wrong or had expired",
        advice="The token has expired or is not yours. {ask_again}",
    ),
    Refusal(
        name="foreign_task_id",
        applies=lambda member, report: any(task not in member.agenda for task in report.task_ids),
        label="Not its task",
        says="It named a task that is not on the agenda",
        advice="taskIds names a task that is not on your agenda. Name your own, or none.",
    ),
    Refusal(
        name="caught_up_rejected_actionable_items_exist",
        applies=lambda member, report: report.state == "caught_up" and member.agenda.size > 0,
        label="Not done",
        says="It claimed to be done while work was open",
        advice="Your agenda is not empty. "
        "Finish the items and mark them done, or report still_working or blocked.",
    ),
    Refusal(
        name="still_working_rejected_agenda_empty",
        applies=lambda member, report: report.state == "still_working" and not member.agenda.size,
        label="Nothing open",
        says="It claimed to be working while nothing was open",
        advice="Your agenda is empty. Report caught_up.",
    ),
    Refusal(
        name="blocked_without_evidence",
        applies=lambda member, report: (
            report.state == "blocked" and not (member.agenda.size and (report.note or "").strip())
        ),
        label="No evidence",
        says="It claimed to be blocked without a note, or with nothing open",
        advice="To report blocked you need an open item, and a note that says on what.",
    ),
)


def judge(member: Member | None, report: Report, now: float) -> Accept | Refuse:
    if member is None:
        return Refuse(at=now, team=report.team, member=report.member, reason="member_inactive")
    for reason, refusal in REFUSALS.items():
        if refusal.applies(member, report):
            return Refuse(at=now, team=member.team.name, member=member.name, reason=reason)
    until = now + _lease_length(member, report)
    return Accept(
        at=now, team=member.team.name, member=member.name, state=report.state, until=until, note=report.note
    )


def _lease_length(member: Member, report: Report) -> float:
    policy = member.team.policy
    if report.state == "caught_up":
        return 0
    if report.state == "blocked":
        usual, longest = policy.blocked_lease, policy.max_lease
    elif member.agenda.only_pickups:
        usual, longest = policy.pickup_lease, policy.max_pickup_lease
    else:
        usual, longest = policy.working_lease, policy.max_lease
    return usual if report.lease is None else min(max(report.lease, policy.min_lease), longest)


def accept(member: Member, report: Accept) -> None:
    member.stall, member.manual_retry = None, False
    member.budgets.on_fingerprint = 0
    member.new_episode()
    if report.state != "caught_up":
        member.lease = Lease(report.state, report.until, report.note)
    if report.state != "blocked":
        member.blocked_at = None
    elif not member.blocked_raised:
        member.blocked_at = report.at
