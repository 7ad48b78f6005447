"""What a thread's model calls used, from the running totals that the app-server gives."""

from contextlib import suppress

from pydantic import ValidationError

from agentwatchd.hosts.codex.wire import Tokens, TokenUsage
from agentwatchd.sessions import observations as seen

NO_TOTALS = "-"  # The cursor of a call that a hook told of. Earlier totals would count it again.


def usage_of(model: str, used: Tokens, cursor: str = NO_TOTALS, at: float | None = None) -> seen.Usage:
    """Codex's input includes what was read from the cache or written to it, and its output the reasoning."""
    read, written = used.cached_input_tokens, used.cache_write_input_tokens
    fresh = max(used.input_tokens - read - written, 0)
    return seen.Usage(model, fresh, used.output_tokens, read, written, cursor=cursor, at=at)


def totals_at(cursor: str | None) -> Tokens | None:
    with suppress(ValueError, ValidationError):
        return Tokens.model_validate(dict(zip(Tokens.model_fields, (cursor or "").split(), strict=True)))
    return None


class Meter:
    """Counting by totals makes up for calls that were missed, and a repeated notification adds nothing."""

    def __init__(self, model: str = "", totals: Tokens | None = None) -> None:
        self.model, self._totals = model, totals

    def count(self, usage: TokenUsage, at: float | None) -> seen.Usage | None:
        before, self._totals = self._totals, usage.total
        now = usage.total.model_dump()
        # A full context resets the totals.
        grown = before and {name: max(count - getattr(before, name), 0) for name, count in now.items()}
        used = Tokens.model_validate(grown) if grown else usage.last
        if not (used.input_tokens or used.output_tokens):
            return None
        return usage_of(self.model, used, " ".join(map(str, now.values())), at)
