"""Members and teams as the API, the commands and the dashboard show them."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import WithJsonSchema
from typing_extensions import TypedDict

from agentwatchd.core.model.decisions import AgendaEntry, StuckTask
from agentwatchd.core.model.policy import Mode
from agentwatchd.core.model.state import WHOLE_TEAM, Member, State, Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO, rfc3339
from agentwatchd.core.present.attention import incidents, pressing, tasks_of
from agentwatchd.core.present.boards import HoldUp, TaskView
from agentwatchd.core.present.places import Place, place_of
from agentwatchd.core.present.spending import JobView, SpendView, job_view, spend_view, total
from agentwatchd.core.present.status import (
    STATUS_NAMES,
    can_be_woken,
    is_finished,
    leftover_todos,
    open_breakers,
    state_of,
    status_of,
)
from agentwatchd.core.present.words import Tone
from agentwatchd.core.rules import escalation
from agentwatchd.core.rules.activation import MESSAGE_REASONS
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.core.rules.holds import HOLDS, Hold, holds_on
from agentwatchd.core.rules.jobs import CHECK, NEWS
from agentwatchd.core.rules.plans import Action, Plan, plan_for
from agentwatchd.core.rules.reasons import Reason

HoldName = Annotated[str, WithJsonSchema({"type": "string", "enum": list(HOLDS)})]
StatusName = Annotated[str, WithJsonSchema({"type": "string", "enum": list(STATUS_NAMES)})]
_ACTIONS: dict[Action, str] = {
    "nudge": "Nudge",
    "shadow_nudge": "Shadow nudge",
    "notice": "Notice",
    "escalate": "Alert",
    "news": "Alert",
    "check": "Check",
}


class NextAction(TypedDict):
    """What happens if no event comes first."""

    action: Literal[Action, "deliver"]
    reason: str
    label: str  # What to show before the time left.
    because: str
    at: str
    in_seconds: float


class HeldBy(TypedDict):
    """The first hold, or else the member's own report, whose name is `lease`."""

    name: str
    label: str
    until: str | None


class EscalationView(TypedDict):
    reason: str
    label: str
    since: str
    raised_at: str
    snags: list[StuckTask]
    dismissed: bool
    needs_person: bool  # False once dismissed, and for some reasons while the member is working again.


class PendingTool(TypedDict):
    """The call that has been open longest."""

    name: str
    since: str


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
    title: str | None
    pane: str | None
    pid: int | None
    spend: SpendView | None  # A root's includes its subagents'.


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
    status: str  # In plain words, which may change between releases.
    status_name: StatusName
    status_until: str | None
    tone: Tone
    place: Place
    pending_tool: PendingTool | None
    live: bool  # It has a session.
    wakeable: bool  # Its host takes a nudge once its turn has ended.
    kept_going: bool
    job: JobView | None
    spend: SpendView | None
    hold: HoldName | None
    hold_until: str | None
    held_by: HeldBy | None
    agenda_size: int
    leftover: int  # How many of those items are only left over from a finished request.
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


class TeamSummary(TypedDict):
    team: str
    mode: Mode
    solo: bool
    paused: bool
    finished: bool
    board_source: str | None
    task_count: int
    spend: SpendView | None
    escalations: list[EscalationView]
    members: list[MemberSummary]


class TeamView(TeamSummary):
    hold_ups: list[HoldUp]
    tasks: list[TaskView]


def moment(at: float) -> str | None:
    return rfc3339(at) if LONG_AGO < at < FOREVER else None


def shown_hold(name: str, team: Team) -> Hold:
    """The hold's row, in words that are true of the team's mode."""
    hold = HOLDS[name]
    if hold.follows_nudge and team.mode == "shadow":
        return replace(hold, label="Nudged in shadow", says="A nudge was recorded for it, and not sent")
    return hold


def _held_by(member: Member, hold: str | None, until: float, now: float) -> HeldBy | None:
    if hold and member.active:
        return HeldBy(name=hold, label=shown_hold(hold, member.team).label, until=moment(until))
    if member.lease and member.lease.until > now:
        return HeldBy(name="lease", label="Its own report", until=moment(member.lease.until))
    return None


def reason_of(plan: Plan) -> Reason:
    if plan.action == "check":
        return CHECK
    if plan.action == "news":
        return NEWS[plan.reason]
    return ESCALATIONS[plan.reason] if plan.action == "escalate" else MESSAGE_REASONS[plan.reason]


def next_action(member: Member, now: float) -> NextAction | None:
    if message := member.outstanding:
        because = MESSAGE_REASONS[message.reason].label
        return NextAction(
            action="deliver",
            reason=message.reason,
            label="Sending",
            because=because,
            at=rfc3339(now),
            in_seconds=0,
        )
    plan = plan_for(member, escalation.causes(member, now), now)
    if plan.at >= FOREVER:
        return None
    is_alert = plan.action in ("escalate", "news")
    what = "Shadow alert" if is_alert and member.team.mode == "shadow" else _ACTIONS[plan.action]
    label, because = f"{what} in", reason_of(plan).label
    if plan.action == "escalate" and ESCALATIONS[plan.reason].hung:
        label, because = f"{what} if silent for", ""
    elif plan.reason == "job_time_up":
        label, because = "Job ends in", ""
    return NextAction(
        action=plan.action,
        reason=plan.reason,
        label=label,
        because=because,
        at=rfc3339(plan.at),
        in_seconds=round(plan.at - now, 3),
    )


def pending_tool(member: Member) -> PendingTool | None:
    """Of the session that waits for a person, if one does; else of the root; else of a subagent."""
    for session in filter(None, (*member.asking.values(), member.root, *member.busy.values())):
        for call, since in session.tools.items():
            if name := session.tool_names.get(call):
                return PendingTool(name=name, since=rfc3339(since))
    return None


def member_summary(member: Member, now: float) -> MemberSummary:
    status, budgets = status_of(member, now), member.budgets
    hold, until = next(iter(holds_on(member, now).items()), (None, FOREVER))
    return MemberSummary(
        team=member.team.name,
        member=member.name,
        host=member.host,
        lead=member.lead,
        state=state_of(member, now),
        status=status.in_words(member, now),
        status_name=status.name,
        status_until=moment(status.until(member)),
        tone=status.tone,
        place=place_of(member),
        pending_tool=pending_tool(member),
        live=member.root is not None,
        wakeable=can_be_woken(member),
        kept_going=member.kept_going,
        job=job_view(member),
        spend=spend_view(member.spend),
        hold=hold,
        hold_until=moment(until),
        held_by=_held_by(member, hold, until, now),
        agenda_size=member.agenda.size,
        leftover=leftover_todos(member),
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
            for session in open_breakers(member, now)
        ],
        escalations=_escalations(member),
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
        holds=list(holds_on(member, now)),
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
                title=session.title,
                pane=session.pane,
                pid=session.process.pid if session.process else None,
                spend=spend_view(session.spend),
            )
            for session in member.sessions.values()
        ],
    )


def team_summary(team: Team, now: float) -> TeamSummary:
    """Its `members` are left for the caller to fill in, since there may be thousands."""
    return TeamSummary(
        team=team.name,
        mode=team.mode,
        solo=team.solo,
        paused=team.pauses.get(WHOLE_TEAM, LONG_AGO) > now,
        finished=is_finished(team, now),
        board_source=team.board.source,
        task_count=len(team.board.tasks),
        spend=spend_view(total(member.spend for member in team.members.values())),
        escalations=_escalations(team),
        members=[],
    )


def _escalations(subject: Member | Team) -> list[EscalationView]:
    return [
        EscalationView(
            reason=reason,
            label=ESCALATIONS[reason].label,
            since=rfc3339(incident.since),
            raised_at=rfc3339(incident.raised_at),
            snags=tasks_of(subject),
            dismissed=incident.dismissed,
            needs_person=reason in pressing(subject),
        )
        for reason, incident in incidents(subject).items()
    ]
