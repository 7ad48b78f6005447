"""A member's state in a word or two, whether a team is finished, and when time alone changes either."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from agentwatchd.core.model.agenda import finished
from agentwatchd.core.model.state import Member, Session, Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.present.words import Tone
from agentwatchd.core.rules.holds import holds_on
from agentwatchd.core.rules.work import has_work_left


@dataclass(frozen=True, slots=True)
class Status:
    label: str
    tone: Tone
    applies: Callable[[Member, float], bool]  # Given the time.


def is_stalled(member: Member) -> bool:
    return not member.busy and has_work_left(member) and (member.stall is not None or not member.agenda.size)


# The first row that applies is the member's.
STATUSES = (
    Status("Left", "quiet", lambda member, _: not member.active),
    Status("Halted", "bad", lambda member, _: bool(member.root and member.root.breaker.reason)),
    Status("Unknown", "warn", lambda member, _: member.blind_since is not None),
    Status("Waiting", "warn", lambda member, _: bool(member.asking)),
    Status("Working", "good", lambda member, _: bool(member.busy)),
    Status("Caught up", "quiet", lambda member, now: member.state(now) == "caught_up"),
    Status("Reported working", "good", lambda member, now: member.state(now) == "still_working"),
    Status("Blocked", "bad", lambda member, now: member.state(now) == "blocked"),
    Status("Stalled", "warn", lambda member, _: is_stalled(member)),
    Status("Has work", "info", lambda _member, _now: True),
)


def status_of(member: Member, now: float) -> Status:
    return next(status for status in STATUSES if status.applies(member, now))


def open_breakers(member: Member, now: float) -> list[Session]:
    """The sessions that are halted: the root until it works again, and another for its cool-down."""
    return [each for each in member.tripped.values() if each is member.root or each.breaker.open_until > now]


def is_finished(team: Team, now: float) -> bool:
    """Whether its one member had a session, and nothing more is to be expected of it."""
    if team.online or team.stuck or len(team.members) != 1:
        return False
    (member,) = team.members.values()
    if member.escalations or member.paused_until > now or (member.active and member.root_id is None):
        return False
    if member.agenda.size and (member.lost or not team.solo):
        return False
    return all(map(finished, team.board.tasks.values()))


def soonest(times: Iterable[float], now: float) -> float:
    return min((at for at in times if at > now), default=FOREVER)


def changes_at(member: Member, now: float) -> float:
    """When something that is shown of the member next runs out, which writes no record."""
    endings = [
        *holds_on(member, now).values(),
        *(session.breaker.open_until for session in member.tripped.values()),
        *(at + member.team.policy.daily_window for at in member.budgets.sent_at),
        member.lease.until if member.lease else LONG_AGO,
        member.team.pauses.get(member.key, LONG_AGO),
    ]
    return soonest(endings, now)
