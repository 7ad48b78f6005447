"""The rules' findings in plain sentences: what is so, and what would change it."""

import shlex
from typing import NamedTuple

from typing_extensions import TypedDict

from agentwatchd.core.model.decisions import Snag
from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.state import Incident, Member
from agentwatchd.core.model.times import FOREVER, format_duration
from agentwatchd.core.present.messages import SNAGS, task_label
from agentwatchd.core.present.views import NextAction, moment, next_action
from agentwatchd.core.rules.activation import evaluate
from agentwatchd.core.rules.holds import Hold


class Wording(NamedTuple):
    what: str
    remedy: str
    command: str | None = None  # Takes the member's name.


HOLDS: dict[Hold, Wording] = {
    "paused": Wording("An operator paused it", "it is resumed", "resume"),
    "blind": Wording("Its host's feed is lost, so its state is unknown", "the feed is back", "doctor"),
    "offline": Wording("It has no live session", "a session starts"),
    "breaker_open": Wording(
        "Its circuit breaker has tripped", "it is reset, or a turn opens after the cool-down", "reset"
    ),
    "waiting_on_human": Wording("It is waiting for a permission or an answer", "a person responds"),
    "busy": Wording("It is working", "its turn ends"),
    "interrupted": Wording("A person stopped its last turn", "a person starts a turn", "nudge"),
    "asked": Wording("Its last turn ended on a question to its user", "a person starts a turn", "nudge"),
    "host_error": Wording("Its last turn failed in a way that a nudge cannot mend", "a turn opens", "nudge"),
    "rate_limited": Wording("Its provider has rate-limited it", "a turn opens", "nudge"),
    "background_work": Wording("It left background work running", "a turn opens", "nudge"),
    "headless": Wording("It is a headless run, which cannot be woken", "it runs under `agentwatchd run`"),
    "attended": Wording("A person has been typing in its session", "an operator asks for a nudge", "nudge"),
    "opencode_quiet_window": Wording(
        "OpenCode is left alone early in a task", "nothing is in progress any more", "nudge"
    ),
    "episode_spent": Wording(
        "It has had its one nudge for this idle stretch",
        "it takes a turn, reports or makes progress",
        "nudge",
    ),
    "cooldown": Wording("It was nudged about this agenda a short while ago", "its agenda changes", "nudge"),
    "suppressed": Wording("It has used up a budget of nudges", "that budget is reset", "nudge"),
}

ACTIVATIONS = {
    "manual_retry": "an operator asked for it",
    "review_pickup_required": "a review is waiting for it to start",
    "native_task_protocol_repair": "its Codex turn ended with its one task still in progress",
    "native_stale_in_progress": "its work in progress has stood still without a report",
    "native_stale_assigned_work": "its assigned work has stood still without a report",
    "targeted_recovery": "it stopped with work left and did not report",
    "shadow_ready": "it stopped with work left, and the team has been observed for long enough",
    "team_notice": "it leads a team that needs its attention",
}

_SUPPRESSED = "Look at its session; to try again, ask for a nudge"
ESCALATIONS = {
    "work_sync_suppressed_no_accepted_report": Wording(
        "Repeated nudges about the same work brought no report, so they have stopped", _SUPPRESSED, "nudge"
    ),
    "no_progress": Wording("Repeated nudges brought no progress, so they have stopped", _SUPPRESSED, "nudge"),
    "daily_limit": Wording("It has had all of its nudges for a day", _SUPPRESSED, "nudge"),
    "nudge_unanswered": Wording("A nudge did not wake it", _SUPPRESSED, "nudge"),
    "undeliverable": Wording(
        "A nudge could not be delivered", "Connect its host or set a webhook, then ask for a nudge", "nudge"
    ),
    "member_blocked": Wording(
        "It reports that it is blocked", "Clear the obstacle, then ask for a nudge", "nudge"
    ),
    "waiting_on_human": Wording("It is waiting for a person", "Answer it in its session", "explain"),
    "rate_limited": Wording(
        "It has been rate-limited for a long time", "Wait, or raise the limit and ask for a nudge", "nudge"
    ),
    "turn_hung": Wording(
        "Its turn has gone silent", "Look at its session, and stop the turn there", "explain"
    ),
    "tool_hung": Wording(
        "A tool call has gone silent", "Look at its session, and stop the call there", "explain"
    ),
    "host_error": Wording(
        "Its turn ended in a fatal error, such as a bad key", "Mend the cause, then ask for a nudge", "nudge"
    ),
    "feed_lost": Wording("Its host's feed is lost", "Check that the host is running", "doctor"),
    "member_offline": Wording(
        "It has work and no session", "Start its session, or reassign the work", "explain"
    ),
    "overdue": Wording(
        "It has had open work for hours without progress", "Look at what it is doing", "explain"
    ),
    "halt_failed": Wording(
        "It is still taking steps after being halted", "Stop its process by hand", "explain"
    ),
    "breaker_open": Wording("It was halted", "Remove the cause of the loop, then reset the breaker", "reset"),
    "board_stuck": Wording("Some tasks are on nobody's agenda", "Assign or mend them", "task list"),
}

TRIPS = {
    "step_storm": "taking steps faster than any real work does",
    "empty_steps": "taking steps without calling a model",
    "repetition": "repeating the same calls with the same results",
}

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


def what_happened(reason: str, detail: str | None, snags: list[Snag], most: int = 10) -> str:
    """`detail` is a trip's rule, or a blocked member's note."""
    what = ESCALATIONS[reason].what
    if snags:
        named = [f"{task_label(snag)} {SNAGS[snag['kind']]}" for snag in snags[:most]]
        return f"{what}: {'; '.join(named)}" + (
            f"; and {len(snags) - most} more" if len(snags) > most else ""
        )
    if detail and reason == "breaker_open":
        return f"{what} for {TRIPS[detail]}"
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
    return [*findings, _explain_next(member, next_action(member, verdict, now))]


def _explain_hold(member: Member, hold: Hold, until: float, now: float) -> Finding:
    wording, team = HOLDS[hold], member.team
    ends = f"in {format_duration(until - now)}, or when" if until < FOREVER else "when"
    text = f"{wording.what}. This ends {ends} {wording.remedy}."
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
        what = ESCALATIONS[reason].what
        text = f"{wait} a person is told: {what[0].lower()}{what[1:]}."
    elif coming["action"] == "deliver":
        text = f"A message is on its way, because {ACTIVATIONS[reason]}."
    elif coming["action"] == "nudge":
        text = f"{wait} it is nudged, because {ACTIVATIONS[reason]}."
    else:
        text = f"{wait} a nudge is recorded but not sent ({member.team.mode} mode), "
        text += f"because {ACTIVATIONS[reason]}."
    return Finding(kind="next", name=reason, text=text, at=coming["at"], command=None)
