"""One look at a member or a team: the next decision, or else the time to look again."""

from agentwatchd.core.model.decisions import Decision, Escalate, Notice, Nudge, Resolve
from agentwatchd.core.model.names import id_part
from agentwatchd.core.model.state import WHOLE_TEAM, Member, Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.present.messages import notice_text, nudge_text
from agentwatchd.core.rules import escalation, stuck_boards
from agentwatchd.core.rules.activation import TRIAL, Verdict, evaluate
from agentwatchd.core.rules.holds import spent_budget

MAX_SNAGS = 100  # Named in one escalation.


def next_for_member(member: Member, now: float) -> Decision | float:
    causes = list(escalation.causes(member, now))
    for reason in member.escalations:
        if not any(cause.reason == reason and escalation.has_ripened(cause, now) for cause in causes):
            return Resolve(at=now, team=member.team.name, member=member.name, reason=reason)
    deadline = FOREVER
    for cause in causes:
        if cause.reason in member.escalations:
            deadline = min(deadline, cause.ends)
        elif (due_at := escalation.raise_at(member, cause)) <= now:
            return _escalate(member, cause.reason, cause.since, now)
        else:
            deadline = min(deadline, due_at)
    if member.outstanding or member.busy:
        return deadline
    verdict = evaluate(member, now)
    if verdict.due_at <= now:
        return nudge_or_suppress(member, verdict, now)
    team = member.team
    if team.untold and member.key in team.leads and team.mode != "shadow":
        tell_at = max([member.idle_since + team.policy.settle, *verdict.holds.values()])
        if tell_at <= now:
            return _notice(member, now)
        deadline = min(deadline, tell_at)
    return min(deadline, verdict.due_at)


def _escalate(member: Member, reason: str, since: float, now: float) -> Escalate:
    team = member.team
    shadow = team.mode == "shadow"
    aborts = reason in ("turn_hung", "tool_hung") and team.policy.abort_hung and not shadow
    abort = list(member.busy) if aborts else []
    note = member.lease.note if member.lease and reason == "member_blocked" else None
    return Escalate(
        at=now,
        team=team.name,
        member=member.name,
        reason=reason,
        since=since,
        detail=note,
        abort=abort,
        shadow=shadow,
    )


def nudge_or_suppress(member: Member, verdict: Verdict, now: float, *, inline: bool = False) -> Decision:
    team, trial = member.team, verdict.reason == TRIAL
    if not trial and (budget := spent_budget(member, now)):
        return _escalate(member, budget, now, now)
    fingerprint = member.agenda.fingerprint
    nudge_id = f"member-work-sync:{_path(member)}:{fingerprint}:{member.nudges + 1}"
    entries = member.agenda.entries(team.board.tasks, team.policy.nudge_items)
    return Nudge(
        at=now,
        team=team.name,
        member=member.name,
        id=nudge_id,
        session=member.root_id,
        reason="targeted_recovery" if trial else verdict.reason,
        fingerprint=fingerprint,
        text=nudge_text(member, nudge_id, entries),
        agenda=entries,
        shadow=trial or team.mode == "shadow",
        trial=trial,
        inline=inline,
        after_rate_limit=member.holds.rate_limit is not None and not member.manual_retry,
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
    wait = team.policy.board_stuck_after
    found = list(stuck_boards.snags(team)) if team.online else []
    named = {snag["task"] for snag in team.stuck.snags} if team.stuck else set()
    if team.stuck and not any(snag["task"] in named for _, snag in found):
        return Resolve(at=now, team=team.name, reason="board_stuck")
    if len(named) >= MAX_SNAGS:
        return FOREVER
    due_at = max(
        min((since + wait for since, snag in found if snag["task"] not in named), default=FOREVER),
        team.pauses.get(WHOLE_TEAM, LONG_AGO),
        team.stuck.raised_at + wait if team.stuck else LONG_AGO,
    )
    if due_at > now:
        return due_at
    # Tasks that got stuck within moments of each other are one incident.
    margin = min(team.policy.idle_grace, wait / 4)
    ripe = [(since, snag) for since, snag in found if since + wait <= now + margin or snag["task"] in named]
    return Escalate(
        at=now,
        team=team.name,
        reason="board_stuck",
        since=min(since for since, _ in ripe),
        snags=[snag for _, snag in ripe[:MAX_SNAGS]],
        shadow=team.mode == "shadow",
    )
