"""Copilot CLI's hooks as observations, and an answer as a hook's reply. No I/O."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.names import Name
from agentwatchd.hosts.copilot.transcript import prompt
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.bare_hooks import BareHook, dialog, next_step
from agentwatchd.sessions.replies import go_on_with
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
_BAD_EXIT = re.compile(r"with exit code -?[1-9]\d*>\s*$")


class ToolResult(BaseModel):
    text_result_for_llm: str = ""


class CopilotHook(BareHook):
    initial_prompt: str = ""
    agent_type: str = ""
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
    hook: CopilotHook,
    call_id: Callable[[str, object], str],
    end: seen.Observation | None,
    session: SessionView,
) -> Iterator[seen.Observation]:
    """`end` is how the transcript says that the turn ended."""
    match hook.event:
        case "SessionStart":
            yield seen.Started(resumed=hook.source == "resume" and not hook.initial_prompt)
        case "UserPromptSubmit":
            yield prompt(hook.prompt)
        case "PreToolUse":
            # No hook marks a model call, but the calls of one reply carry one timestamp.
            if hook.at not in (*session.recent_steps, *session.calls.values()):
                yield from next_step(session)
            yield seen.CallStarted(call_id(hook.tool_name, hook.tool_input), hook.tool_name)
            if hook.tool_name == "exit_plan_mode":  # Its dialog sends no notification.
                yield from dialog(session, "question")
        case "PostToolUse" | "PostToolUseFailure":
            yield seen.DialogClosed()
            yield _finished(hook, call_id(hook.tool_name, hook.tool_input))
        case "Notification" if hook.notification_type == "permission_prompt":
            yield from dialog(session, "permission")
        case "Notification" if hook.notification_type == "elicitation_dialog":
            yield from dialog(session, "question")
        case "Stop" | "SessionEnd":
            if end:
                yield end
            if session.parent or hook.event == "SessionEnd":
                yield seen.Ended()


def _finished(hook: CopilotHook, call: str) -> seen.CallFinished:
    said = hook.tool_result.text_result_for_llm
    failed = hook.event == "PostToolUseFailure" or bool(_BAD_EXIT.search(said[-100:]))
    result = [_SHELL_ID.sub("", said), hook.error]
    return seen.CallFinished(call, hook.tool_name, hook.tool_input, result, failed=failed, takes_warning=True)


def reply(hook: CopilotHook, answer: Halt | Nudge | Warn) -> Json:
    if isinstance(answer, Warn):
        return {"additionalContext": answer.text}
    if isinstance(answer, Nudge):
        return go_on_with(answer.text)
    message = halt_message(answer)
    match hook.event:
        case "UserPromptSubmit":
            return {"decision": "block", "reason": message}
        case "permissionRequest":
            return {"behavior": "deny", "message": message, "interrupt": True}
        case "PreToolUse" if hook.tool_name not in _ASK_PERMISSION:
            return {"permissionDecision": "deny", "permissionDecisionReason": f"Stop now. {message}"}
    return {}
