"""The rules' findings in plain sentences: what is so, and what would change it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from typing_extensions import TypedDict

from agentwatchd.core.model.decisions import Evidence, News, StuckTask, Trigger
from agentwatchd.core.model.events import Ending
from agentwatchd.core.model.state import Incident, Member, State, Team
from agentwatchd.core.model.times import FOREVER, format_duration, rfc3339
from agentwatchd.core.present.messages import WHY_STUCK, task_label
from agentwatchd.core.present.status import is_stalled
from agentwatchd.core.present.views import incidents, moment, reason_of, shown_hold
from agentwatchd.core.present.words import as_clause, evidence_in_words, full_name, spend_in_words
from agentwatchd.core.rules import escalation, stuck_boards, work
from agentwatchd.core.rules.activation import MESSAGE_REASONS, TEAM_NOTICE, notice_at
from agentwatchd.core.rules.budgets import BUDGETS
from agentwatchd.core.rules.escalation import BREAKER_OPEN, ESCALATIONS
from agentwatchd.core.rules.holds import holds_on
from agentwatchd.core.rules.jobs import NEWS
from agentwatchd.core.rules.plans import Plan, plan_for
from agentwatchd.core.rules.reasons import Verb
from agentwatchd.core.rules.trips import TRIPS

Kind = Literal["state", "evidence", "hold", "escalation", "next"]

_STATES: dict[State, str] = {
    "inactive": "It has left the team.",
    "caught_up": "It has nothing to do, so it will not be nudged.",
    "still_working": "It has {items} open, and reported that it is still working.",
    "blocked": "It has {items} open, and reported that it is blocked.",
    "needs_sync": "It has {items} open, and no current report.",
}
_CHECKS = {"passed": "passed", "failed": "failed", "unstartable": "could not be started"}
_ENDINGS: dict[Ending, str] = {
    "announces": "Its last turn ended as it was about to do more.",
    "progress": "Its last turn did a part of the work.",
    "offers": "Its last turn ended by asking whether to go on.",
    "unclear": "Its last turn did not say whether work is left.",
    "done": "Its last turn finished what was asked.",
    "needs_person": "Its last turn ended waiting for a person.",
    "degenerate": "Its last reply was garbled.",
}
_STALLS: dict[Trigger, str] = {
    "turn_settled": "A turn ended and left this agenda as it was.",
    "tool_finished": "A tool call finished and left this agenda as it was.",
    "runtime_activity": "It produced output and left this agenda as it was.",
}


class Finding(TypedDict):
    kind: Kind
    name: str
    text: str
    at: str | None  # When a hold ends, when an escalation's cause began, or when the next action is due.
    command: str | None


@dataclass(frozen=True, slots=True)
class Sentence:
    """Reads as `text`, then the time to or since `counts`, then `tail`. A page keeps that time current."""

    kind: Kind
    name: str
    text: str
    counts: float | None = None
    tail: str = ""
    command: str | None = None
    timeless: bool = False  # What it tells of does not end at the time that it counts.

    def finding(self, now: float) -> Finding:
        at, length = None, ""
        if self.counts is not None:
            length = format_duration(now - self.counts if self.kind == "escalation" else self.counts - now)
            at = None if self.timeless else moment(self.counts)
        text = self.text + length + self.tail
        return Finding(kind=self.kind, name=self.name, text=text, at=at, command=self.command)


class Attention(TypedDict):
    """An open escalation."""

    team: str
    member: str | None
    reason: str
    label: str
    since: str
    what: str
    remedy: str
    command: str | None


def command_for(verb: Verb | None, team: str, member: str | None) -> str | None:
    if verb is None or verb == "doctor":
        return verb and f"agentwatchd {verb}"
    name = full_name(team, member)
    return f"agentwatchd {verb} {'-- ' * name.startswith('-')}{shlex.quote(name)}"


def news_in_words(news: News) -> str:
    """With the check's result, the time and the cost, as far as there are any."""
    row = NEWS[news.reason]
    facts = [f"the check {_CHECKS[news.check]}"] if news.check else []
    facts += (
        [f"after {format_duration(news.at - news.since)}"]
        if row.ends_job and news.at - news.since > 5
        else []
    )
    facts += [spend_in_words(news.spend)] if news.spend.tokens else []
    return f"{row.says} ({'; '.join(facts)})" if facts else row.says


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


def attention(team: Team) -> Iterator[Attention]:
    """The open escalations of the team and of its members."""
    for member in (None, *team.members.values()):
        name = member.name if member else None
        for reason, incident in incidents(member or team).items():
            row = ESCALATIONS[reason]
            yield Attention(
                team=team.name,
                member=name,
                reason=reason,
                label=row.label,
                since=rfc3339(incident.since),
                what=what_happened(reason, incident.detail, incident.snags, incident.evidence, most=3),
                remedy=row.remedy,
                command=command_for(row.command, team.name, name),
            )


def explain(subject: Member | Team, now: float) -> list[Finding]:
    """Of a team, only what is wrong with its board."""
    found = escalations(subject) if isinstance(subject, Team) else sentences(subject, now)
    return [sentence.finding(now) for sentence in found]


def sentences(member: Member, now: float) -> Iterator[Sentence]:
    state, size = member.state(now), member.agenda.size
    items, text = f"{size} item{'s' * (size != 1)}", _STATES[state]
    if state == "caught_up" and work.can_be_asked_to_go_on(member):
        text = "It has no open item."
    elif state == "needs_sync" and not work.owes_agenda(member):
        text = "It has {items} left over from a request that is finished."
    yield Sentence("state", state, text.format(items=items))
    if member.root and (ending := member.root.ending):
        yield Sentence("evidence", ending, _ENDINGS[ending])
    if member.job:
        yield Sentence("evidence", "keep_going", "It is kept going for up to ", member.job.until, " more.")
    if member.lease and member.lease.until > now:
        yield Sentence(
            "evidence", "lease", "That report keeps nudges away for another ", member.lease.until, "."
        )
    if member.stall and is_stalled(member):
        yield Sentence("evidence", member.stall, _STALLS[member.stall])
    for hold, until in holds_on(member, now).items() if member.active else ():
        yield _hold(member, hold, until, now)
    yield from escalations(member)
    yield _next(member, now)


def escalations(subject: Member | Team) -> list[Sentence]:
    team, member = (subject.name, None) if isinstance(subject, Team) else (subject.team.name, subject.name)
    return [_escalation(reason, incident, team, member) for reason, incident in incidents(subject).items()]


def _escalation(reason: str, incident: Incident, team: str, member: str | None) -> Sentence:
    row, what = ESCALATIONS[reason], what_happened(reason, incident.detail, incident.snags, incident.evidence)
    command = command_for(row.command, team, member)
    return Sentence("escalation", reason, f"{what} (for ", incident.since, f"). {row.remedy}.", command)


def _hold(member: Member, name: str, until: float, now: float) -> Sentence:
    team, hold = member.team, shown_hold(name, member.team)
    whole_team = name == "paused" and team.pauses.get(member.key, now) <= now
    command = command_for(hold.command, team.name, None if whole_team else member.name)
    if until < FOREVER:
        return Sentence(
            "hold", name, f"{hold.says}. This ends in ", until, f", or when {hold.ends}.", command
        )
    text = f"{hold.says}. This ends when {hold.ends}."
    if name == BREAKER_OPEN and member.root and (cooled := member.root.breaker.open_until) > now:
        if cooled < FOREVER:
            return Sentence(
                "hold", name, f"{text} The cool-down ends in ", cooled, ".", command, timeless=True
            )
        text += " It has tripped too often for a cool-down, so only a reset will do."
    return Sentence("hold", name, text, command=command)


def _next(member: Member, now: float) -> Sentence:
    if message := member.outstanding:
        because = MESSAGE_REASONS[message.reason].says
        return Sentence("next", message.reason, f"A message is on its way, because {because}.")
    plan = _plan(member, now)
    if member.key in member.team.leads and (told_at := notice_at(member, now)) < plan.at:
        told_at = max(told_at, _news_at(member.team, now), now)
        plan = Plan(told_at, "notice", TEAM_NOTICE.name) if told_at < plan.at else plan
    if plan.at >= FOREVER:
        return Sentence("next", "nothing", "Nothing is planned.")
    return Sentence(
        "next", plan.reason, "Unless something changes, in ", plan.at, f" {_step(plan, member.team)}."
    )


def _plan(member: Member, now: float) -> Plan:
    return plan_for(member, escalation.causes(member, now), now)


def _news_at(team: Team, now: float) -> float:
    """When the team next has news for its lead. It reads the whole board, which a summary cannot afford."""
    plans = (_plan(member, now) for member in team.members.values() if not member.lead)
    budgets_spent = [plan.at for plan in plans if plan.reason in BUDGETS]
    return min([stuck_boards.raise_at(team, list(stuck_boards.stuck_tasks(team))), *budgets_spent])


def _step(plan: Plan, team: Team) -> str:
    if plan.action == "check":
        return "its work is checked"
    if plan.action in ("escalate", "news"):
        told = (
            "an alert is recorded but not sent (shadow mode)" if team.mode == "shadow" else "a person is told"
        )
        return f"{told}: {as_clause(reason_of(plan).says)}"
    what = {
        "nudge": "it is nudged",
        "notice": "it is sent a notice",
        "shadow_nudge": f"a nudge is recorded but not sent ({team.mode} mode)",
    }
    return f"{what[plan.action]}, because {MESSAGE_REASONS[plan.reason].says}"
