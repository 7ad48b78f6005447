"""Judging a member's report on its own state."""

from agentwatchd.core.model.decisions import Accept, Refuse
from agentwatchd.core.model.events import Report
from agentwatchd.core.model.state import Lease, Member


def judge(member: Member | None, report: Report, now: float) -> Accept | Refuse:
    if member is None:
        return Refuse(at=now, team=report.team, member=report.member, reason="member_inactive")
    if reason := _refusal(member, report):
        return Refuse(at=now, team=member.team.name, member=member.name, reason=reason)
    until = now + _lease_length(member, report)
    return Accept(
        at=now, team=member.team.name, member=member.name, state=report.state, until=until, note=report.note
    )


def _refusal(member: Member, report: Report) -> str | None:
    agenda = member.agenda
    checks = (
        ("member_inactive", not member.active),
        ("identity_mismatch", report.failed_check == "identity_mismatch"),
        ("stale_fingerprint", report.fingerprint not in (None, agenda.fingerprint)),
        ("invalid_report_token", report.failed_check == "invalid_report_token"),
        ("foreign_task_id", any(task not in agenda for task in report.task_ids)),
        ("caught_up_rejected_actionable_items_exist", report.state == "caught_up" and agenda.size),
        ("still_working_rejected_agenda_empty", report.state == "still_working" and not agenda.size),
        (
            "blocked_without_evidence",
            report.state == "blocked" and not (agenda.size and (report.note or "").strip()),
        ),
    )
    return next((reason for reason, fails in checks if fails), None)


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
