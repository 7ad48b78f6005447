"""OpenCode's errors and its waits between tries, as a provider's error."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime

from agentwatchd.hosts.opencode import wire
from agentwatchd.sessions.errors import ProviderError

LONGEST_BACK_OFF = 120.0  # OpenCode waits longer only when the provider tells it to.
_CODES = re.compile(r'"(?:code|type)": ?"(\w{1,60})"')
_NUMBER = re.compile(r"\d{1,10}(\.\d+)?")


def final_error(error: wire.Error, at: float) -> ProviderError:
    """The provider's own code, such as `insufficient_quota`, is only in the body of its reply."""
    code = " ".join([error.name, *_CODES.findall(error.body[:4000])])
    return ProviderError(error.message, code, error.status, _retry_at(error, at))


def error_being_retried(status: wire.Status, at: float) -> ProviderError:
    """A status has the provider's words, and no HTTP status."""
    is_told_to_wait = (status.next or 0) / 1000 - at > LONGEST_BACK_OFF
    code = "usage_limit" if status.reason in ("free_tier_limit", "account_rate_limit") else ""
    return ProviderError(status.message, code, 429 if is_told_to_wait else None)


def _retry_at(error: wire.Error, at: float) -> float | None:
    for wait, unit in ((error.retry_after_ms, 0.001), (error.retry_after, 1)):
        if _NUMBER.fullmatch(wait) and (seconds := float(wait) * unit) < 1e7:
            return at + seconds
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(error.retry_after).timestamp()
        return date if at < date < at + 1e7 else None
    return None
