"""The hooks of a Codex process that is not on the shared app-server, as events. No I/O and no clock."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import Name, Text
from agentwatchd.core.present.messages import MARK
from agentwatchd.hosts.codex.failures import outcome_of_text
from agentwatchd.hosts.codex.work import Calls, Digest, Plan
from agentwatchd.hosts.directory import Who


class Hook(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    hook_event_name: str
    session_id: Name  # Of the root thread, also in a subagent's hooks.
    agent_id: Name | None = None
    thread_id: Name | None = None
    cwd: Text | None = None
    transcript_path: Text | None = None
    prompt: str = ""
    kind: str = "sampling"
    attempt_number: int = 1
    status: str = ""
    error: str | None = None
    tool_name: str = ""
    tool_use_id: str = ""
    tool_input: Any = None
    tool_response: Any = None

    @property
    def thread(self) -> str:
        return self.agent_id or self.thread_id or self.session_id


class HookTranslator:
    """One thread's. Codex runs no hook at the end of a failed turn, so its last request stands for it."""

    def __init__(self, digest: Digest) -> None:
        self._calls = Calls(digest)
        self._failure: ev.TurnOutcome | None = None
        self._asking = False

    def translate(self, hook: Hook, who: Who, may_nudge: bool) -> list[ev.Event]:
        """`may_nudge`: a nudge can ride on the reply to Stop."""
        match hook.hook_event_name:
            case "UserPromptSubmit" if not hook.agent_id:
                origin: ev.Origin | None = "nudge" if hook.prompt.startswith(MARK) else None
                return [*self._failed_turn(who), ev.TurnStarted(**who, origin=origin)]
            case "UserPromptSubmit":
                return [*self._failed_turn(who), ev.TurnStarted(**who, origin="host")]
            case "PreModelRequest" if hook.kind == "sampling" and not self._is_retry(hook):
                return [*self._close_step(who), ev.Step(**who)]
            case "PostModelRequest":
                failed = hook.status == "failed"
                self._failure = outcome_of_text(hook.error or "") if failed else None
                return [ev.ProviderWaiting(**who)] if failed else []
            case "PreToolUse":
                return self._calls.start(who, hook.tool_use_id, hook.tool_name, hook.tool_input, None)
            case "PermissionRequest":
                self._asking = True
                return [ev.InputRequested(**who)]
            case "PostToolUse":
                return self._tool_done(hook, who)
            case "Stop" | "SubagentStop":
                return self._settle(ev.TurnSettled(**who, can_continue=may_nudge and not hook.agent_id))
            case "Interrupt":
                return self._settle(ev.TurnSettled(**who, outcome="interrupted"))
            case "SessionEnd":
                return [*self._failed_turn(who), ev.SessionEnded(**who)]
        return []

    def _is_retry(self, hook: Hook) -> bool:
        return hook.attempt_number > 1 or self._failure is not None

    def _close_step(self, who: Who) -> list[ev.Event]:
        """A call that was refused, or that failed before it ran, gets no PostToolUse."""
        left = [
            event for call in list(self._calls.open) for event in self._calls.finish(who, call, None, None)
        ]
        self._calls.next_step()
        return [*self._answered(who), *left]

    def _tool_done(self, hook: Hook, who: Who) -> list[ev.Event]:
        events = [
            *self._answered(who),
            *self._calls.start(who, hook.tool_use_id, hook.tool_name, hook.tool_input, None),
            *self._calls.finish(who, hook.tool_use_id, hook.tool_response, None),
        ]
        if hook.tool_name == "update_plan":
            with suppress(ValidationError):
                events.append(Plan.model_validate(hook.tool_input).event(who))
        return events

    def _answered(self, who: Who) -> list[ev.Event]:
        asking, self._asking = self._asking, False
        return [ev.InputResolved(**who)] if asking else []

    def _failed_turn(self, who: Who) -> list[ev.Event]:
        return self._settle(ev.TurnSettled(**who, outcome=self._failure)) if self._failure else []

    def _settle(self, event: ev.TurnSettled) -> list[ev.Event]:
        self._failure, self._asking = None, False
        self._calls.open.clear()
        return [event]
