"""What a turn that ended in a provider's error leaves behind."""

from zlib import crc32

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.policy import Policy
from agentwatchd.core.model.state import Member, Setback
from agentwatchd.core.model.times import LONG_AGO


def resume_wait(failures: int, policy: Policy, seed: str) -> float:
    """The pause after that many failed turns in a row. The seed keeps sessions from resuming together."""
    jitter = 1 + crc32(f"{seed}{failures}".encode()) % 1000 / 10_000
    doubled = max(policy.idle_grace, 0.1) * 2.0 ** min(failures - 1, 30)
    return min(doubled, policy.max_resume_wait) * jitter


def suffer(member: Member, event: ev.TurnSettled, repeat: bool, now: float) -> None:
    holds = member.holds
    # One 400 can be a fluke. A second in a row is a conversation that the provider will never take.
    is_wedged = not repeat and holds.outage is not None and holds.outage.cause == event.cause == "bad_request"
    if event.outcome == "fatal" or is_wedged:
        holds.fatal_at, holds.fatal_cause = holds.fatal_at or now, event.cause
        _recover(member, repeat=False if event.cause else repeat)
    elif event.outcome == "rate_limited":
        holds.rate_limit = _worsen(member, holds.rate_limit, event, now)
    elif event.outcome == "failed" and event.cause:
        holds.outage = _worsen(member, holds.outage, event, now)
        if holds.rate_limit and not holds.rate_limit.turn_counted:  # The host has stopped waiting it out.
            holds.rate_limit.until = LONG_AGO
    elif event.outcome == "interrupted" and holds.awaits_resume:  # As when a host's own resume is cancelled.
        _recover(member, repeat=False)
    else:
        _recover(member, repeat)


def wait_in_turn(member: Member, event: ev.ProviderWaiting, now: float) -> float:
    """The host itself waits out a rate limit, with the turn still open. Returns until when."""
    limit = member.holds.rate_limit = member.holds.rate_limit or Setback(since=now)
    limit.cause, limit.until = event.cause, event.retry_at or now + member.team.policy.max_provider_wait
    return limit.until


def open_turn(member: Member) -> None:
    holds = member.holds
    holds.fatal_at = holds.fatal_cause = None
    for setback in filter(None, (holds.rate_limit, holds.outage)):
        setback.until, setback.turn_counted = LONG_AGO, False


def _recover(member: Member, repeat: bool) -> None:
    if not repeat:
        member.holds.rate_limit = member.holds.outage = None
        member.budgets.awaits_turn = False


def _worsen(member: Member, setback: Setback | None, event: ev.TurnSettled, now: float) -> Setback:
    setback, policy = setback or Setback(since=now), member.team.policy
    reset_at = event.retry_at
    if reset_at is not None and event.cause:
        margin = policy.host_resume_wait if event.host_resumes else policy.reset_margin
        reset_at = reset_at + margin if reset_at + margin > now else None  # A stale one would not back off.
    if not setback.turn_counted:
        setback.turns += 1
        setback.turn_counted, setback.cause = True, event.cause
        if event.cause:
            wait = resume_wait(setback.turns, policy, member.root_id or "")
        else:
            wait = min(policy.rate_limit_wait * 2.0 ** min(setback.turns - 1, 30), policy.max_rate_limit_wait)
        setback.until = now + wait if reset_at is None else reset_at
        if event.cause and setback.turns > 1:  # A daily quota can say "retry in 30 s" all day.
            setback.until = max(setback.until, now + wait)
    elif reset_at is not None:
        setback.until = max(setback.until, reset_at)
    if member.budgets.awaits_turn:
        member.budgets.refund()
    return setback
