"""A member's state in a word or two, whether a team is finished, and when time alone changes either."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from agentwatchd.core.model.state import Member, Session, State, Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.present.words import Tone, time_of_day
from agentwatchd.core.rules import work
from agentwatchd.core.rules.holds import holds_on


@dataclass(frozen=True, slots=True)
class Status:
    name: str  # In the API and the metrics, so it never changes.
    label: str
    tone: Tone
    applies: Callable[[Member, float], object]  # Given the time.
    until: Callable[[Member], float] = lambda _member: FOREVER

    def in_words(self, member: Member, now: float) -> str:
        until = self.until(member)
        return f"{self.label} until {time_of_day(until, now)}" if until < FOREVER else self.label


def state_of(member: Member, now: float) -> State:
    """The code name. An empty agenda is not `caught_up` while a resume or announced work is outstanding."""
    state = member.state(now)
    return "needs_sync" if state == "caught_up" and member.root and work.has_work_left(member) else state


def is_stalled(member: Member) -> bool:
    if member.root is None or member.busy or not work.has_work_left(member):
        return False
    return member.stall is not None or not work.agenda_calls_for_nudge(member) or member.root.judged


def leftover_todos(member: Member) -> int:
    """How many open items are only left over from a request that is finished."""
    return 0 if work.owes_agenda(member) else member.agenda.size


def _has_crashed(member: Member, _now: float) -> bool:
    """A process that went while it had nothing to do, as with its terminal, has only closed."""
    last = member.last_root
    return last is not None and member.lost and (last.cut_short or work.owes_agenda(member))


def _has_failed(member: Member, _now: float) -> bool:
    """Also after a script's session has ended, since nobody has seen that."""
    if member.holds.fatal_at is None:
        return False
    return member.root is not None or "host_error" in member.escalations


def _is_rate_limited(member: Member, now: float) -> bool:
    return member.holds.rate_limit is not None and member.holds.rate_limit.until > now


def _rate_limited_until(member: Member) -> float:
    """A host that waits within its turn and names no time is given the longest wait, which is no forecast."""
    limit, root = member.holds.rate_limit, member.root
    if limit is None or root is None:
        return FOREVER
    is_a_guess = abs(limit.until - root.last_event_at - member.team.policy.max_provider_wait) < 1
    return FOREVER if root.turn_open and is_a_guess else limit.until


def _has_gone_silent(member: Member, _now: float) -> bool:
    return "turn_hung" in member.escalations or "tool_hung" in member.escalations


def _was_stopped(root: Session) -> bool:
    return root.interrupted or root.stopped_by in ("told_to_stop", "goal_paused")


def _is_blocked(member: Member, root: Session, now: float) -> bool:
    said_so = root.stopped_by in ("reported_blocked", "goal_blocked", "goal_out_of_budget")
    return said_so or member.state(now) == "blocked"


def _awaits_answer(member: Member, root: Session, _now: float) -> bool:
    if member.asked_at is not None or (root.planning and root.settled_at > LONG_AGO):
        return True
    if root.stopped_by == "reopened":
        return work.has_work_left(member)
    return root.ending == "needs_person" and not work.has_work_left(member)


def _is_checking(member: Member, _now: float) -> bool:
    if member.check:
        return member.check.state == "running"
    return member.team.mode != "shadow" and work.awaits_check(member)


def _is_done(member: Member, root: Session, _now: float) -> bool:
    """By its check, by its own word, or else by having worked off its list."""
    if member.check and member.check.state in ("passed", "unstartable"):
        return member.check.state == "passed"
    worked_off = not member.agenda.size and member.agenda_changed_at > LONG_AGO
    return root.ending == "done" or (
        worked_off and (not root.judged or (root.ending == "unclear" and member.list_changed))
    )


def _of_root(applies: Callable[[Member, Session, float], object]) -> Callable[[Member, float], object]:
    return lambda member, now: member.root and applies(member, member.root, now)


# The first row that applies is the member's.
STATUSES = (
    Status("left", "Left", "quiet", lambda member, _: not member.active),
    Status("halted", "Halted", "bad", _of_root(lambda _, root, __: root.breaker.reason)),
    Status("crashed", "Crashed", "bad", _has_crashed),
    Status("failed", "Failed", "bad", _has_failed),
    Status("no_session", "No session", "warn", lambda member, _: not member.root and member.agenda.has_tasks),
    Status("closed", "Closed", "quiet", lambda member, _: not member.root and member.last_root),
    Status("not_started", "Not started", "quiet", lambda member, _: not member.root),
    Status("unknown", "Unknown", "warn", lambda member, _: member.blind_since is not None),
    Status("waiting", "Waiting for you", "warn", lambda member, _: member.asking),
    Status("rate_limited", "Rate-limited", "warn", _is_rate_limited, until=_rate_limited_until),
    Status("retrying", "Retrying", "info", _of_root(lambda _, root, now: root.provider_retry_at > now)),
    Status("silent", "Silent", "warn", _has_gone_silent),
    Status("working", "Working", "good", lambda member, _: member.busy),
    Status("garbled", "Garbled reply", "bad", _of_root(lambda _, root, __: root.ending == "degenerate")),
    Status("stopped", "Stopped by you", "quiet", _of_root(lambda _, root, __: _was_stopped(root))),
    Status("provider_error", "Provider error", "warn", lambda member, _: member.holds.outage),
    Status("blocked", "Blocked", "bad", _of_root(_is_blocked)),
    Status("waiting", "Waiting for you", "warn", _of_root(_awaits_answer)),
    Status("background", "Background job", "good", lambda member, now: member.holds.background_until > now),
    Status("checking", "Checking", "good", _is_checking),
    Status(
        "reported_working",
        "Reported working",
        "good",
        lambda member, now: member.state(now) == "still_working",
    ),
    Status("stalled", "Stalled", "warn", lambda member, _: is_stalled(member)),
    Status("has_work", "Has work", "info", lambda member, _: work.has_work_left(member)),
    Status("held_up", "Held up", "info", lambda member, _: member.key in member.team.board.by_person),
    Status("done", "Done", "quiet", _of_root(_is_done)),
    Status("idle", "Idle", "quiet", lambda _member, _now: True),
)
STATUS_NAMES = tuple(dict.fromkeys(status.name for status in STATUSES))


def status_of(member: Member, now: float) -> Status:
    return next(status for status in STATUSES if status.applies(member, now))


def waiting_since(member: Member) -> float:
    """Of a member that waits for a person."""
    if member.asking:
        return member.asking_since
    return member.asked_at or member.last_event_at


def can_be_woken(member: Member) -> bool:
    """Whether its host takes a nudge once its turn has ended."""
    root = member.root
    return root is not None and (root.run is not None or (root.wakeable and not root.headless))


def open_breakers(member: Member, now: float) -> list[Session]:
    """The sessions that are halted: the root until it works again, and another for its cool-down."""
    return [each for each in member.tripped.values() if each is member.root or each.breaker.open_until > now]


def is_finished(team: Team, now: float) -> bool:
    """Whether its one member had a session, and nothing more is to be expected of it."""
    if team.online or team.stuck or len(team.members) != 1 or team.board.by_person:
        return False
    (member,) = team.members.values()
    if member.job or (member.active and member.root_id is None):
        return False
    if any(until > now for until in team.pauses.values()):
        return False
    if member.escalations:
        return all(incident.dismissed for incident in member.escalations.values())
    return not (work.owes_agenda(member) and (member.lost or not team.solo))


def soonest(times: Iterable[float], now: float) -> float:
    return min((at for at in times if at > now), default=FOREVER)


def changes_at(member: Member, now: float) -> float:
    """When something that is shown of the member next runs out, which writes no record."""
    endings = [
        *holds_on(member, now).values(),
        *(session.breaker.open_until for session in member.tripped.values()),
        *(at + member.team.policy.daily_window for at in member.budgets.sent_at),
        member.lease.until if member.lease else LONG_AGO,
        member.root.provider_retry_at if member.root else LONG_AGO,
        member.team.pauses.get(member.key, LONG_AGO),
    ]
    return soonest(endings, now)
