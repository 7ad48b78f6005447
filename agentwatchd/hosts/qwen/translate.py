"""Qwen Code's hooks and transcript rows as observations, and an answer as a hook's reply. No I/O.

`UserPromptSubmit` comes before every model call, with an empty prompt where the call carries tool results.
No hook tells of Esc, but the terminal app says when it falls idle, and then a turn is still open.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Self

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.names import Name
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.bare_hooks import BareHook, dialog, next_step
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.view import SessionView

_SUBAGENT_CALL = "agent:"
_PROCESS_ID = re.compile(r"^Process Group PGID: .*$", re.MULTILINE)  # New for every command.
_STATUS = re.compile(r"([45]\d\d) ")  # An error's text begins with it.
_NO_WORDS = "[no response text]"
_MAX_SUBAGENTS = 100
# No `SubagentStop` follows these.
_CANCELS_SUBAGENTS = (("PostToolUseFailure", "agent"), ("PostToolUse", "task_stop"))


class ToolResponse(BaseModel):
    llmContent: Any = None


class QwenHook(BareHook):
    source: str = ""
    agent_id: Name | None = None
    tool_response: ToolResponse = ToolResponse()
    error: str = ""
    error_details: str = ""
    last_assistant_message: str = ""

    @property
    def falls_idle(self) -> bool:
        return self.notification_type == "idle_prompt"

    @property
    def opens_session(self) -> bool:
        return self.event == "SessionStart" and self.source != "compact"


class _Part(BaseModel):
    text: str = ""
    thought: bool = False
    functionCall: Any = None


class _Reply(BaseModel):
    type: Literal["assistant"]
    timestamp: AwareDatetime
    parts: list[_Part] = Field(validation_alias=AliasPath("message", "parts"))


class Earlier(NamedTuple):
    """What a session's earlier hooks told, and the journal does not keep."""

    subagents: frozenset[str | None] = frozenset()
    stopping: bool = False  # It is past `Stop` and not yet idle, so a prompt is some stop hook's.
    has_screen: bool = False  # Only the terminal app says that it starts, or falls idle.

    def after(self, hook: QwenHook) -> Self:
        match hook.event:
            case "SubagentStart" if len(self.subagents) < _MAX_SUBAGENTS:
                return self._replace(subagents=self.subagents | {hook.agent_id})
            case "SubagentStop":
                return self._replace(subagents=self.subagents - {hook.agent_id})
            case _ if (hook.event, hook.tool_name) in _CANCELS_SUBAGENTS:
                return self._replace(subagents=frozenset())
            case "Stop" | "UserPromptSubmit":
                return self._replace(stopping=hook.event == "Stop")
        if hook.opens_session:
            return type(self)(has_screen=True)
        return self._replace(stopping=False, has_screen=True) if hook.falls_idle else self


CallId = Callable[[str, object], str]


def translate(
    hook: QwenHook, earlier: Earlier, call_id: CallId, session: SessionView
) -> Iterator[seen.Observation]:
    match hook.event:
        case "SessionStart" if hook.opens_session:
            yield seen.Started()
        case "UserPromptSubmit":
            if hook.prompt:
                yield seen.Prompt(hook.prompt, "host" if earlier.stopping else "person")
            else:
                yield from _unprompted_turn(session)
            yield from next_step(session)
        case "PermissionRequest":
            yield from dialog(session, "question" if hook.tool_name == "ask_user_question" else "permission")
        case "PreToolUse" | "PostToolUse" | "PostToolUseFailure" if (
            session.turn_open or not earlier.subagents
        ):
            yield from _call(hook, call_id(hook.tool_name, hook.tool_input), session)
        case "Stop":
            yield from _unprompted_turn(session)
            words = hook.last_assistant_message.removeprefix(_NO_WORDS)
            yield seen.Stopped(words, background=len(earlier.subagents), takes_nudge=True)
        case "StopFailure":
            status = _STATUS.match(hook.error_details)
            yield seen.Failed(ProviderError(hook.error_details, status=int(status[1]) if status else None))
        # This hook is not awaited, so it can come after the next prompt's.
        case "Notification" if hook.falls_idle and session.turn_open and hook.at >= session.heard_at:
            if not session.trip:
                yield seen.Interrupted()
        case "SessionEnd":
            yield seen.Ended()


def _unprompted_turn(session: SessionView) -> Iterator[seen.Observation]:
    """A schedule, a background job's end and a retry by Ctrl+Y begin a turn with no hook."""
    if not session.turn_open:
        yield seen.TurnOpened()


def _call(hook: QwenHook, call: str, session: SessionView) -> Iterator[seen.Observation]:
    if hook.event == "PreToolUse":
        yield from _unprompted_turn(session)
        yield seen.DialogClosed()
        yield seen.CallStarted(call, hook.tool_name)
        return
    delegating = any(each.startswith(_SUBAGENT_CALL) for each in session.calls)  # They use their parent's id.
    match hook.tool_input:
        case {"todos": list(items)} if hook.tool_name == "todo_write" and not (hook.error or delegating):
            listed = (item for item in items if isinstance(item, dict))
            yield seen.Todos([(item.get("content", ""), item.get("status")) for item in listed])
    result = hook.error or hook.tool_response.llmContent
    result = _PROCESS_ID.sub("", result) if isinstance(result, str) else result
    yield seen.CallFinished(call, hook.tool_name, hook.tool_input, result)


def missed_stop(session: SessionView, rows: list[Json], before: float) -> Iterator[seen.Stopped]:
    """The end of a turn whose `Stop` did not reach the daemon, if its last words are older than `before`."""
    last = next((row for row in rows if row.get("type") != "system"), None)
    with suppress(ValidationError):
        said = _Reply.model_validate(last)
        is_final = not (session.calls or any(part.functionCall for part in said.parts))
        if session.turn_open and is_final and session.heard_at <= said.timestamp.timestamp() < before:
            yield seen.Stopped("".join(part.text for part in said.parts if not part.thought))


def last_error(rows: list[Json]) -> ProviderError | None:
    """The provider's error at the very end of a transcript, whose rows come newest first."""
    match rows:
        case [{"systemPayload": {"uiEvent": {"event.name": "qwen-code.api_error", **event}}}, *_]:
            status = event.get("status_code")
            return ProviderError(
                str(event.get("error_message")), status=status if type(status) is int else None
            )
    return None


def reply(hook: QwenHook, answer: Halt | Nudge | Warn) -> Json:
    """A halt must not answer `Stop`, where even `continue: false` makes Qwen Code go on."""
    if not isinstance(answer, Halt):
        return {"decision": "block", "reason": answer.text}
    if hook.event == "PreToolUse":
        denial = {"permissionDecision": "deny", "permissionDecisionReason": halt_message(answer)}
        return {"hookSpecificOutput": {"hookEventName": hook.event, **denial}}
    return {"decision": "block", "reason": halt_message(answer)} if hook.event == "UserPromptSubmit" else {}
