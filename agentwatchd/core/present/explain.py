"""The rules' findings in plain sentences: what is so, and what would change it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from typing_extensions import TypedDict

from agentwatchd.core.model.decisions import News, Trigger
from agentwatchd.core.model.events import Ending
from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.state import Incident, Member, Team
from agentwatchd.core.model.times import FOREVER, format_duration
from agentwatchd.core.present.attention import (
    command_for,
    pressing,
    remedy_command,
    remedy_for,
    tasks_of,
    what_happened,
)
from agentwatchd.core.present.status import can_be_woken, is_stalled, leftover_todos, state_of, status_of
from agentwatchd.core.present.views import moment, pending_tool, reason_of, shown_hold
from agentwatchd.core.present.words import as_clause, counted, spend_in_words
from agentwatchd.core.rules import escalation, stuck_boards
from agentwatchd.core.rules.activation import MESSAGE_REASONS, TEAM_NOTICE, notice_at
from agentwatchd.core.rules.budgets import BUDGETS
from agentwatchd.core.rules.escalation import BREAKER_OPEN, ESCALATIONS
from agentwatchd.core.rules.holds import holds_on
from agentwatchd.core.rules.jobs import NEWS
from agentwatchd.core.rules.plans import Plan, plan_for

Kind = Literal["state", "evidence", "hold", "escalation", "next"]

RESUME_ALL = "agentwatchd resume --all"
_STANDING_STILL = ("waiting", "rate_limited", "retrying", "silent", "unknown")  # Though a turn is open.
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


def news_in_words(news: News) -> str:
    """With the check's result, the time and the cost, as far as there are any."""
    row = NEWS[news.reason]
    facts = [f"the check {_CHECKS[news.check]}"] if news.check else []
    facts += (
        [f"after {format_duration(news.at - news.since)}"]
        if (row.ends_job or news.reason == "spend_warning") and news.at - news.since > 5
        else []
    )
    facts += [spend_in_words(news.spend)] if news.spend.tokens else []
    return f"{row.says} ({'; '.join(facts)})" if facts else row.says


def explain(subject: Member | Team, now: float) -> list[Finding]:
    """Of a team, only what is wrong with its board."""
    found = escalations(subject) if isinstance(subject, Team) else sentences(subject, now)
    return [sentence.finding(now) for sentence in found]


def sentences(member: Member, now: float) -> Iterator[Sentence]:
    status = status_of(member, now)
    yield Sentence("state", state_of(member, now), f"{status.in_words(member, now)}. {_agenda(member, now)}")
    yield from _evidence(member, now)
    for hold, until in holds_on(member, now).items() if member.active else ():
        if hold != "busy" or status.name not in _STANDING_STILL:
            yield _hold(member, hold, until, now)
    yield from escalations(member)
    for reason in sorted(member.escalations.keys() - pressing(member).keys()):
        why = "was dismissed" if member.escalations[reason].dismissed else "stays open, though it is working"
        yield Sentence("evidence", reason, f"Its alert ({ESCALATIONS[reason].label}) {why}.")
    yield _next(member, now)


def _agenda(member: Member, now: float) -> str:
    state, items = member.state(now), counted(member.agenda.size, "item")
    if state == "inactive":
        return "Its session now belongs to a team." if member.team.solo else "It has left the team."
    if state == "caught_up":
        others = len(member.team.board.by_person.get(member.key, ()))
        return f"It has {counted(others, 'task')} waiting on others." if others else "It has no open item."
    if state != "needs_sync":
        return f"It has {items} open, and reported that it is {state.replace('_', ' ')}."
    if leftover_todos(member):
        return f"It has {items} left over from a request that is finished."
    return f"It has {items} open" + (", and no current report." if member.agenda.has_tasks else ".")


def _evidence(member: Member, now: float) -> Iterator[Sentence]:
    root, last = member.root, member.last_root
    if last and (ending := last.ending):
        yield Sentence("evidence", ending, _ENDINGS[ending])
    if tool := pending_tool(member):
        yield Sentence("evidence", "pending_tool", f"Its call to {quoted(tool['name'])} has not ended.")
    if member.job:
        yield Sentence(
            "evidence", "keep_going", "It is kept going for up to ", member.job.until, _terms(member)
        )
    if member.lease and member.lease.until > now:
        yield Sentence(
            "evidence", "lease", "That report keeps nudges away for another ", member.lease.until, "."
        )
    if member.stall and is_stalled(member) and not (root and root.ending):
        yield Sentence("evidence", member.stall, _STALLS[member.stall])
    if root and not root.headless and not can_be_woken(member):
        yield Sentence("evidence", "not_wakeable", "Its session cannot be woken once a turn has ended.")


def _terms(member: Member) -> str:
    """Completes the sentence about a job."""
    caps = [f"${member.max_cost:,.2f}"] if member.max_cost else []
    caps += [f"{member.max_tokens:,} tokens"] if member.max_tokens else []
    until = f", until {quoted(member.check_command)} passes" if member.check_command else ""
    within = f", within {' and '.join(caps)}" if caps else ""
    spent = f" The job has used {spend_in_words(member.metered)}." if member.metered.tokens else ""
    return f" more{until}{within}.{spent}"


def escalations(subject: Member | Team) -> list[Sentence]:
    """Those that need a person, the worst first."""
    return [_escalation(reason, incident, subject) for reason, incident in pressing(subject).items()]


def _escalation(reason: str, incident: Incident, subject: Member | Team) -> Sentence:
    what = what_happened(reason, incident.detail, tasks_of(subject), incident.evidence)
    remedy, command = remedy_for(reason, incident.detail), remedy_command(reason, subject)
    return Sentence("escalation", reason, f"{what} (for ", incident.since, f"). {remedy}.", command)


def _hold(member: Member, name: str, until: float, now: float) -> Sentence:
    team, hold = member.team, shown_hold(name, member.team)
    whole_team = name == "paused" and team.pauses.get(member.key, now) <= now
    command = command_for(hold.command, team.name, None if whole_team else member.name)
    if name == "paused" and team.all_paused_until > now:
        command = RESUME_ALL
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
