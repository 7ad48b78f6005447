"""A journal record in a few words."""

from typing import Any, get_args

from agentwatchd.cli.api import Record
from agentwatchd.cli.table import Style
from agentwatchd.core.model.decisions import Decision
from agentwatchd.core.model.names import printable, quoted
from agentwatchd.core.model.times import FOREVER, format_duration
from agentwatchd.core.present.records import in_words
from agentwatchd.core.present.words import evidence_in_words, todos_in_words

DECISIONS = frozenset(kind.model_fields["type"].default for kind in get_args(Decision))
STYLES: dict[str, Style] = {
    "nudge": "yellow",
    "notice": "yellow",
    "trip": "red",
    "escalate": "red",
    "warn": "yellow",
    "resolve": "green",
    "accept": "green",
}
_COMMON = frozenset({"seq", "type", "team", "member", "at", "received", "id"})


def describe(record: Record) -> str:
    return printable(_summary(record)) + " (shadow)" * (
        record["type"] in DECISIONS and bool(record.get("shadow"))
    )


def _summary(record: Record) -> str:
    reason = record.get("reason", "")
    match record["type"]:
        case "nudge" | "notice" | "trip" | "escalate" | "news":
            return f"{reason}: {in_words(record)}"
        case "warn":
            return f"{reason}: {evidence_in_words(record['evidence'])}"
        case "stall" | "refuse" | "resolve":
            return str(reason)
        case "delivery":
            return ": ".join(filter(None, (record["outcome"], reason)))
        case "woke":
            return in_words(record)
        case "task_updated":
            return _fields(record["task"], record["received"])
        case "todos_replaced":
            return todos_in_words(record["todos"])
    return _fields({key: value for key, value in record.items() if key not in _COMMON}, record["received"])


def _fields(fields: Record, now: float) -> str:
    return " ".join(f"{key}={_value(key, value, now)}" for key, value in fields.items() if value)


def _value(key: str, value: Any, now: float) -> str:
    if key in ("until", "retry_at"):
        return f"+{format_duration(value - now)}" if value < FOREVER else "never"
    if isinstance(value, dict):
        return f"({_fields(value, now)})"
    text = ",".join(value) if isinstance(value, list) else str(value)
    return quoted(text, 80) if " " in printable(text) or len(text) > 80 else text
