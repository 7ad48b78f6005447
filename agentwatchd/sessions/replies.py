"""The forms of a hook's reply that several hosts share."""

from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.hooks import Hook


def go_on_with(nudge: str) -> Json:
    """A stop hook's reply."""
    return {"decision": "block", "reason": nudge}


def added_context(hook: Hook, text: str) -> Json:
    """Words for the model, beside what the hook is about."""
    return {"hookSpecificOutput": {"hookEventName": hook.event, "additionalContext": text}}


def denial(hook: Hook, reason: str) -> Json:
    """Refuses the call that is about to be made."""
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": hook.event, **decision}}
