"""A journalled decision in words, for `tail`, the demo and the dashboard's logs."""

from typing import Any, NamedTuple

from agentwatchd.core.model.decisions import News, Outcome
from agentwatchd.core.model.times import format_duration
from agentwatchd.core.present.attention import what_happened
from agentwatchd.core.present.explain import news_in_words
from agentwatchd.core.present.words import Tone, as_clause, evidence_in_words
from agentwatchd.core.rules.activation import MESSAGE_REASONS
from agentwatchd.core.rules.holds import HOLDS
from agentwatchd.core.rules.jobs import NEWS
from agentwatchd.core.rules.reports import REFUSALS
from agentwatchd.core.rules.trips import TRIPS

Record = dict[str, Any]

_DELIVERIES: dict[Outcome, tuple[str, Tone]] = {
    "delivered": ("Delivered", "good"),
    "unconfirmed": ("Sent, unconfirmed", "warn"),
    "superseded": ("Called off", "quiet"),
    "undeliverable": ("Not delivered", "bad"),
}


class Headline(NamedTuple):
    title: str
    why: str
    tone: Tone


def in_words(record: Record) -> str:
    """The reason of a nudge, a notice, a trip, an escalation or a waking, as a clause."""
    match record["type"]:
        case "escalate":
            return as_clause(
                what_happened(
                    record["reason"], record.get("detail"), record["snags"], record.get("evidence"), most=3
                )
            )
        case "trip":
            seen = f" ({evidence_in_words(record['evidence'])})" if record.get("evidence") else ""
            return TRIPS[record["reason"]].says + seen
        case "news":
            return as_clause(news_in_words(News.model_validate(record)))
        case "woke":
            what = "the clock was set back by" if record["away"] < 0 else "the daemon was not watching for"
            return f"{what} {format_duration(abs(record['away']))}"
    return MESSAGE_REASONS[record["reason"]].says


def headline(record: Record) -> Headline | None:
    """None for an event."""
    reason, shadow = record.get("reason", ""), record.get("shadow")
    match record["type"]:
        case "nudge":
            return Headline(
                "Would have nudged" if shadow else "Nudged", f"Because {in_words(record)}.", "info"
            )
        case "notice":
            return Headline("Told the lead", f"Because {in_words(record)}.", "info")
        case "delivery":
            title, tone = _DELIVERIES[record["outcome"]]
            return Headline(
                title, HOLDS[reason].label if reason in HOLDS else _plain(reason).capitalize(), tone
            )
        case "accept":
            tone = "warn" if record["state"] == "blocked" else "good"
            return Headline(f"Reported {_plain(record['state'])}", record.get("note") or "", tone)
        case "refuse":
            return Headline("Report refused", f"{REFUSALS[reason].says}.", "warn")
        case "trip":
            return Headline("Would have halted" if shadow else "Halted", f"For {in_words(record)}.", "bad")
        case "escalate":
            what = what_happened(reason, record.get("detail"), record["snags"], record.get("evidence"))
            return Headline("Would have escalated" if shadow else "Escalated", f"{what}.", "bad")
        case "resolve":
            return Headline(
                "Resolved", f"No longer so: {as_clause(what_happened(reason, None, []))}.", "good"
            )
        case "warn":
            return Headline("Warned", f"Of repeats: {evidence_in_words(record['evidence'])}.", "warn")
        case "check":
            return Headline("Check started", "", "quiet")
        case "checked":
            passed, took = record["outcome"] == "passed", f"After {format_duration(record['seconds'])}."
            return Headline(f"Check {record['outcome']}", took, "good" if passed else "warn")
        case "news":
            what = news_in_words(News.model_validate(record))
            return Headline(NEWS[reason].label, f"{what}.", "good" if NEWS[reason].good else "warn")
        case "stall":
            return Headline("Agenda unchanged", "", "quiet")
        case "forget":
            return Headline("Old sessions forgotten", "", "quiet")
    return None


def _plain(code_name: str) -> str:
    return code_name.replace("_", " ")
