"""Gemini CLI's hooks as observations, and an answer as a hook's reply. No I/O."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.hosts.gemini.spec import QUICK_TOOLS
from agentwatchd.hosts.gemini.transcript import last_words, unannounced_end, was_sent_back
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.bare_hooks import BareHook, dialog, missing_start, next_step
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.replies import added_context, go_on_with
from agentwatchd.sessions.view import SessionView

_CAN_HALT = ("BeforeAgent", "BeforeModel", "BeforeTool", "AfterTool", "AfterAgent")
_SUBAGENT_CALL = "invoke_agent:"
_PROCESS_ID = re.compile(r"^(Process Group PGID|Background PIDs): .*$", re.MULTILINE)  # New each time.
_BAD_EXIT = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_PLAN_FILE = re.compile(r"/\.gemini/tmp/[^\s\"]*/plans/")
_NOT_WHILE_PLANNING = ("run_shell_command", "write_todos")


class ToolResponse(BaseModel):
    llmContent: Any = None
    returnDisplay: Any = None
    error: Any = None


class GeminiHook(BareHook):
    prompt_response: str = ""
    tool_response: ToolResponse = ToolResponse()


class Context(NamedTuple):
    """What a hook leaves out."""

    rows: list[Json]  # The transcript's last, newest first.
    starts_planning: bool = False
    error: ProviderError | None = None  # The one that a headless process exits on.
    sent_back: bool = False  # The last turn was one that a stop hook had asked for.


def translate(
    hook: GeminiHook, call_id: Callable[[str, object], str], context: Context, session: SessionView
) -> Iterator[seen.Observation]:
    # Subagents report under their parent's id. Counted as its steps, several at once would be a storm.
    delegating = any(call.startswith(_SUBAGENT_CALL) for call in session.calls)
    match hook.event:
        case "SessionStart":
            yield seen.Started(resumed=hook.source == "resume")
            yield seen.Mode(planning=context.starts_planning)
        case "BeforeAgent":  # Only the terminal app records that a stop hook's reason is the prompt.
            by_hook = context.sent_back if session.headless else was_sent_back(session, context.rows)
            yield seen.Prompt(hook.prompt, "host" if by_hook else "person")
        case "BeforeModel":
            yield from [seen.Output()] if delegating else next_step(session)
        case "BeforeTool":
            yield seen.CallStarted(call_id(hook.tool_name, hook.tool_input), hook.tool_name)
        case "AfterTool":
            if not delegating:
                yield from _todos(hook.tool_name, hook.tool_response)
                yield from _mode(hook)
            yield seen.DialogClosed()
            call = call_id(hook.tool_name, hook.tool_input)
            if hook.tool_name in QUICK_TOOLS:
                yield from missing_start(session, call, hook.tool_name)
            yield _finished(hook, call)
        case "Notification" if hook.notification_type == "ToolPermission":
            asking = any(call.startswith("ask_user:") for call in session.calls)
            yield from dialog(session, "question" if asking else "permission")
        case "AfterAgent":  # At a terminal it also follows a provider's error.
            words = last_words(hook.prompt_response, context.rows)
            yield unannounced_end(session, context.rows) or seen.Stopped(words, takes_nudge=True)
        case "SessionEnd":
            if context.error:
                yield seen.Failed(context.error)
            yield seen.Ended()


def reply(hook: GeminiHook, answer: Halt | Nudge | Warn) -> Json:
    if isinstance(answer, Warn):
        return added_context(hook, answer.text)
    if isinstance(answer, Nudge):
        return go_on_with(answer.text)
    return {"continue": False, "stopReason": halt_message(answer)} if hook.event in _CAN_HALT else {}


def _finished(hook: GeminiHook, call: str) -> seen.CallFinished:
    result, failed = hook.tool_response.llmContent, bool(hook.tool_response.error)
    if hook.tool_name == "run_shell_command" and isinstance(result, str):
        result, failed = _PROCESS_ID.sub("", result), failed or bool(_BAD_EXIT.search(result[-500:]))
    return seen.CallFinished(call, hook.tool_name, hook.tool_input, result, failed=failed, takes_warning=True)


def _mode(hook: GeminiHook) -> Iterator[seen.Mode]:
    """No hook names the mode, but some tools work only inside plan mode, and some only outside it."""
    tool, result = hook.tool_name, hook.tool_response.llmContent
    said = result[:1000] if isinstance(result, str) else ""
    if hook.tool_response.error:
        return
    if tool == "exit_plan_mode":
        yield seen.Mode(planning=not said.startswith("Plan approved"))
    elif tool == "enter_plan_mode":
        yield seen.Mode(planning=said.startswith("Switching to Plan mode"))
    elif tool in _NOT_WHILE_PLANNING:
        yield seen.Mode(planning=False)
    elif tool == "write_file" and _PLAN_FILE.search(said.partition("\n")[0]):
        yield seen.Mode(planning=True)


def _todos(tool: str, response: ToolResponse) -> Iterator[seen.Todos]:
    """Both kinds of list tool answer with the whole list, for the screen."""
    match response.returnDisplay:
        case {"todos": list(items)} if (
            tool == "write_todos" or tool.startswith("tracker_")
        ) and not response.error:
            listed = (item for item in items if isinstance(item, dict))
            yield seen.Todos([(item.get("description", ""), item.get("status")) for item in listed])
