"""The hooks of a Codex process that is not on the shared app-server, as observations. No I/O."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.names import Name
from agentwatchd.hosts.codex.work import Calls, Plan
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.hooks import Hook


class CodexHook(Hook):
    """`session_id` is the root thread's, also in a subagent's hooks."""

    agent_id: Name | None = None
    thread_id: Name | None = None
    kind: str = "sampling"
    attempt_number: int = 1
    status: str = ""
    error: str | None = None
    tool_name: str = ""
    tool_use_id: str = ""
    tool_response: Any = None
    last_assistant_message: str | None = None

    @property
    def session(self) -> str:
        return self.agent_id or self.thread_id or self.session_id


class HookTranslator:
    """One thread's. Codex runs no hook at the end of a failed turn, so its last request stands for it."""

    def __init__(self) -> None:
        self._calls = Calls()
        self._failure: seen.Failed | None = None

    def translate(self, hook: CodexHook) -> Iterator[seen.Observation]:
        match hook.event:
            case "SessionStart":
                yield seen.Alive()
            case "UserPromptSubmit":
                yield from self._settle(self._failure)
                yield seen.Prompt(hook.prompt)
            case "PreModelRequest" if hook.kind == "sampling" and not self._is_retry(hook):
                yield seen.DialogClosed()
                for call in list(self._calls.open):  # One that was refused gets no PostToolUse.
                    yield from self._calls.finish(call, None)
                self._calls.next_step()
                yield seen.Step()
            case "PostModelRequest":
                self._failure = (
                    seen.Failed(ProviderError(hook.error or "")) if hook.status == "failed" else None
                )
                yield from [seen.Retrying()] if self._failure else ()
            case "PreToolUse":
                yield from self._calls.start(hook.tool_use_id, hook.tool_name, hook.tool_input)
            case "PermissionRequest":
                yield seen.DialogOpened()
            case "PostToolUse":
                yield seen.DialogClosed()
                yield from self._calls.start(hook.tool_use_id, hook.tool_name, hook.tool_input)
                yield from self._calls.finish(hook.tool_use_id, hook.tool_response)
                with suppress(ValidationError):
                    yield from (
                        [Plan.model_validate(hook.tool_input).todos()]
                        if hook.tool_name == "update_plan"
                        else ()
                    )
            case "Stop" | "SubagentStop":
                yield from self._settle(seen.Stopped(hook.last_assistant_message or "", takes_nudge=True))
            case "Interrupt":
                yield from self._settle(seen.Interrupted())
            case "SessionEnd":
                yield from self._settle(self._failure)
                yield seen.Ended()

    def _is_retry(self, hook: CodexHook) -> bool:
        return hook.attempt_number > 1 or self._failure is not None

    def _settle(self, end: seen.Observation | None) -> Iterator[seen.Observation]:
        if end:
            self._failure = None
            self._calls.open.clear()
            yield end


def reply(hook: CodexHook, answer: Halt | Nudge | Warn, under_run: bool) -> Json:
    if not isinstance(answer, Halt):
        return {"decision": "block", "reason": answer.text}
    if hook.event == "UserPromptSubmit":
        return {"continue": False, "stopReason": halt_message(answer)}
    if hook.event == "PreToolUse" and under_run:  # Until its signal lands.
        denial = {"permissionDecision": "deny", "permissionDecisionReason": halt_message(answer)}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}
    return {}
