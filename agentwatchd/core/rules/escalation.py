"""What a person must be told, from when, and until when."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from typing import Literal

from agentwatchd.core.model.decisions import Evidence
from agentwatchd.core.model.names import printable, quoted
from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.rules import work
from agentwatchd.core.rules.budgets import BUDGETS, Budget
from agentwatchd.core.rules.reasons import Reason, Verb, by_name

BREAKER_OPEN = "breaker_open"  # Opened by a trip, which is its own alert.
BOARD_STUCK = "board_stuck"  # Of a whole team.


@dataclass(slots=True)
class Cause:
    since: float
    wait: float | None = None  # How long it must last before it is raised; None for at once.
    ends: float = FOREVER
    session: Session | None = None  # Where one of several is at fault.
    evidence: Evidence | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Escalation(Reason):
    cause: Callable[[Member, float], Cause | None]  # Given the time. It is resolved once this gives None.
    # Whose cause is asked for, which spares most looks most rows. Only a trip outlasts leaving the team.
    of: Literal["active", "escalated", "busy", "tripped", "alarmed", "team"] = "active"
    remedy: str
    command: Verb
    # For one that rests on hearing nothing: the time before which the silence was not observed.
    observed_since: Callable[[Member], float] | None = None
    while_blind: bool = False  # Its wait also runs while the host's feed is lost.
    hung: bool = False  # Every healthy turn has it ahead, and `abort_hung` halts the turn for it.
    detail: Callable[[Member], str | None] = lambda _member: None
    words: Callable[[str], str] = lambda note: quoted(note, 500)  # For that detail.


def _spent(budget: Budget, member: Member, now: float) -> Cause | None:
    """A budget is raised in place of a nudge, so this only keeps it open."""
    incident = member.escalations.get(budget.name)
    if _was_closed(member) and not member.agenda.has_tasks:
        return None
    if incident and (ends := budget.spent_until(member.budgets, member.team.policy)) > now:
        return Cause(incident.since, ends=ends)
    return None


def _was_closed(member: Member) -> bool:
    """Closing a session is how a person deals with its troubles. Nobody has seen a script's."""
    last = member.last_root
    return last is not None and last.ended == "closed" and last.host is not None and not last.headless


def _crashed(member: Member, _now: float) -> Cause | None:
    """A custom host's member that has an agenda is left to `member_offline`, since it may be restarted."""
    last = member.last_root
    if (
        last
        and last.ended == "lost"
        and last.cut_short
        and (last.host or last.judged or not member.agenda.size)
    ):
        return Cause(last.ended_at)
    return None


def resume_command(member: Member) -> str | None:
    """What a person types to take its last session up again."""
    last, template = member.last_root, member.traits.resume_command
    if last is None or last.teammate or not template:
        return None
    command = template.format(id=shlex.quote(last.id))
    return f"cd {shlex.quote(last.cwd)} && {command}" if last.cwd else command


def _undeliverable(member: Member, _now: float) -> Cause | None:
    """An operator's next try does not end it before that try has got through."""
    if (at := member.episode.undeliverable_at) is not None:
        return Cause(at)
    incident = member.escalations.get("undeliverable")
    return (
        Cause(incident.since)
        if incident and member.manual_retry and member.root and not member.busy
        else None
    )


def _provider_down(member: Member, _now: float) -> Cause | None:
    outage = member.holds.outage
    if outage and outage.turns > 1 and member.last_root and not _was_closed(member):
        return Cause(outage.since, member.team.policy.provider_down_after)
    return None


def _alarm(name: str, label: str, says: str, remedy: str) -> Escalation:
    def cause(member: Member, now: float) -> Cause | None:
        alarm = member.alarms.get(name)
        return (
            Cause(alarm.since, ends=alarm.ends, evidence=alarm.evidence)
            if alarm and alarm.ends > now
            else None
        )

    return Escalation(
        name=name, cause=cause, of="alarmed", label=label, says=says, remedy=remedy, command="explain"
    )


def _offline(member: Member, now: float) -> Cause | None:
    is_missed = member.root is None and not _crashed(member, now)
    incident = member.escalations.get("member_offline")  # Only a session, or having no work, ends it.
    is_missed = is_missed and bool(member.lost or member.team.online or incident)
    if is_missed and work.owes_agenda(member):
        since = incident.since if incident else max(member.offline_since, member.unsynced_since)
        return Cause(since, member.team.policy.offline_after)
    return None


def _left_to_a_person_at(member: Member, root: Session) -> float | None:
    """Since when its work stands until a person acts, unless that person knows."""
    if root.stopped_by == "reported_blocked" or (root.judged and member.blocked_at is not None):
        return None
    incident = member.escalations.get("waiting_on_human")
    has_job = member.job is not None or (root.told and incident is not None)  # Its end answers nothing.
    asked_at = member.asked_at
    if root.ending == "needs_person" and not root.has_listener:  # Nobody would ever read it.
        asked_at = root.settled_at
    if asked_at is not None and root.stopped_by != "reopened":
        return asked_at if has_job or member.pushed or work.owes_agenda(member) else None
    is_held = (has_job and (root.interrupted or root.stopped_by or root.planning)) or (
        member.pushed and root.stopped_by in ("goal_blocked", "goal_out_of_budget")
    )
    if not is_held or member.busy or member.holds.fatal_at is not None or root.breaker.reason:
        return None
    if root.stopped_by == "told_to_stop":  # Neither a check nor a resume waits for it.
        is_checked = member.check is not None and member.check.state not in ("failed", "told")
        if is_checked or work.was_cut_off_at_work(member):
            return None
    return (
        incident.since if incident else max(root.last_event_at, member.job.since if member.job else LONG_AGO)
    )


def _fatal(member: Member, _now: float) -> Cause | None:
    """A turn that a schedule or a hook opens shows nothing mended before the model has answered."""
    if _was_closed(member):
        return None
    if (at := member.holds.fatal_at) is not None:
        return Cause(at)
    root, incident = member.root, member.escalations.get("host_error")
    if incident and root and root.judged and root.turn_open and root.origin == "host":
        return None if root.worked or root.tools else Cause(incident.since)
    return None


def _waiting(member: Member, _now: float) -> Cause | None:
    """An open request or a turn that left the next move to a person, whichever has to be told first."""
    policy, request = member.team.policy, None
    if member.asking:
        request = Cause(member.asking_since, policy.input_wait_after)
    if member.root is None or (asked_at := _left_to_a_person_at(member, member.root)) is None:
        return request
    wait = max(policy.asked_after, member.lease.until - asked_at if member.lease else 0)
    return request if request and has_ripened(request, asked_at + wait) else Cause(asked_at, wait)


def _hung(member: Member, _now: float, *, in_a_tool: bool) -> Cause | None:
    """The session that has been silent longest. One with a busy child is only waiting for it."""
    if member.asking:
        return None
    busy, silent, since = member.busy, None, FOREVER
    parents = {session.parent for session in busy.values()} if len(busy) > 1 else ()
    for session in busy.values():
        heard_at = max(session.last_event_at, LONG_AGO if in_a_tool else session.provider_retry_at)
        if bool(session.tools) == in_a_tool and session.id not in parents and heard_at < since:
            silent, since = session, heard_at
    if silent is None:
        return None
    wait = member.team.policy.tool_hung_after if in_a_tool else member.team.policy.turn_hung_after
    return Cause(since, wait, session=silent, evidence=silent.evidence(0, since) if silent.parent else None)


def _long_rate_limit(member: Member, now: float) -> Cause | None:
    if (limit := member.holds.rate_limit) and member.root:
        wait = member.team.policy.rate_limited_after
        if limit.until > max(now, limit.since + wait) or "rate_limited" in member.escalations:
            return Cause(limit.since, wait)
    return None


def _halted(member: Member, now: float, *, in_vain: bool = False) -> Cause | None:
    """The root's trip lasts until it works again, and another session's for its cool-down."""
    for session in member.tripped.values():
        breaker = session.breaker
        ends = FOREVER if session is member.root else breaker.open_until
        if ends > now and (breaker.halt_failed or not in_vain):
            return Cause(breaker.tripped_at, ends=ends)
    return None


def _overdue(member: Member, _now: float) -> Cause | None:
    others_open = member.escalations and "overdue" not in member.escalations
    if member.agenda.size and not others_open and not member.excused and work.owes_agenda(member):
        return Cause(max(member.overdue_from, member.paused_until), member.team.policy.overdue_after)
    return None


_FATAL_CAUSES = {
    "login": "its login or key is not accepted",
    "billing": "its credit is used up, or a spend cap is reached",
    "context": "its context is full",
    "refusal": "its provider refused the request",
    "model": "its model is not available",
    "bad_request": "its provider rejects the conversation as it stands",
}
_TRY_AGAIN = "Look at its session; to try again, ask for a nudge"
ESCALATIONS = by_name(
    *(
        Escalation(
            name=name,
            cause=partial(_spent, budget),
            of="escalated",
            label=budget.label,
            says=budget.says,
            remedy=_TRY_AGAIN,
            command="nudge",
        )
        for name, budget in BUDGETS.items()
    ),
    Escalation(
        name="nudge_unanswered",
        cause=lambda member, _: (
            None
            if (at := member.episode.delivered_at) is None
            else Cause(at, member.team.policy.unanswered_after)
        ),
        label="Nudge unanswered",
        says="A nudge did not wake it",
        remedy=_TRY_AGAIN,
        command="nudge",
        observed_since=attrgetter("watched_since"),
    ),
    Escalation(
        name="undeliverable",
        cause=_undeliverable,
        label="Nudge not delivered",
        says="A nudge could not be delivered",
        remedy="Type in its session. If its host is not connected, connect it or set a webhook",
        command="explain",
        detail=lambda member: "unwakeable" if member.root and member.root.wakeable is False else None,
        words=lambda _: "it has work left, and its host cannot wake an idle session",
    ),
    Escalation(
        name="member_blocked",
        cause=lambda member, _: (
            None
            if (at := member.blocked_at) is None or (_was_closed(member) and not member.agenda.has_tasks)
            else Cause(at)
        ),
        label="Blocked",
        says="It reports that it is blocked",
        remedy="Clear the obstacle, then ask for a nudge",
        command="nudge",
        detail=lambda member: member.lease.note if member.lease else None,
    ),
    Escalation(
        name="feed_lost",
        cause=lambda member, _: (
            None if (at := member.blind_since) is None else Cause(at, member.team.policy.feed_lost_after)
        ),
        label="Feed lost",
        says="Its host's feed is lost",
        remedy="Check that the host is running",
        command="doctor",
        observed_since=attrgetter("watched_since"),
        while_blind=True,
    ),
    Escalation(
        name="host_error",
        cause=_fatal,
        label="Fatal error",
        says="Its turn ended in an error that waiting cannot mend",
        remedy="Mend the cause, then ask for a nudge",
        command="nudge",
        detail=lambda member: member.holds.fatal_cause,
        words=lambda cause: _FATAL_CAUSES.get(cause) or quoted(cause),
    ),
    Escalation(
        name="provider_down",
        cause=_provider_down,
        label="Provider down",
        says="Its provider has been failing for a long time",
        remedy="It is resumed now and then, until a turn goes through; to try now, ask for a nudge",
        command="nudge",
    ),
    Escalation(
        name="session_lost",
        cause=_crashed,
        label="Crashed",
        says="Its session was lost before its work was finished",
        remedy="Resume it",
        command="explain",
        detail=resume_command,
        words=lambda command: f"resume it with `{printable(command)}`",
    ),
    Escalation(
        name="degenerate_reply",
        cause=lambda member, _: (
            Cause(root.settled_at) if (root := member.root) and root.ending == "degenerate" else None
        ),
        label="Garbled reply",
        says="Its last reply repeated itself over and over",
        remedy="Look at its session, and rewind or compact it",
        command="explain",
    ),
    Escalation(
        name="check_error",
        cause=lambda member, _: (
            Cause(check.at) if (check := member.check) and check.state == "unstartable" else None
        ),
        label="Check cannot run",
        says="The command that checks its work could not be started",
        remedy="Mend the command, and give it again with keep-going",
        command="explain",
        detail=lambda member: member.check_command,
    ),
    _alarm(
        "same_failure", "Same failure", "Its calls keep failing in the same way", "Look at what is in its way"
    ),
    _alarm(
        "idle_turns",
        "Idle turns",
        "It keeps taking turns that nobody asked for and that do nothing new",
        "Look for a schedule or a stop hook that keeps waking it",
    ),
    _alarm(
        "compaction_loop",
        "Compaction loop",
        "It is compacting its context over and over",
        "Give it a smaller piece of work",
    ),
    _alarm("subagent_storm", "Subagent storm", "It keeps starting subagents", "Look at what they are for"),
    Escalation(
        name="member_offline",
        cause=_offline,
        label="No session",
        says="It has work and no session",
        remedy="Start its session, or reassign the work",
        command="explain",
    ),
    Escalation(
        name="waiting_on_human",
        cause=_waiting,
        label="Waiting for a person",
        says="It is waiting for a person",
        remedy="Answer it in its session",
        command="explain",
    ),
    Escalation(
        name="tool_hung",
        cause=partial(_hung, in_a_tool=True),
        of="busy",
        label="Silent tool call",
        says="A tool call has gone silent",
        remedy="Look at its session, and stop the call there",
        command="explain",
        observed_since=attrgetter("idle_floor"),
        hung=True,
    ),
    Escalation(
        name="turn_hung",
        cause=partial(_hung, in_a_tool=False),
        of="busy",
        label="Silent turn",
        says="Its turn has gone silent",
        remedy="Look at its session, and stop the turn there",
        command="explain",
        observed_since=attrgetter("idle_floor"),
        hung=True,
    ),
    Escalation(
        name="rate_limited",
        cause=_long_rate_limit,
        label="Rate-limited",
        says="It has been rate-limited for a long time",
        remedy="Wait, or raise the limit and ask for a nudge",
        command="nudge",
    ),
    Escalation(
        name=BREAKER_OPEN,
        cause=_halted,
        of="tripped",
        label="Halted",
        says="It was halted",
        remedy="Remove the cause of the loop, then reset the breaker",
        command="reset",
    ),
    Escalation(
        name="halt_failed",
        cause=partial(_halted, in_vain=True),
        of="tripped",
        label="Halt failed",
        says="It is still taking steps after being halted",
        remedy="Stop its process by hand",
        command="explain",
    ),
    Escalation(
        name="overdue",
        cause=_overdue,
        label="Overdue",
        says="It has had open work for hours without progress",
        remedy="Look at what it is doing",
        command="explain",
    ),
    Escalation(
        name=BOARD_STUCK,
        cause=lambda _member, _now: None,  # `stuck_boards` finds it.
        of="team",
        label="Board stuck",
        says="Some tasks are on nobody's agenda",
        remedy="Assign or mend them",
        command="task list",
    ),
)


@cache
def _rows_for(active: bool, escalated: bool, busy: bool, tripped: bool, alarmed: bool) -> list[Escalation]:
    asked = {"active": active, "escalated": active and escalated, "busy": active and busy, "tripped": tripped}
    asked["alarmed"] = active and alarmed
    return [row for row in ESCALATIONS.values() if asked.get(row.of)]


def causes(member: Member, now: float) -> dict[str, Cause]:
    """The cause of each escalation that is open or coming."""
    found = {}
    for row in _rows_for(
        member.left_at is None,
        bool(member.escalations),
        bool(member.busy),
        bool(member.tripped),
        bool(member.alarms),
    ):
        if cause := row.cause(member, now):
            found[row.name] = cause
    return found


def has_ripened(cause: Cause, now: float) -> bool:
    return cause.wait is None or cause.since + cause.wait <= now


def raise_at(member: Member, reason: str, cause: Cause) -> float:
    """When a person is told. A pause puts it off, and time that nobody observed does not count."""
    if cause.wait is None:
        return max(cause.since, member.paused_until)
    row = ESCALATIONS[reason]
    if member.blind_since is not None and not row.while_blind:
        return FOREVER
    since = max(cause.since, row.observed_since(member)) if row.observed_since else cause.since
    return max(since + cause.wait, member.paused_until)
