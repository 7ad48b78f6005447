"""Short labels for the rules' code names, and `core.explain`'s sentences with durations that tick."""

import re
from typing import Any

from typing_extensions import TypedDict

from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.present.explain import Finding, what_happened
from agentwatchd.core.present.views import moment
from agentwatchd.core.rules.activation import MESSAGE_REASONS
from agentwatchd.core.rules.holds import HOLDS
from agentwatchd.core.rules.reports import REFUSALS
from agentwatchd.core.rules.trips import TRIPS

_OUTCOMES = {
    "delivered": ("Delivered", "good"),
    "unconfirmed": ("Sent, unconfirmed", "warn"),
    "superseded": ("Called off", "quiet"),
    "undeliverable": ("Not delivered", "bad"),
}
_REPORTS = {"still_working": "still working", "blocked": "blocked", "caught_up": "caught up"}
_LAST_DURATION = re.compile(r"(.*\b(?:in|for|another) )(?:\d+(?:ms|[dhms]))+(.*)", re.DOTALL)


class Sentence(TypedDict):
    """Reads as `text`, then the time to or since `at`, then `tail`."""

    kind: str
    name: str
    text: str
    at: str | None
    tail: str
    command: str | None


def sentence(finding: Finding, member: Member | None = None) -> Sentence:
    at = finding["at"]
    if member and member.root and (finding["kind"], finding["name"]) == ("hold", "breaker_open"):
        at = moment(member.root.breaker.open_until)  # The hold has no end, but its cool-down has.
    split = _LAST_DURATION.fullmatch(finding["text"]) if at else None
    return Sentence(
        kind=finding["kind"],
        name=finding["name"],
        text=split[1] if split else finding["text"],
        at=at if split else None,
        tail=split[2] if split else "",
        command=finding["command"],
    )


def hold_label(hold: str, team: Team) -> str:
    nothing_was_sent = team.mode == "shadow" and hold in ("episode_spent", "cooldown")
    return "Nudged in shadow" if nothing_was_sent else HOLDS[hold].label


def is_stalled(member: Member) -> bool:
    return member.stall is not None and not member.busy


def status(member: Member, now: float) -> tuple[str, str]:
    """A member in a word or two, and the tone to show it in."""
    state = member.state(now)
    if state == "inactive":
        return "Left", "quiet"
    if member.root and member.root.breaker.reason:
        return "Halted", "bad"
    if member.blind_since is not None:
        return "Unknown", "warn"
    if member.asking:
        return "Waiting", "warn"
    if member.busy:
        return "Working", "good"
    if state == "needs_sync":
        return ("Stalled", "warn") if is_stalled(member) else ("Has work", "info")
    return {
        "caught_up": ("Caught up", "quiet"),
        "still_working": ("Reported working", "good"),
        "blocked": ("Blocked", "bad"),
    }[state]


def headline(record: dict[str, Any]) -> tuple[str, str, str] | None:
    """A decision's title, its reason and its tone; None for an event."""
    reason, shadow = record.get("reason", ""), record.get("shadow")
    match record["type"]:
        case "nudge":
            return (
                "Would have nudged" if shadow else "Nudged",
                f"Because {MESSAGE_REASONS[reason].says}.",
                "info",
            )
        case "notice":
            return "Told the lead", f"Because {MESSAGE_REASONS[reason].says}.", "info"
        case "delivery":
            title, tone = _OUTCOMES[record["outcome"]]
            return (
                title,
                HOLDS[reason].label if reason in HOLDS else reason.replace("_", " ").capitalize(),
                tone,
            )
        case "accept":
            tone = "warn" if record["state"] == "blocked" else "good"
            return f"Reported {_REPORTS[record['state']]}", record.get("note") or "", tone
        case "refuse":
            return "Report refused", f"{REFUSALS[reason].says}.", "warn"
        case "trip":
            return "Would have halted" if shadow else "Halted", f"For {TRIPS[reason].says}.", "bad"
        case "escalate":
            what = what_happened(reason, record.get("detail"), record["snags"])
            return "Would have escalated" if shadow else "Escalated", f"{what}.", "bad"
        case "resolve":
            return "Resolved", f"No longer so: {what_happened(reason, None, [])}.", "good"
        case "stall":
            return "Agenda unchanged", "", "quiet"
        case "forget":
            return "Old sessions forgotten", "", "quiet"
    return None
