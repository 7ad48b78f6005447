"""What a person must be told about a member, from when, and until when."""

from collections.abc import Iterator
from typing import NamedTuple

from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.rules.holds import BUDGETS, spent_until

BREAKER_OPEN = "breaker_open"  # Opened by a trip, which is its own alert.


class Cause(NamedTuple):
    reason: str
    since: float
    wait: float | None = None  # How long it must last before it is raised; None for at once.
    ends: float = FOREVER
    silence: bool = False  # It rests on hearing nothing, so it counts only time that was observed.


def causes(member: Member, now: float) -> Iterator[Cause]:
    if member.active:
        yield from _of_nudging(member, now)
        yield from _of_sessions(member, now)
    for session in member.tripped.values():
        breaker = session.breaker
        ends = FOREVER if session is member.root else breaker.open_until
        if ends > now:
            yield Cause(BREAKER_OPEN, breaker.tripped_at, ends=ends)
            if breaker.halt_failed:
                yield Cause("halt_failed", breaker.tripped_at, ends=ends)
    others_open = len(member.escalations) > 0 and "overdue" not in member.escalations
    if member.agenda.size and not member.excused and not others_open:
        since = max(member.overdue_from, member.paused_until)
        yield Cause("overdue", since, member.team.policy.overdue_after)


def _of_nudging(member: Member, now: float) -> Iterator[Cause]:
    episode = member.episode
    if member.escalations:
        for budget in BUDGETS:
            if budget in member.escalations and (ends := spent_until(member, budget)) > now:
                yield Cause(budget, member.escalations[budget].since, ends=ends)
    if episode.delivered_at is not None:
        yield Cause(
            "nudge_unanswered", episode.delivered_at, member.team.policy.unanswered_after, silence=True
        )
    if episode.undeliverable_at is not None:
        yield Cause("undeliverable", episode.undeliverable_at)
    if member.blocked_at is not None:
        yield Cause("member_blocked", member.blocked_at)


def _of_sessions(member: Member, now: float) -> Iterator[Cause]:
    policy, root, team = member.team.policy, member.root, member.team
    if member.blind_since is not None:
        yield Cause("feed_lost", member.blind_since, policy.feed_lost_after)
    if member.holds.fatal_at is not None:
        yield Cause("host_error", member.holds.fatal_at)
    if root is None:
        if member.agenda.size and (member.lost or team.online):
            since = max(member.offline_since, member.unsynced_since)
            yield Cause("member_offline", since, policy.offline_after)
        return
    if member.asking:
        since = min(min(session.inputs.values()) for session in member.asking.values())
        yield Cause("waiting_on_human", since, policy.input_wait_after)
    elif any(session.tools for session in member.busy.values()):
        yield Cause("tool_hung", member.last_event_at, policy.tool_hung_after, silence=True)
    elif member.busy:
        since = max(member.last_event_at, *[session.provider_retry_at for session in member.busy.values()])
        yield Cause("turn_hung", since, policy.turn_hung_after, silence=True)
    if root.asked_at is not None and not policy.nudge_after_question and member.agenda.size:
        lease_left = member.lease.until - root.asked_at if member.lease else 0
        yield Cause("waiting_on_human", root.asked_at, max(policy.asked_after, lease_left))
    if limit := member.holds.rate_limit:
        applies_then = limit.until > max(now, limit.since + policy.rate_limited_after)
        if applies_then or "rate_limited" in member.escalations:
            yield Cause("rate_limited", limit.since, policy.rate_limited_after)


def has_ripened(cause: Cause, now: float) -> bool:
    return cause.wait is None or cause.since + cause.wait <= now


def raise_at(member: Member, cause: Cause) -> float:
    if cause.wait is None:
        return max(cause.since, member.paused_until)
    since = cause.since
    if cause.reason == "feed_lost":
        since = max(since, member.watched_since)
    elif member.blind_since is not None:
        return FOREVER
    elif cause.silence:
        since = max(since, member.watched_since if cause.reason == "nudge_unanswered" else member.idle_floor)
    return max(since + cause.wait, member.paused_until)
