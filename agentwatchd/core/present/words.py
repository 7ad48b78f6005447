"""Small parts of the presenter's sentences."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal

from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.spend import Spend
from agentwatchd.core.model.times import HOUR

if TYPE_CHECKING:  # Every command imports this module, and the decisions' models are slow to load.
    from agentwatchd.core.model.decisions import Evidence

Tone = Literal["bad", "warn", "info", "good", "quiet"]  # The most urgent first.


def full_name(team: str, member: str | None) -> str:
    return f"{team}/{member}" if member else team


def as_clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _local(at: float) -> datetime:
    return datetime.fromtimestamp(min(max(at, 0), 2**34))


def clock_time(at: float) -> str:
    """In this machine's zone."""
    return _local(at).strftime("%H:%M:%S")


def time_of_day(at: float, now: float) -> str:
    """As in `14:00`, in this machine's zone, with the date unless it is within 12 hours or today."""
    moment = _local(at)
    is_near = abs(at - now) < 12 * HOUR or moment.date() == _local(now).date()
    return f"{moment:%H:%M}" if is_near else f"{moment:%b} {moment.day} {moment:%H:%M}"


def spend_in_words(spend: Spend) -> str:
    """As in `1.2M tokens, about $3.40`."""
    scale, unit = next(
        each
        for each in ((10**9, "B"), (10**6, "M"), (10**3, "k"), (1, ""))
        if max(spend.tokens, 1) >= each[0]
    )
    tokens = (
        f"{spend.tokens / scale:.3g}{unit} tokens"
        if spend.tokens / scale < 999
        else f"{spend.tokens:,} tokens"
    )
    if spend.unpriced and not spend.cost:
        return tokens
    return f"{tokens}, {'at least ' if spend.unpriced else 'about ' * spend.estimated}${spend.cost:,.2f}"


def evidence_in_words(seen: "Evidence") -> str:
    """As in `subagent "Explore a1", "Bash", 12 times since 14:02:11`."""
    parts = [f"subagent {quoted(seen['subagent'])}"] if seen["subagent"] else []
    parts += [quoted(seen["tool"])] if seen["tool"] else []
    parts += [f"{seen['count']} times since {clock_time(seen['since'])}"] if seen["count"] else []
    return ", ".join(parts)


def todos_in_words(todos: list[dict[str, str]]) -> str:
    still_open = sum(todo["status"] in ("pending", "in_progress") for todo in todos)
    return f"{still_open} of {len(todos)} open"
