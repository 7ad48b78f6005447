"""One look at a member or a team: the next decision, or else the time to look again."""

from dataclasses import replace

from agentwatchd.core.model.decisions import Check, Decision, Escalate, News, Notice, Nudge, Resolve
from agentwatchd.core.model.names import id_part
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.present.messages import notice_text, nudge_text
from agentwatchd.core.rules import escalation, stuck_boards
from agentwatchd.core.rules.escalation import BOARD_STUCK, ESCALATIONS, Cause
from agentwatchd.core.rules.plans import Plan, plan_for
from agentwatchd.core.rules.work import owes_agenda


def next_for_member(member: Member, now: float) -> Decision | float:
    causes = escalation.causes(member, now)
    plan = plan_for(member, causes, now)
    deadline = plan.at
    for reason in member.escalations:
        if reason not in causes or not escalation.has_ripened(causes[reason], now):
            return Resolve(at=now, team=member.team.name, member=member.name, reason=reason)
        deadline = min(deadline, causes[reason].ends)
    return carry_out(member, plan, now) if plan.at <= now else deadline


def carry_out(member: Member, plan: Plan, now: float, *, inline: bool = False) -> Decision:
    """The decision for a plan that is due."""
    if plan.action == "escalate":
        return _escalate(member, plan, now)
    if plan.action == "news":
        return _news(member, plan.reason, now)
    if plan.action == "check":
        check_id = f"check:{_path(member)}:{member.checks + 1}:{now:.0f}"
        return Check(at=now, team=member.team.name, member=member.name, id=check_id, session=member.root_id)
    return _notice(member, now) if plan.action == "notice" else _nudge(member, plan, now, inline)


def _escalate(member: Member, plan: Plan, now: float) -> Escalate:
    team, row = member.team, ESCALATIONS[plan.reason]
    shadow, cause = team.mode == "shadow", plan.cause or Cause(now)
    aborts = row.hung and team.policy.abort_hung and not shadow
    return Escalate(
        at=now,
        team=team.name,
        member=member.name,
        reason=plan.reason,
        since=cause.since,
        detail=row.detail(member),
        evidence=cause.evidence,
        abort=[cause.session.id] if aborts and cause.session else [],
        shadow=shadow,
    )


def _nudge(member: Member, plan: Plan, now: float, inline: bool) -> Nudge:
    team, fingerprint = member.team, member.agenda.fingerprint
    nudge_id = f"member-work-sync:{_path(member)}:{fingerprint}:{member.nudges + 1}"
    entries = member.agenda.entries(team.board.tasks, team.policy.nudge_items)
    if plan.reason != "manual_retry" and not owes_agenda(member):
        entries = []  # They are left over from a request that is finished.
    return Nudge(
        at=now,
        team=team.name,
        member=member.name,
        id=nudge_id,
        session=member.root_id,
        reason=plan.reason,
        fingerprint=fingerprint,
        text=nudge_text(member, nudge_id, plan.reason, entries),
        agenda=entries,
        shadow=plan.action == "shadow_nudge",
        trial=plan.trial,
        inline=inline,
        after_rate_limit=member.holds.rate_limit is not None and not member.manual_retry,
    )


def _news(member: Member, reason: str, now: float) -> News:
    team, state = member.team, member.check.state if member.check else "running"
    return News(
        at=now,
        team=team.name,
        member=member.name,
        reason=reason,
        since=member.job.since if member.job else member.last_event_at,
        spend=replace(member.metered),
        check=None if state in ("running", "told") else state,
        shadow=team.mode == "shadow",
    )


def _notice(lead: Member, now: float) -> Notice:
    notice_id = f"team-notice:{_path(lead)}:{lead.notices + 1}"
    return Notice(
        at=now,
        team=lead.team.name,
        member=lead.name,
        id=notice_id,
        session=lead.root_id,
        text=notice_text(lead, notice_id),
        about=lead.team.untold,
    )


def _path(member: Member) -> str:
    return f"{id_part(member.team.name)}:{id_part(member.name)}"


def next_for_team(team: Team, now: float) -> Decision | float:
    found = list(stuck_boards.stuck_tasks(team))
    if stuck_boards.is_mended(team, found):
        return Resolve(at=now, team=team.name, reason=BOARD_STUCK)
    if (due_at := stuck_boards.raise_at(team, found)) > now:
        return due_at
    ripe = stuck_boards.ripe(team, found, now)
    return Escalate(
        at=now,
        team=team.name,
        reason=BOARD_STUCK,
        since=min(since for since, _ in ripe),
        snags=[stuck for _, stuck in ripe[: stuck_boards.MOST_NAMED]],
        shadow=team.mode == "shadow",
    )
