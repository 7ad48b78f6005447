"""Members and teams as the API, the commands and the dashboard show them."""

from typing import Annotated, Literal

from pydantic import WithJsonSchema
from typing_extensions import TypedDict

from agentwatchd.core.model.agenda import finished, owner_of, reviewer_of, under_review
from agentwatchd.core.model.decisions import AgendaEntry, StuckTask
from agentwatchd.core.model.events import Task
from agentwatchd.core.model.policy import Mode
from agentwatchd.core.model.state import WHOLE_TEAM, Incident, Member, State, Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO, rfc3339
from agentwatchd.core.rules import escalation
from agentwatchd.core.rules.activation import evaluate
from agentwatchd.core.rules.holds import HOLDS
from agentwatchd.core.rules.plans import Action, plan_for

HoldName = Annotated[str, WithJsonSchema({"type": "string", "enum": list(HOLDS)})]


class NextAction(TypedDict):
    """What happens if no event comes first."""

    action: Literal[Action, "deliver"]
    reason: str
    at: str
    in_seconds: float


class EscalationView(TypedDict):
    reason: str
    since: str
    raised_at: str
    snags: list[StuckTask]


class BreakerView(TypedDict):
    session: str
    reason: str
    tripped_at: str
    until: str | None


class SessionView(TypedDict):
    id: str
    parent: str | None
    host: str | None
    root: bool
    live: bool
    turn_open: bool
    ended: str | None
    cwd: str | None
    transcript: str | None
    run: str | None


class NudgeCounts(TypedDict):
    total: int
    on_fingerprint: int
    without_progress: int
    today: int


class MemberSummary(TypedDict):
    team: str
    member: str
    host: str
    lead: bool
    state: State
    hold: HoldName | None
    hold_until: str | None
    agenda_size: int
    next: NextAction | None
    nudges: NudgeCounts
    breakers: list[BreakerView]
    escalations: list[EscalationView]


class MemberView(MemberSummary):
    mode: Mode
    fingerprint: str
    agenda: list[AgendaEntry]
    diagnostics: list[str]
    holds: list[HoldName]
    lease_until: str | None
    note: str | None
    last_event_at: str | None
    sessions: list[SessionView]


class HeldUpBy(TypedDict):
    task: str
    member: str | None


class TaskView(TypedDict):
    id: str
    subject: str
    status: str
    owner: str | None
    blocked_by: list[str]
    needs_clarification: str | None
    review: dict[str, str | None] | None
    note: str | None
    finished: bool
    held_up_by: HeldUpBy | None


class TeamSummary(TypedDict):
    team: str
    mode: Mode
    solo: bool
    paused: bool
    board_source: str | None
    task_count: int
    escalations: list[EscalationView]
    members: list[MemberSummary]


class TeamView(TeamSummary):
    tasks: list[TaskView]


def moment(at: float) -> str | None:
    return rfc3339(at) if LONG_AGO < at < FOREVER else None


def next_action(member: Member, now: float) -> NextAction | None:
    if member.outstanding:
        return NextAction(action="deliver", reason=member.outstanding.reason, at=rfc3339(now), in_seconds=0)
    plan = plan_for(member, escalation.causes(member, now), now)
    if plan.at >= FOREVER:
        return None
    return NextAction(
        action=plan.action, reason=plan.reason, at=rfc3339(plan.at), in_seconds=round(plan.at - now, 3)
    )


def member_summary(member: Member, now: float) -> MemberSummary:
    verdict, budgets = evaluate(member, now), member.budgets
    hold = verdict.hold
    return MemberSummary(
        team=member.team.name,
        member=member.name,
        host=member.host,
        lead=member.lead,
        state=member.state(now),
        hold=hold,
        hold_until=moment(verdict.holds[hold]) if hold else None,
        agenda_size=member.agenda.size,
        next=next_action(member, now),
        nudges=NudgeCounts(
            total=member.nudges,
            on_fingerprint=budgets.on_fingerprint,
            without_progress=budgets.without_progress,
            today=sum(now - at < member.team.policy.daily_window for at in budgets.sent_at),
        ),
        breakers=[
            BreakerView(
                session=session.id,
                reason=session.breaker.reason or "",
                tripped_at=rfc3339(session.breaker.tripped_at),
                until=moment(session.breaker.open_until),
            )
            for session in member.tripped.values()
            if session is member.root or session.breaker.open_until > now
        ],
        escalations=[_escalation(reason, incident) for reason, incident in member.escalations.items()],
    )


def member_view(member: Member, now: float) -> MemberView:
    lease = member.lease if member.lease and member.lease.until > now else None
    stall = ["runtime_stall:same_agenda_still_needs_sync", f"runtime_stall:trigger={member.stall}"]
    return MemberView(
        **member_summary(member, now),
        mode=member.team.mode,
        fingerprint=member.agenda.fingerprint,
        agenda=member.agenda.entries(member.team.board.tasks),
        diagnostics=[*(stall if member.stall else ()), *member.escalations],
        holds=list(evaluate(member, now).holds),
        lease_until=rfc3339(lease.until) if lease else None,
        note=member.lease.note if member.lease else None,
        last_event_at=moment(member.last_event_at),
        sessions=[
            SessionView(
                id=session.id,
                parent=session.parent,
                host=session.host,
                root=session is member.root,
                live=session.live,
                turn_open=session.turn_open,
                ended=session.ended,
                cwd=session.cwd,
                transcript=session.transcript,
                run=session.run,
            )
            for session in member.sessions.values()
        ],
    )


def team_summary(team: Team, now: float) -> TeamSummary:
    return TeamSummary(
        team=team.name,
        mode=team.mode,
        solo=team.solo,
        paused=team.pauses.get(WHOLE_TEAM, LONG_AGO) > now,
        board_source=team.board.source,
        task_count=len(team.board.tasks),
        escalations=[_escalation("board_stuck", team.stuck)] if team.stuck else [],
        members=[member_summary(member, now) for member in team.members.values()],
    )


def team_view(team: Team, now: float) -> TeamView:
    return TeamView(**team_summary(team, now), tasks=task_views(team))


def task_views(team: Team) -> list[TaskView]:
    ends = team.board.chain_ends()
    return [task_view(team, task, ends) for task in team.board.tasks.values()]


def task_view(team: Team, task: Task, ends: dict[str, str]) -> TaskView:
    return TaskView(
        id=task.id,
        subject=task.subject,
        status=task.status,
        owner=task.owner,
        blocked_by=list(task.blocked_by),
        needs_clarification=task.needs_clarification,
        review=task.review.model_dump() if task.review else None,
        note=task.note,
        finished=finished(task),
        held_up_by=_holder(team, team.board.tasks[ends[task.id]]) if task.id in ends else None,
    )


def _holder(team: Team, task: Task) -> HeldUpBy:
    if task.needs_clarification == "lead" and team.leads:
        key = next(iter(team.leads))
    else:
        key = reviewer_of(task) if under_review(task) else owner_of(task)
    return HeldUpBy(task=task.id, member=team.members[key].name if key in team.members else key or None)


def _escalation(reason: str, incident: Incident) -> EscalationView:
    return EscalationView(
        reason=reason,
        since=rfc3339(incident.since),
        raised_at=rfc3339(incident.raised_at),
        snags=incident.snags,
    )
