"""Small parts of the presenter's sentences."""

from datetime import datetime
from typing import Literal

from agentwatchd.core.model.decisions import Evidence
from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.spend import Spend

Tone = Literal["bad", "warn", "info", "good", "quiet"]  # The most urgent first.


def full_name(team: str, member: str | None) -> str:
    return f"{team}/{member}" if member else team


def as_clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def clock_time(at: float) -> str:
    """In this machine's zone."""
    return datetime.fromtimestamp(min(max(at, 0), 2**34)).strftime("%H:%M:%S")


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


def evidence_in_words(seen: Evidence) -> str:
    """As in `subagent "Explore a1", "Bash", 12 times since 14:02:11`."""
    parts = [f"subagent {quoted(seen['subagent'])}"] if seen["subagent"] else []
    parts += [quoted(seen["tool"])] if seen["tool"] else []
    parts += [f"{seen['count']} times since {clock_time(seen['since'])}"] if seen["count"] else []
    return ", ".join(parts)
