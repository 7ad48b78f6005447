"""The rules' findings in plain sentences: what is so, and what would change it."""

import shlex

from typing_extensions import TypedDict

from agentwatchd.core.model.decisions import StuckTask
from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.state import Incident, Member
from agentwatchd.core.model.times import FOREVER, format_duration
from agentwatchd.core.present.messages import WHY_STUCK, task_label
from agentwatchd.core.present.views import NextAction, moment, next_action
from agentwatchd.core.rules.activation import MESSAGE_REASONS, evaluate
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.core.rules.holds import HOLDS
from agentwatchd.core.rules.trips import TRIPS

_STATES = {
    "inactive": "It has left the team.",
    "caught_up": "It has nothing to do, so it will not be nudged.",
    "still_working": "It has {items} open, and reported that it is still working.",
    "blocked": "It has {items} open, and reported that it is blocked.",
    "needs_sync": "It has {items} open, and no current report.",
}
_STALLS = {
    "turn_settled": "A turn ended and left this agenda as it was.",
    "tool_finished": "A tool call finished and left this agenda as it was.",
    "runtime_activity": "It produced output and left this agenda as it was.",
}


class Finding(TypedDict):
    kind: str  # state, evidence, hold, escalation or next
    name: str
    text: str
    at: str | None  # When a hold ends, when an escalation's cause began, or when the next action is due.
    command: str | None


def command_for(verb: str | None, team: str, member: str | None) -> str | None:
    if verb is None or verb == "doctor":
        return verb and f"agentwatchd {verb}"
    name = f"{team}/{member}" if member else team
    return f"agentwatchd {verb} {'-- ' * name.startswith('-')}{shlex.quote(name)}"


def what_happened(reason: str, detail: str | None, snags: list[StuckTask], most: int = 10) -> str:
    """`detail` is a trip's rule, or a blocked member's note."""
    what = ESCALATIONS[reason].says
    if snags:
        named = [f"{task_label(snag)} {WHY_STUCK[snag['kind']]}" for snag in snags[:most]]
        return f"{what}: {'; '.join(named)}" + (
            f"; and {len(snags) - most} more" if len(snags) > most else ""
        )
    if detail and reason == "breaker_open":
        return f"{what} for {TRIPS[detail].says}"
    return f"{what}: {quoted(detail, 500)}" if detail else what


def explain_incident(reason: str, incident: Incident, team: str, member: str | None, now: float) -> Finding:
    wording, age = ESCALATIONS[reason], format_duration(now - incident.since)
    return Finding(
        kind="escalation",
        name=reason,
        text=f"{what_happened(reason, incident.detail, incident.snags)} (for {age}). {wording.remedy}.",
        at=moment(incident.since),
        command=command_for(wording.command, team, member),
    )


def explain(member: Member, now: float) -> list[Finding]:
    team, verdict, state = member.team, evaluate(member, now), member.state(now)
    items = f"{member.agenda.size} item{'s' * (member.agenda.size != 1)}"
    findings = [
        Finding(kind="state", name=state, text=_STATES[state].format(items=items), at=None, command=None)
    ]
    if member.lease and member.lease.until > now:
        text = f"That report keeps nudges away for another {format_duration(member.lease.until - now)}."
        findings.append(
            Finding(kind="evidence", name="lease", text=text, at=moment(member.lease.until), command=None)
        )
    if member.stall and not member.busy:
        findings.append(
            Finding(kind="evidence", name=member.stall, text=_STALLS[member.stall], at=None, command=None)
        )
    for hold, until in verdict.holds.items() if member.active else ():
        findings.append(_explain_hold(member, hold, until, now))
    for reason, incident in member.escalations.items():
        findings.append(explain_incident(reason, incident, team.name, member.name, now))
    return [*findings, _explain_next(member, next_action(member, now))]


def _explain_hold(member: Member, hold: str, until: float, now: float) -> Finding:
    wording, team = HOLDS[hold], member.team
    ends = f"in {format_duration(until - now)}, or when" if until < FOREVER else "when"
    text = f"{wording.says}. This ends {ends} {wording.ends}."
    if hold == "breaker_open" and member.root and (cooled := member.root.breaker.open_until) > now:
        text += (
            f" The cool-down ends in {format_duration(cooled - now)}."
            if cooled < FOREVER
            else (" It has tripped too often for a cool-down, so only a reset will do.")
        )
    whole_team = hold == "paused" and team.pauses.get(member.key, now) <= now
    command = command_for(wording.command, team.name, None if whole_team else member.name)
    return Finding(kind="hold", name=hold, text=text, at=moment(until), command=command)


def _explain_next(member: Member, coming: NextAction | None) -> Finding:
    if coming is None:
        return Finding(kind="next", name="nothing", text="Nothing is planned.", at=None, command=None)
    reason, wait = coming["reason"], f"Unless something changes, in {format_duration(coming['in_seconds'])}"
    if coming["action"] == "escalate":
        what = ESCALATIONS[reason].says
        text = f"{wait} a person is told: {what[0].lower()}{what[1:]}."
    elif coming["action"] == "deliver":
        text = f"A message is on its way, because {MESSAGE_REASONS[reason].says}."
    elif coming["action"] == "notice":
        text = f"{wait} it is sent a notice, because {MESSAGE_REASONS[reason].says}."
    elif coming["action"] == "nudge":
        text = f"{wait} it is nudged, because {MESSAGE_REASONS[reason].says}."
    else:
        text = f"{wait} a nudge is recorded but not sent ({member.team.mode} mode), "
        text += f"because {MESSAGE_REASONS[reason].says}."
    return Finding(kind="next", name=reason, text=text, at=coming["at"], command=None)
