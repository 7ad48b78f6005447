"""What a provider's error means for the turn. Its text is read here and goes no further."""

import re

from agentwatchd.core.model.events import TurnOutcome

USAGE_LIMIT = "usageLimitExceeded"
_RATE_LIMITED = {USAGE_LIMIT, "rateLimitExceeded"}
# Another turn would end the same way, or would go against a refusal.
_FATAL = {
    "unauthorized",
    "badRequest",
    "modelNotFound",
    "contextWindowExceeded",
    "sessionBudgetExceeded",
    "apiKeySpendLimitExceeded",
    "projectSpendLimitExceeded",
    "organizationSpendLimitExceeded",
    "inferenceHookDenied",
    "tooManyDenials",
    "cyberPolicy",
    "bioPolicy",
    "misalignmentPolicyViolation",
}
_BY_STATUS: dict[str, TurnOutcome] = {"401": "fatal", "402": "fatal", "403": "fatal", "429": "rate_limited"}


def outcome_of_info(info: object) -> TurnOutcome:
    """For the app-server's `codexErrorInfo`: a name, or an object with one key."""
    if isinstance(info, str):
        return "rate_limited" if info in _RATE_LIMITED else "fatal" if info in _FATAL else "failed"
    detail = next(iter(info.values()), None) if isinstance(info, dict) else None
    return (
        _BY_STATUS.get(str(detail.get("httpStatusCode")), "failed") if isinstance(detail, dict) else "failed"
    )


def outcome_of_text(text: str) -> TurnOutcome:
    """For a hook, which gets only the message."""
    if status := re.search(r"status:? (\d{3})\b", text):
        return _BY_STATUS.get(status[1], "failed")
    return "rate_limited" if re.search(r"usage limit|rate.limit|quota", text, re.IGNORECASE) else "failed"
