"""When a member is due a nudge, and why. The daemon, revalidation, replay and every view ask here."""

from typing import NamedTuple

from agentwatchd.core.model.agenda import PICKUP
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.model.times import FOREVER, HOUR, LONG_AGO
from agentwatchd.core.rules.holds import Hold, holds_on

TRIAL = "trial"  # Stands for `targeted_recovery` while `auto` mode keeps it in shadow.
# A run that waits at its stop hook cannot be woken later, so waiting would only lose it.
_SKIPPED_INLINE: tuple[Hold, ...] = ("headless", "attended", "opencode_quiet_window", "cooldown")


class Verdict(NamedTuple):
    holds: dict[Hold, float]
    due_at: float  # If no event comes first; `FOREVER` if time alone will not bring a nudge.
    reason: str | None

    @property
    def hold(self) -> Hold | None:
        return next(iter(self.holds), None)


def evaluate(member: Member, now: float, *, inline: bool = False, ignoring: tuple[Hold, ...] = ()) -> Verdict:
    holds = holds_on(member, now)
    for hold in _SKIPPED_INLINE if inline else ignoring:
        holds.pop(hold, None)
    released_at = max(holds.values(), default=now)
    if released_at >= FOREVER or not member.agenda.size:
        return Verdict(holds, FOREVER, None)
    idle_since = LONG_AGO if inline else member.idle_since
    settled_at = max(idle_since, member.unsynced_since) + (0 if inline else member.team.policy.settle)
    rows = _rows(member, idle_since)
    due_at = max(released_at, settled_at, min(rows.values()))
    return Verdict(holds, due_at, next(reason for reason, start in rows.items() if start <= due_at))


def _rows(member: Member, idle_since: float) -> dict[str, float]:
    """The reasons that can match, in order, each with the time from which it does."""
    agenda, team, policy = member.agenda, member.team, member.team.policy
    all_in_progress = agenda.in_progress == agenda.size
    rested_at = idle_since + policy.idle_grace
    rows: dict[str, float] = {}
    if member.manual_retry:
        rows["manual_retry"] = LONG_AGO
    if agenda.only_pickups:
        rows[PICKUP] = LONG_AGO
    left_one_open = agenda.size == 1 and all_in_progress and member.stall == "turn_settled"
    if member.traits.forgets_to_complete and not member.lead and left_one_open:
        rows["native_task_protocol_repair"] = LONG_AGO
    stale = "native_stale_in_progress" if all_in_progress else "native_stale_assigned_work"
    rows[stale] = max(member.unsynced_since + policy.stale_after, rested_at)
    if member.stall and team.mode != "auto":
        rows["targeted_recovery"] = rested_at
    elif member.stall:
        rows["shadow_ready"] = max(rested_at, _ready_at(team))
        if not member.episode.tried:
            rows[TRIAL] = rested_at
    return rows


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
        due_at = member.idle_since + member.team.policy.settle
        if not still_news:
            return Obstacle("withdrawn")
        return None if due_at <= now else Obstacle("not_idle_enough", due_at)
    if message.fingerprint != member.agenda.fingerprint:
        return Obstacle("agenda_changed")
    if not member.episode.spent:
        return Obstacle("episode_over")
    return None if verdict.due_at <= now else Obstacle("not_idle_enough", verdict.due_at)
