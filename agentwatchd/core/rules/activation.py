"""When a member is due a nudge, and why. The daemon, revalidation, replay and every view ask here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from agentwatchd.core.model.agenda import PICKUP
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.model.times import FOREVER, HOUR, LONG_AGO
from agentwatchd.core.rules import work
from agentwatchd.core.rules.holds import SKIPPED_INLINE, holds_on
from agentwatchd.core.rules.reasons import Reason, by_name

RESUME = "resume_after_error"


@dataclass(frozen=True, slots=True, kw_only=True)
class Activation(Reason):
    """`says` completes "It is nudged, because"."""

    # From when it matches, given the end of the member's `idle_grace`; `FOREVER` if it does not.
    starts: Callable[[Member, float], float]
    for_agenda: bool = True  # It applies only where the agenda itself calls for a nudge.
    trial: bool = False  # `auto` mode only records it, to learn how often it would nudge.


def _left_its_one_task_open(member: Member, _rested_at: float) -> float:
    left_open = member.stall == "turn_settled" and member.agenda.size == member.agenda.in_progress == 1
    return LONG_AGO if left_open and member.traits.forgets_to_complete and not member.lead else FOREVER


def _stale_at(member: Member, rested_at: float) -> float:
    return max(member.unsynced_since + member.team.policy.stale_after, rested_at)


_RECOVERY = Activation(
    name="targeted_recovery",
    starts=lambda member, rested_at: rested_at if member.stall and member.team.mode != "auto" else FOREVER,
    label="Stopped with work left",
    says="it stopped with work left and did not report",
)
# Of the rows that match when a nudge falls due, the first gives its reason.
ACTIVATIONS = by_name(
    Activation(
        name="manual_retry",
        starts=lambda member, _: LONG_AGO if member.manual_retry else FOREVER,
        label="Asked for",
        says="an operator asked for it",
        for_agenda=False,
    ),
    Activation(
        name=RESUME,
        starts=lambda member, _: LONG_AGO if member.holds.awaits_resume else FOREVER,
        label="Resuming after an error",
        says="its last turn ended in its provider's error",
        for_agenda=False,
    ),
    Activation(
        name="check_failed",
        starts=lambda member, _: LONG_AGO if work.has_failed_check(member) else FOREVER,
        label="Check failed",
        says="it took its work for done, and the check failed",
        for_agenda=False,
    ),
    Activation(
        name=PICKUP,
        starts=lambda member, _: LONG_AGO if member.agenda.only_pickups else FOREVER,
        label="Review waiting",
        says="a review is waiting for it to start",
    ),
    Activation(
        name="native_task_protocol_repair",
        starts=_left_its_one_task_open,
        label="Task left open",
        says="its turn ended with its one task still in progress",
    ),
    Activation(
        name="native_stale_in_progress",
        starts=lambda member, rested_at: (
            _stale_at(member, rested_at) if member.agenda.in_progress == member.agenda.size else FOREVER
        ),
        label="Work standing still",
        says="its work in progress has stood still without a report",
    ),
    Activation(
        name="native_stale_assigned_work",
        starts=lambda member, rested_at: (
            _stale_at(member, rested_at) if member.agenda.in_progress < member.agenda.size else FOREVER
        ),
        label="Work not started",
        says="its assigned work has stood still without a report",
    ),
    _RECOVERY,
    Activation(
        name="announced_work",
        starts=lambda member, rested_at: rested_at if work.has_announced(member) else FOREVER,
        label="Stopped before its next step",
        says="it stopped when it was about to do more",
        for_agenda=False,
    ),
    Activation(
        name="keep_going",
        starts=lambda member, rested_at: rested_at if work.is_pushed_on(member) else FOREVER,
        label="Kept going",
        says="it stopped halfway, and is to keep going",
        for_agenda=False,
    ),
    Activation(
        name="shadow_ready",
        starts=lambda member, rested_at: (
            max(rested_at, _ready_at(member.team)) if member.stall and member.team.mode == "auto" else FOREVER
        ),
        label="Stopped with work left",
        says="it stopped with work left, and the team has been observed for long enough",
    ),
)
_TRIAL = replace(
    _RECOVERY,
    starts=lambda member, rested_at: (
        rested_at if member.stall and member.team.mode == "auto" and not member.episode.tried else FOREVER
    ),
    trial=True,
)
_ROWS = (*ACTIVATIONS.values(), _TRIAL)
_WITHOUT_AGENDA = tuple(row for row in _ROWS if not row.for_agenda)
TEAM_NOTICE = Reason(
    name="team_notice", label="News of its team", says="it leads a team that needs its attention"
)
MESSAGE_REASONS = by_name(*ACTIVATIONS.values(), TEAM_NOTICE)


@dataclass(slots=True)
class Verdict:
    holds: dict[str, float]
    due_at: float  # Never in the past; `FOREVER` if time alone will not bring a nudge.
    reason: Activation | None

    @property
    def hold(self) -> str | None:
        return next(iter(self.holds), None)


def evaluate(member: Member, now: float, *, inline: bool = False, ignoring: tuple[str, ...] = ()) -> Verdict:
    holds, policy = holds_on(member, now), member.team.policy
    for hold in SKIPPED_INLINE if inline else ignoring:
        holds.pop(hold, None)
    released_at = max(holds.values()) if holds else now
    if released_at >= FOREVER or not member.active:
        return Verdict(holds, FOREVER, None)
    idle_since, settle = (LONG_AGO, 0) if inline else (member.idle_since, policy.settle)
    earliest = max(released_at, idle_since + settle)
    if not member.holds.awaits_resume:  # A report from before an error says nothing of it.
        earliest = max(earliest, member.unsynced_since + settle)
    rested_at, due_at, reason = idle_since + policy.idle_grace, FOREVER, None
    for row in _ROWS if work.agenda_calls_for_nudge(member) else _WITHOUT_AGENDA:
        if (start := row.starts(member, rested_at)) <= earliest:
            return Verdict(holds, earliest, row)
        if start < due_at:
            due_at, reason = start, row
    return Verdict(holds, due_at, reason)


def notice_at(lead: Member, now: float) -> float:
    """When a lead can be told news of its team. It waits for the same holds as a nudge."""
    if lead.team.mode == "shadow" or lead.manual_retry:  # An operator lifts holds for that nudge alone.
        return FOREVER
    return max([lead.idle_since + lead.team.policy.settle, *holds_on(lead, now).values()])


def _ready_at(team: Team) -> float:
    """When `auto` mode will have seen enough, on the counts so far."""
    seen, policy = team.observed, team.policy
    if seen.ready:
        return LONG_AGO
    if seen.evaluations < policy.auto_evaluations or seen.refusals > policy.auto_refused_share * seen.reports:
        return FOREVER
    hours_needed = seen.would_be_nudges / policy.auto_nudges_per_hour / len(team.members)
    return team.created_at + max(policy.auto_observation, hours_needed * HOUR)


class Obstacle(NamedTuple):
    reason: str
    until: float = FOREVER  # Sooner if nothing is lacking but time, as after a restart.


def obstacle(member: Member | None, message_id: str, now: float) -> Obstacle | None:
    """Why the outstanding nudge or notice must not be sent after all; None while it is still due."""
    if member is None or (message := member.outstanding) is None or message.id != message_id:
        return Obstacle("withdrawn")
    if member.team.mode == "shadow":
        return Obstacle("shadow")
    is_nudge = message.fingerprint is not None
    verdict = evaluate(member, now, ignoring=("episode_spent",) if is_nudge else ())
    if verdict.hold:
        return Obstacle(verdict.hold)
    if message.session != member.root_id:
        return Obstacle("session_replaced")
    if not is_nudge:
        still_news = member.active and set(message.about) <= set(member.team.untold)
        due_at = notice_at(member, now)
        if not still_news:
            return Obstacle("withdrawn")
        return None if due_at <= now else Obstacle("not_idle_enough", due_at)
    if message.fingerprint != member.agenda.fingerprint:
        return Obstacle("agenda_changed")
    if not member.episode.spent:
        return Obstacle("episode_over")
    return None if verdict.due_at <= now else Obstacle("not_idle_enough", verdict.due_at)
