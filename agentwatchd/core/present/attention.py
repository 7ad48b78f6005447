"""What needs a person now: one entry for each member, and one for a stuck board."""

import shlex
from collections.abc import Iterable

from typing_extensions import TypedDict

from agentwatchd.core.model.decisions import Evidence, StuckTask
from agentwatchd.core.model.state import Incident, Member, Team
from agentwatchd.core.model.times import LONG_AGO, rfc3339
from agentwatchd.core.present.messages import WHY_STUCK, task_label
from agentwatchd.core.present.places import Place, place_of
from agentwatchd.core.present.words import evidence_in_words, full_name
from agentwatchd.core.rules import stuck_boards
from agentwatchd.core.rules.budgets import BUDGETS
from agentwatchd.core.rules.escalation import BOARD_STUCK, BREAKER_OPEN, ESCALATIONS
from agentwatchd.core.rules.reasons import Verb
from agentwatchd.core.rules.trips import TRIPS

# It goes on doing harm; it cannot go on without a person; anything else.
_RANKS = {"halt_failed": 0} | dict.fromkeys(
    (BREAKER_OPEN, "session_lost", "host_error", "waiting_on_human", "member_blocked", "degenerate_reply"), 1
)
_LOWEST_RANK = 2
# These stay open through a turn, in case it comes to nothing. Meanwhile a person has nothing to do.
_WHILE_IDLE = frozenset({"member_blocked", "rate_limited", *BUDGETS})


class Attention(TypedDict):
    """The worst of a member's open escalations, or a team's stuck board."""

    team: str
    member: str | None
    reason: str
    label: str
    rank: int  # The lower, the worse.
    since: str
    raised_at: str
    what: str
    remedy: str
    command: str | None
    also: list[str]  # The labels of its other escalations.
    place: Place | None


def command_on(verb: str, team: str, member: str | None) -> str:
    name = full_name(team, member)
    return f"agentwatchd {verb} {'-- ' * name.startswith('-')}{shlex.quote(name)}"


def command_for(verb: Verb | None, team: str, member: str | None) -> str | None:
    if verb is None or verb == "doctor":
        return verb and f"agentwatchd {verb}"
    return command_on(verb, team, member)


def remedy_for(reason: str, detail: str | None) -> str:
    if (reason, detail) == (BREAKER_OPEN, "spend"):
        return "A job's cap ends with it, so set any new one with keep-going; to go on, reset the breaker"
    return ESCALATIONS[reason].remedy


def remedy_command(reason: str, subject: Member | Team) -> str | None:
    """Where the remedy is to look at its session, and that has a pane, the command that goes there."""
    verb = ESCALATIONS[reason].command
    if isinstance(subject, Team):
        return command_for(verb, subject.name, None)
    if verb == "explain" and subject.root and subject.root.pane:
        return command_on("attach", subject.team.name, subject.name)
    return command_for(verb, subject.team.name, subject.name)


def what_happened(
    reason: str, detail: str | None, stuck: list[StuckTask], evidence: Evidence | None = None, most: int = 10
) -> str:
    """An escalation's sentence, with its tasks, its `detail` or what was seen of a loop."""
    row = ESCALATIONS[reason]
    what, seen = row.says, f" ({evidence_in_words(evidence)})" if evidence else ""
    if stuck:
        named = [f"{task_label(each)} {WHY_STUCK[each['kind']]}" for each in stuck[:most]]
        return f"{what}: {'; '.join(named)}" + (f"; and {len(stuck) - most} more" if stuck[most:] else "")
    if detail and reason == BREAKER_OPEN:
        return f"{what} for {TRIPS[detail].says}{seen}"
    return f"{what}: {row.words(detail)}" if detail else what + seen


def incidents(subject: Member | Team) -> dict[str, Incident]:
    """The open escalations, by reason."""
    if isinstance(subject, Member):
        return subject.escalations
    return {BOARD_STUCK: subject.stuck} if subject.stuck else {}


def stuck_now(team: Team) -> list[StuckTask]:
    """The tasks of its open escalation that have not been mended since."""
    if team.stuck is None:
        return []
    named = {each["task"] for each in team.stuck.snags}
    return [each for _, each in stuck_boards.stuck_tasks(team) if each["task"] in named]


def tasks_of(subject: Member | Team) -> list[StuckTask]:
    """Those that the subject's escalation is about."""
    return stuck_now(subject) if isinstance(subject, Team) else []


def pressing(subject: Member | Team) -> dict[str, Incident]:
    """The open escalations that still need a person, the worst and newest first."""
    found = [
        (reason, incident)
        for reason, incident in incidents(subject).items()
        if not incident.dismissed and not (reason in _WHILE_IDLE and _is_working_again(subject))
    ]
    return dict(sorted(found, key=lambda each: (_RANKS.get(each[0], _LOWEST_RANK), -each[1].raised_at)))


def _is_working_again(subject: Member | Team) -> bool:
    """A turn's opening clears a rate limit's end, so one that is set is being waited out within the turn."""
    if isinstance(subject, Team) or not subject.busy:
        return False
    return subject.holds.rate_limit is None or subject.holds.rate_limit.until == LONG_AGO


def call_for(subject: Member | Team) -> Attention | None:
    if not (incidents(subject) and (found := pressing(subject))):
        return None
    (reason, incident), *others = found.items()
    row, member = ESCALATIONS[reason], subject if isinstance(subject, Member) else None
    return Attention(
        team=member.team.name if member else subject.name,
        member=member.name if member else None,
        reason=reason,
        label=row.label,
        rank=_RANKS.get(reason, _LOWEST_RANK),
        since=rfc3339(incident.since),
        raised_at=rfc3339(incident.raised_at),
        what=what_happened(reason, incident.detail, tasks_of(subject), incident.evidence, most=3),
        remedy=remedy_for(reason, incident.detail),
        command=remedy_command(reason, subject),
        also=[ESCALATIONS[other].label for other, _ in others],
        place=place_of(member) if member else None,
    )


def in_order(calls: Iterable[Attention]) -> list[Attention]:
    """The worst first, and among equals the newest."""
    return sorted(calls, key=lambda each: (-each["rank"], each["raised_at"]), reverse=True)
