"""Qwen Code's hooks as observations, and an answer as a hook's reply. No I/O.

`UserPromptSubmit` comes before every model call, with an empty prompt where the call carries tool results.
No hook tells of Esc, but the terminal app says when it falls idle, and then a turn is still open.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.events import ProcessId
from agentwatchd.core.model.names import Name
from agentwatchd.hosts.qwen.spec import QUICK_TOOLS
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.bare_hooks import BareHook, dialog, missing_start, next_step
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.replies import added_context, denial, go_on_with
from agentwatchd.sessions.view import SessionView

_SUBAGENT_CALL = "agent:"
# New for every command; and the command's own text, which would hide that many fail in the same way.
# Each is found by its first letters, which is much faster, so what may precede them is tested afterwards.
_NOISE = (
    re.compile(r"Process Group PGID: (?<![^\n]Process Group PGID: ).*"),
    re.compile(r"bg_(?<!\wbg_)[0-9a-f]{8}\b"),
    re.compile(r"(?s)\ACommand: .*?\nDirectory:"),
)
_BAD_EXIT = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_BACKGROUND_SHELL = re.compile(r"Background shell started\.\nid: \S+\npid: (\d{1,9})\n")
_STATUS = re.compile(r"([45]\d\d) ")  # An error's text begins with it.
_NO_WORDS = "[no response text]"
_MAX_SUBAGENTS = 100
# No `SubagentStop` follows these.
_CANCELS_SUBAGENTS = (("PostToolUseFailure", "agent"), ("PostToolUse", "task_stop"))


class ToolResponse(BaseModel):
    llmContent: Any = None


class QwenHook(BareHook):
    permission_mode: str = ""
    agent_id: Name | None = None
    tool_response: ToolResponse = ToolResponse()
    error: str = ""
    error_details: str = ""
    last_assistant_message: str = ""

    @property
    def falls_idle(self) -> bool:
        return self.notification_type == "idle_prompt"

    @property
    def background_shell(self) -> int | None:
        """The process that its call has left running."""
        said = self.tool_response.llmContent if self.tool_name == "run_shell_command" else None
        found = _BACKGROUND_SHELL.match(said) if isinstance(said, str) else None
        return int(found[1]) if found else None

    @property
    def opens_session(self) -> bool:
        return self.event == "SessionStart" and self.source != "compact"


class Earlier(NamedTuple):
    """What a session's earlier hooks told, and the journal does not keep."""

    subagents: frozenset[str | None] = frozenset()
    shells: frozenset[ProcessId] = frozenset()  # In the background.
    stopping: bool = False  # It is past `Stop` and not yet idle, so a prompt is some stop hook's.
    launch_mode: str = ""  # For a process's first hook. A headless one has no `SessionStart` to name it.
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
            yield seen.Started(resumed=hook.source in ("resume", "branch"))
            yield from _mode(hook.permission_mode)
        case "SessionStart":
            yield seen.Compacted()
        case "UserPromptSubmit":
            yield from _mode(earlier.launch_mode)
            if hook.prompt:
                yield seen.Prompt(hook.prompt, "host" if earlier.stopping else "person")
            else:
                yield from _unprompted_turn(session)
            yield from next_step(session)
        case "PermissionRequest":
            if hook.tool_name == "exit_plan_mode":
                yield seen.Mode(planning=True)
            yield from dialog(session, "question" if hook.tool_name == "ask_user_question" else "permission")
        case "PreToolUse" | "PostToolUse" | "PostToolUseFailure" if (
            session.turn_open or not earlier.subagents
        ):
            yield from _call(hook, call_id(hook.tool_name, hook.tool_input), session)
        case "Stop":
            yield from _unprompted_turn(session)
            words = hook.last_assistant_message.removeprefix(_NO_WORDS)
            # A headless process would not wait for its shells.
            background = len(earlier.subagents) + (0 if session.headless else len(earlier.shells))
            yield seen.Stopped(words, background=background, takes_nudge=True)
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
    delegating = any(each.startswith(_SUBAGENT_CALL) for each in session.calls)  # They use their parent's id.
    if hook.event == "PreToolUse":
        yield from _unprompted_turn(session)
        yield seen.DialogClosed()
        yield seen.CallStarted(call, hook.tool_name)
        return
    if hook.tool_name in QUICK_TOOLS:
        yield from missing_start(session, call, hook.tool_name)
    if not delegating:
        yield from _mode(hook.permission_mode)
    match hook.tool_input:
        case {"todos": list(items)} if hook.tool_name == "todo_write" and not (hook.error or delegating):
            listed = (item for item in items if isinstance(item, dict))
            yield seen.Todos([(item.get("content", ""), item.get("status")) for item in listed])
    result, failed = hook.error or hook.tool_response.llmContent, hook.event == "PostToolUseFailure"
    if hook.tool_name == "run_shell_command" and isinstance(result, str):
        failed = failed or bool(_BAD_EXIT.search(result[-500:]))
        for noise in _NOISE:
            result = noise.sub("", result)
    yield seen.CallFinished(call, hook.tool_name, hook.tool_input, result, failed=failed, takes_warning=True)


def _mode(approval_mode: str) -> Iterator[seen.Mode]:
    if approval_mode:
        yield seen.Mode(planning=approval_mode == "plan")


def reply(hook: QwenHook, answer: Halt | Nudge | Warn) -> Json:
    """A halt must not answer `Stop`, where even `continue: false` makes Qwen Code go on."""
    if isinstance(answer, Warn):
        return added_context(hook, answer.text)
    if isinstance(answer, Nudge):
        return go_on_with(answer.text)
    if hook.event == "PreToolUse":
        return denial(hook, halt_message(answer))
    return {"decision": "block", "reason": halt_message(answer)} if hook.event == "UserPromptSubmit" else {}
