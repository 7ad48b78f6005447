"""The hooks of a Codex process that is not on the shared app-server, as observations. No I/O."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.events import Goal
from agentwatchd.core.model.names import Name
from agentwatchd.hosts.codex.rollout import Rollout
from agentwatchd.hosts.codex.spend import usage_of
from agentwatchd.hosts.codex.wire import GoalNews, Tokens
from agentwatchd.hosts.codex.work import Calls, Plan
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.hooks import Hook
from agentwatchd.sessions.replies import added_context, denial, go_on_with
from agentwatchd.sessions.view import SessionView


class CodexHook(Hook):
    """`session_id` is the root thread's, also in a subagent's hooks."""

    agent_id: Name | None = None
    thread_id: Name | None = None
    agent_type: str | None = None
    turn_id: str = ""
    model: str = ""
    kind: str = "sampling"
    token_usage: Tokens | None = None
    status: str = ""
    error: str | None = None
    tool_name: str = ""
    tool_use_id: str = ""
    tool_response: Any = None
    last_assistant_message: str | None = None

    @property
    def session(self) -> str:
        return self.agent_id or self.thread_id or self.session_id

    @property
    def needs_rollout(self) -> bool:
        """For a command's exit, the thread's mode, or the end of a usage limit."""
        is_command = self.event == "PostToolUse" and self.tool_name == "Bash"
        return is_command or self.event in ("UserPromptSubmit", "Stop", "SessionEnd")


class HookTranslator:
    """One thread's. Codex runs no hook at the end of a failed turn, so its last request stands for it."""

    def __init__(self) -> None:
        self.turn_id = ""
        self._calls = Calls()
        self._earlier_calls: set[str] = set()  # Open at the last reply, so over by the next.
        self._error: str | None = None
        self._goal: Goal = "none"
        self._goal_tokens_left: int | None = None

    def translate(
        self, hook: CodexHook, session: SessionView, rollout: Rollout
    ) -> Iterator[seen.Observation]:
        self.turn_id = hook.turn_id
        match hook.event:
            case "SessionStart":
                yield seen.Alive()
            case "UserPromptSubmit":
                yield from self.fail(rollout)
                yield seen.Prompt(hook.prompt)
                yield seen.Mode(planning=rollout.planning())
            case "PostModelRequest":
                yield from self._reply(hook, session)
            case "PreToolUse":
                yield from self._calls.start(hook.tool_use_id, hook.tool_name, hook.tool_input)
            case "PermissionRequest":
                yield seen.DialogOpened()
            case "PostToolUse":
                yield from self._result(hook, rollout)
            case "Stop" | "SubagentStop":
                yield seen.Mode(planning=rollout.planning())
                yield from self._settle(seen.Stopped(hook.last_assistant_message or "", takes_nudge=True))
            case "Interrupt":
                yield from self._settle(seen.Interrupted())
            case "SessionEnd":
                yield from self.fail(rollout)
                yield seen.Ended()

    def fail(self, rollout: Rollout) -> Iterator[seen.Observation]:
        """The end of a turn that is known to be over, if its last request failed."""
        if self._error is not None:
            resets_at = rollout.resets_at() if "usage limit" in self._error else None
            yield from self._settle(seen.Failed(ProviderError(self._error, retry_at=resets_at)))

    def _reply(self, hook: CodexHook, session: SessionView) -> Iterator[seen.Observation]:
        """The first of its calls can have begun already, and can even be waiting for an approval."""
        is_compaction, is_retry = "compaction" in hook.kind, self._error is not None
        if hook.kind == "sampling" or (is_compaction and session.turn_open):
            self._error = (hook.error or "") if hook.status == "failed" else None
            for call in self._earlier_calls:  # One that was refused gets no PostToolUse.
                yield from self._calls.finish(call, None)
            if not self._calls.open:
                yield seen.DialogClosed()
            self._earlier_calls = set(self._calls.open)
            self._calls.next_step()
            yield from () if is_retry else [seen.Step(toolless=is_compaction)]
            yield from () if self._error is None else [seen.Retrying()]
        if is_compaction and hook.status == "completed":
            yield seen.Compacted()
        if used := hook.token_usage:
            yield usage_of(hook.model, used)
            if self._goal == "active" and self._goal_tokens_left is not None:  # No hook tells of this.
                self._goal_tokens_left -= used.input_tokens - used.cached_input_tokens + used.output_tokens
                yield from self._change_goal("active" if self._goal_tokens_left > 0 else "out_of_budget")

    def _result(self, hook: CodexHook, rollout: Rollout) -> Iterator[seen.Observation]:
        call, response = hook.tool_use_id, hook.tool_response
        failed = rollout.has_failed(call) or (isinstance(response, dict) and response.get("isError") is True)
        yield seen.DialogClosed()
        yield from self._calls.start(call, hook.tool_name, hook.tool_input)
        yield from self._calls.finish(call, response, failed=failed)
        with suppress(ValidationError):
            if hook.tool_name == "update_plan":
                yield Plan.model_validate(hook.tool_input).todos()
            elif hook.tool_name in ("create_goal", "get_goal", "update_goal"):
                goal = (news := GoalNews.model_validate(response)).goal
                self._goal_tokens_left = (
                    goal.token_budget - goal.tokens_used if goal and goal.token_budget else None
                )
                yield from self._change_goal(news.state)

    def _change_goal(self, goal: Goal) -> Iterator[seen.Observation]:
        if goal != self._goal:
            self._goal = goal
            yield seen.Mode(goal=goal)

    def _settle(self, end: seen.Observation) -> Iterator[seen.Observation]:
        self._error = None
        self._calls.open.clear()
        yield end


def reply(hook: CodexHook, answer: Halt | Nudge | Warn, under_run: bool) -> Json:
    if isinstance(answer, Warn):
        return added_context(hook, answer.text)
    if isinstance(answer, Nudge):
        return go_on_with(answer.text)
    if hook.event == "UserPromptSubmit":
        return {"continue": False, "stopReason": halt_message(answer)}
    if hook.event == "PreToolUse" and under_run:  # Until its signal lands.
        return denial(hook, halt_message(answer))
    return {}
