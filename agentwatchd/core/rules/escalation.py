"""What a person must be told, from when, and until when."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from typing import Literal

from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.rules.budgets import BUDGETS, Budget
from agentwatchd.core.rules.reasons import Reason, Verb, by_name

BREAKER_OPEN = "breaker_open"  # Opened by a trip, which is its own alert.
BOARD_STUCK = "board_stuck"  # Of a whole team.


@dataclass(slots=True)
class Cause:
    since: float
    wait: float | None = None  # How long it must last before it is raised; None for at once.
    ends: float = FOREVER


@dataclass(frozen=True, slots=True, kw_only=True)
class Escalation(Reason):
    cause: Callable[[Member, float], Cause | None]  # Given the time. It is resolved once this gives None.
    # Whose cause is asked for, which spares most looks most rows. Only a trip outlasts leaving the team.
    of: Literal["active", "escalated", "busy", "tripped", "team"] = "active"
    remedy: str
    command: Verb
    # For one that rests on hearing nothing: the time before which the silence was not observed.
    observed_since: Callable[[Member], float] | None = None
    while_blind: bool = False  # Its wait also runs while the host's feed is lost.
    hung: bool = False  # Every healthy turn has it ahead, and `abort_hung` halts the turn for it.
    detail: Callable[[Member], str | None] = lambda _member: None


def _spent(budget: Budget, member: Member, now: float) -> Cause | None:
    """A budget is raised in place of a nudge, so this only keeps it open."""
    incident = member.escalations.get(budget.name)
    if incident and (ends := budget.spent_until(member.budgets, member.team.policy)) > now:
        return Cause(incident.since, ends=ends)
    return None


def _offline(member: Member, _now: float) -> Cause | None:
    if member.root is None and member.agenda.size and (member.lost or member.team.online):
        return Cause(max(member.offline_since, member.unsynced_since), member.team.policy.offline_after)
    return None


def _waiting(member: Member, _now: float) -> Cause | None:
    """An open request or a closing question, whichever has to be told first."""
    policy, request = member.team.policy, None
    if member.asking:
        since = min(min(session.inputs.values()) for session in member.asking.values())
        request = Cause(since, policy.input_wait_after)
    if (asked_at := member.asked_at) is None or not member.agenda.size:
        return request
    wait = max(policy.asked_after, member.lease.until - asked_at if member.lease else 0)
    return request if request and has_ripened(request, asked_at + wait) else Cause(asked_at, wait)


def _in_a_tool(member: Member) -> bool:
    return any(session.tools for session in member.busy.values())


def _tool_hung(member: Member, _now: float) -> Cause | None:
    if not member.asking and _in_a_tool(member):
        return Cause(member.last_event_at, member.team.policy.tool_hung_after)
    return None


def _turn_hung(member: Member, _now: float) -> Cause | None:
    if not member.asking and not _in_a_tool(member):
        since = max(member.last_event_at, *[session.provider_retry_at for session in member.busy.values()])
        return Cause(since, member.team.policy.turn_hung_after)
    return None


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
    if member.agenda.size and not others_open and not member.excused:
        return Cause(max(member.overdue_from, member.paused_until), member.team.policy.overdue_after)
    return None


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
        cause=lambda member, _: None if (at := member.episode.undeliverable_at) is None else Cause(at),
        label="Nudge not delivered",
        says="A nudge could not be delivered",
        remedy="Connect its host or set a webhook, then ask for a nudge",
        command="nudge",
    ),
    Escalation(
        name="member_blocked",
        cause=lambda member, _: None if (at := member.blocked_at) is None else Cause(at),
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
        cause=lambda member, _: None if (at := member.holds.fatal_at) is None else Cause(at),
        label="Fatal error",
        says="Its turn ended in a fatal error, such as a bad key",
        remedy="Mend the cause, then ask for a nudge",
        command="nudge",
    ),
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
        cause=_tool_hung,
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
        cause=_turn_hung,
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
def _rows_for(active: bool, escalated: bool, busy: bool, tripped: bool) -> list[Escalation]:
    asked = {"active": active, "escalated": active and escalated, "busy": active and busy, "tripped": tripped}
    return [row for row in ESCALATIONS.values() if asked.get(row.of)]


def causes(member: Member, now: float) -> dict[str, Cause]:
    """The cause of each escalation that is open or coming."""
    found = {}
    for row in _rows_for(
        member.left_at is None, bool(member.escalations), bool(member.busy), bool(member.tripped)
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
