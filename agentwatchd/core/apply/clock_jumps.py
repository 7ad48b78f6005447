"""After downtime, a suspension or a change of the wall clock."""

from agentwatchd.core.apply import turns
from agentwatchd.core.model.decisions import Woke
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO


def wake(team: Team, woke: Woke) -> None:
    team.online_since = woke.at
    if woke.away < 0:
        for times in (team.pauses, team.board.changed_at):
            times.update({key: at + woke.away for key, at in times.items() if at < FOREVER})
        _shift(team, ("created_at", "changed_at", "leadless_since"), woke.away)
        _shift(team.stuck, ("since", "raised_at"), woke.away)
    for member in team.members.values():
        _wake_member(member, woke)


def _wake_member(member: Member, woke: Woke) -> None:
    """Time that nobody watched is not the member's silence."""
    now, away = woke.at, woke.away
    turns.let_attention_lapse(member, now - away)
    member.idle_floor = member.watched_since = now
    member.overdue_from += away
    if away < 0:
        _set_back(member, away)


def _set_back(member: Member, shift: float) -> None:
    """Move the member's timers with a clock that was set back, so that each has as long to run as before."""
    timers: list[tuple[object, tuple[str, ...]]] = [
        (member, ("agenda_changed_at", "last_event_at", "offline_since", "cooldown_from", "host_busy_until")),
        (member, ("blind_since", "blocked_at", "left_at")),
        (member.lease, ("until",)),
        (member.holds, ("fatal_at", "background_until")),
        (member.holds.rate_limit, ("since", "until")),
        (member.episode, ("delivered_at", "undeliverable_at")),
    ]
    for session in member.sessions.values():
        timers.append((session, ("settled_at", "ended_at", "asked_at", "provider_retry_at")))
        timers.append((session.breaker, ("tripped_at", "open_until")))
        session.inputs = {request: since + shift for request, since in session.inputs.items()}
        session.breaker.trips = [at + shift for at in session.breaker.trips]
        session.breaker.steps.clear()
    member.budgets.sent_at = [at + shift for at in member.budgets.sent_at]
    for holder, names in timers:
        _shift(holder, names, shift)


def _shift(holder: object, names: tuple[str, ...], shift: float) -> None:
    for name in names if holder else ():
        if (at := getattr(holder, name)) is not None and LONG_AGO < at < FOREVER:
            setattr(holder, name, at + shift)
