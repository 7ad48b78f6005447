"""Keep going: when a job's check is run, when the job is over, and the news that a person gets of it."""

from collections.abc import Callable
from dataclasses import dataclass

from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.rules import work
from agentwatchd.core.rules.holds import HOLDS, holds_on
from agentwatchd.core.rules.reasons import Reason, by_name

# These only ration nudges, so a check or a verdict need not wait for them.
_ABOUT_NUDGING = {name for name, hold in HOLDS.items() if hold.skipped_inline or hold.rations}


@dataclass(frozen=True, slots=True, kw_only=True)
class NewsItem(Reason):
    """Something that a person is told once, and that is never resolved."""

    at: Callable[[Member, float], float]  # When it is due, given the time; `FOREVER` if it is not.
    ends_job: bool = False
    good: bool = False
    alerts: bool = True


def at_rest_from(member: Member, now: float) -> float:
    """When its last turn can be taken as its last word."""
    holds = holds_on(member, now)
    if member.check_command:  # A check tells whether the work is done, even where no nudge may follow.
        holds.pop("told_to_stop", None)
    held = (until for name, until in holds.items() if name not in _ABOUT_NUDGING)
    return max([member.idle_since + member.team.policy.settle, *held])


def share_of_cap(member: Member) -> float:
    """How much of its nearest cap is spent; 0 without one."""
    used, cost, tokens = member.metered, member.max_cost, member.max_tokens
    return max(used.cost / cost if cost else 0, used.tokens / tokens if tokens else 0)


def _worked_in_this_job(member: Member) -> bool:
    """A turn from before the job began says nothing of the work that the person is about to give."""
    return member.root is not None and member.root.settled_at >= (
        member.job.since if member.job else LONG_AGO
    )


def _done_at(member: Member, now: float) -> float:
    if member.check:
        is_done = member.check.state == "passed"
    else:
        is_done = _stopped_unchecked(member) and member.root is not None and member.root.ending == "done"
    return at_rest_from(member, now) if is_done and _worked_in_this_job(member) else FOREVER


def _stopped_unchecked(member: Member) -> bool:
    has_job = member.job is not None and member.root is not None and not member.root.run
    has_more_to_say = member.manual_retry or member.has_had_its_nudge or member.blocked_at is not None
    return has_job and not (member.check_command or has_more_to_say) and work.seems_finished(member)


def _nothing_left_at(member: Member, now: float) -> float:
    is_idle = _stopped_unchecked(member) and _worked_in_this_job(member) and not work.has_work_left(member)
    return at_rest_from(member, now) if is_idle else FOREVER


def _closed_at(member: Member, _now: float) -> float:
    """After `/clear` a new session takes the job over within moments."""
    job, last = member.job, member.last_root
    if job and last and last.ended == "closed" and not last.run and last.ended_at >= job.since:
        return last.ended_at + member.team.policy.idle_grace
    return FOREVER


def _time_up_at(member: Member, _now: float) -> float:
    """A cap ends with its job, so a job that has one outlasts the turn that is open."""
    if (job := member.job) is None or (member.busy and (job.terms.max_cost or job.terms.max_tokens)):
        return FOREVER
    return job.until


def is_let_go(member: Member, now: float) -> bool:
    """Its job's time is up, or its run's job is over, so a stop hook must let the turn end."""
    if member.job:
        return member.job.until <= now
    is_run = member.root is not None and member.root.run is not None
    return is_run and not {"job_time_up", "no_price"}.isdisjoint(member.spend_news)


def _told_ending_at(member: Member, wanted: bool, endings: tuple[str, ...]) -> float:
    root = member.root
    if not (wanted and root and root.ending in endings and not root.told) or member.job or member.check:
        return FOREVER
    return member.idle_since + member.team.policy.idle_grace if not member.busy else FOREVER


def _when(is_so: object) -> float:
    return LONG_AGO if is_so else FOREVER


CHECK = Reason(name="check", label="Seems done", says="it seems to be done")
NEWS = by_name(
    NewsItem(
        name="job_capped",
        at=lambda member, _: _when(member.job and share_of_cap(member) >= 1),
        label="Cap reached",
        says="Its job has reached its cap",
        ends_job=True,
        alerts=False,  # The trip is the alert.
    ),
    NewsItem(
        name="no_price",
        at=lambda member, _: _when(
            member.max_cost and member.metered.unpriced and "no_price" not in member.spend_news
        ),
        label="No price",
        says="Its model has no known price, so the cost cap cannot be kept and it is no longer pushed",
        ends_job=True,
    ),
    NewsItem(
        name="spend_warning",
        at=lambda member, _: _when(
            member.team.policy.cap_warning <= share_of_cap(member) < 1
            and "spend_warning" not in member.spend_news
        ),
        label="Near its cap",
        says="It has spent most of its cap, at which it will be halted",
    ),
    NewsItem(name="job_done", at=_done_at, label="Done", says="Its job is done", ends_job=True, good=True),
    NewsItem(
        name="job_idle",
        at=_nothing_left_at,
        label="Nothing left",
        says="It stopped without saying that it is done, and left no work to go on with",
        ends_job=True,
    ),
    NewsItem(
        name="job_time_up",
        at=_time_up_at,
        label="Time is up",
        says="The time for its job is up before the job was done, so it is no longer pushed",
        ends_job=True,
    ),
    NewsItem(
        name="job_closed",
        at=_closed_at,
        label="Session closed",
        says="Its session was closed before its job was done",
        ends_job=True,
    ),
    NewsItem(
        name="finished",
        at=lambda member, _: _told_ending_at(
            member, member.team.policy.alert_when_done and bool(member.root and member.root.worked), ("done",)
        ),
        label="Done",
        says="It has finished what it was asked",
        good=True,
    ),
    NewsItem(
        name="asked_you",
        at=lambda member, _: _told_ending_at(
            member,
            member.team.policy.alert_when_asked and member.asked_at is not None,
            ("needs_person", "offers"),
        ),
        label="Asked you",
        says="It has asked you something",
    ),
)


def may_have_news(member: Member) -> bool:
    """Spares every other member the rows."""
    return member.job is not None or member.team.policy.brings_news
