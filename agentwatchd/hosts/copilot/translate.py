"""Copilot CLI's hooks and transcript rows as observations, and an answer as a hook's reply. No I/O."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.names import Name
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.bare_hooks import BareHook, dialog, next_step
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.view import SessionView

# Two of the events keep their camelCase payloads, however they are spelt in the hooks file.
_SNAKE_CASE = {
    "hookName": "hook_event_name",
    "sessionId": "session_id",
    "agentId": "agent_id",
    "parentAgentId": "parent_agent_id",
}
# Only a refused permission ends the turn. A call that is refused earlier never gets that far.
_ASK_PERMISSION = ("Bash", "Write", "Edit")
_SHELL_ID = re.compile(r"<shellId: \S+")  # New for every command.
_PROMPTED = "userPromptSubmitted"  # Its `user.message` is written only when every hook has answered.
_MILESTONES = (
    _PROMPTED,
    "user.message",
    "assistant.turn_start",
    "assistant.message",
    "permission.requested",
    "session.error",
    "abort",
)
_ANSWERED = "permission.completed"


class ToolResult(BaseModel):
    text_result_for_llm: str = ""


class CopilotHook(BareHook):
    agent_id: Name | None = None
    parent_agent_id: Name | None = None
    tool_result: ToolResult = ToolResult()
    error: Any = None

    @property
    def session(self) -> str:
        return self.agent_id if self.agent_id and self.parent_agent_id else self.session_id


def in_common_form(payload: Json) -> Json:
    """In snake case, and with a subagent's parent as its `session_id`, as on other hosts."""
    fields = {_SNAKE_CASE.get(key, key): value for key, value in payload.items()}
    if fields.get("agent_id") and (parent := fields.get("parent_agent_id")):
        fields["session_id"] = parent
    return fields


def translate(
    hook: CopilotHook, call_id: Callable[[str, object], str], words: str | None, session: SessionView
) -> Iterator[seen.Observation]:
    match hook.event:
        case "SessionStart":
            yield seen.Started()
        case "UserPromptSubmit":
            yield seen.Prompt(
                hook.prompt, "host" if hook.prompt.startswith("<system_notification>") else "person"
            )
        case "PreToolUse":
            # No hook marks a model call, but the calls of one reply carry one timestamp.
            if hook.at not in (*session.recent_steps, *session.calls.values()):
                yield from next_step(session)
            yield seen.CallStarted(call_id(hook.tool_name, hook.tool_input), hook.tool_name)
        case "permissionRequest":  # Also sent for what is allowed without asking.
            yield seen.Output()
        case "PostToolUse" | "PostToolUseFailure":
            result = [_SHELL_ID.sub("", hook.tool_result.text_result_for_llm), hook.error]
            yield seen.DialogClosed()
            yield seen.CallFinished(
                call_id(hook.tool_name, hook.tool_input), hook.tool_name, hook.tool_input, result
            )
        case "Notification" if hook.notification_type == "permission_prompt":
            yield from dialog(session, "permission")
        case "Notification" if hook.notification_type == "elicitation_dialog":
            yield from dialog(session, "question")
        case "Stop" if not session.parent:
            yield seen.Stopped(words, takes_nudge=True)
        case "Stop" | "SessionEnd":
            yield seen.Ended()


def unannounced(session: SessionView, rows: list[Json]) -> Iterator[seen.Observation]:
    kind, data = _latest(rows)
    if not session.turn_open:
        if session.ending == "unclear" and (words := final_reply(rows)) is not None:  # They came after Stop.
            yield seen.Stopped(words)
    elif kind == "abort":
        yield seen.Interrupted(with_subagents=True)
    elif kind == "session.error":
        code = " ".join(str(data.get(key) or "") for key in ("errorType", "errorCode")).strip()
        status = int(given) if (given := str(data.get("statusCode"))[:3]).isdecimal() else None
        yield seen.Failed(ProviderError(str(data.get("message", "")), code, status))
    elif kind == _ANSWERED and session.dialogs:
        yield seen.DialogClosed()


def final_reply(rows: list[Json]) -> str | None:
    kind, data = _latest(rows)
    return (
        str(data.get("content", "")) if kind == "assistant.message" and not data.get("toolRequests") else None
    )


def reply(hook: CopilotHook, answer: Halt | Nudge | Warn) -> Json:
    if not isinstance(answer, Halt):
        return {"decision": "block", "reason": answer.text}
    message = halt_message(answer)
    match hook.event:
        case "UserPromptSubmit":
            return {"decision": "block", "reason": message}
        case "permissionRequest":
            return {"behavior": "deny", "message": message, "interrupt": True}
        case "PreToolUse" if hook.tool_name not in _ASK_PERMISSION:
            return {"permissionDecision": "deny", "permissionDecisionReason": f"Stop now. {message}"}
    return {}


def _latest(rows: list[Json]) -> tuple[str, Json]:
    """The main agent's last milestone. Esc at a dialog writes `abort` and the answer in either order."""
    answered = False
    for row in rows:
        kind, data = row.get("type"), row.get("data")
        if kind == "hook.start" and isinstance(data, dict):
            kind = data.get("hookType")
        if kind == _ANSWERED:
            answered = True
        elif kind in _MILESTONES and isinstance(data, dict):
            if row.get("agentId") and kind != "permission.requested":
                continue
            return (_ANSWERED if answered and kind == "permission.requested" else kind), data
    return "", {}
