"""Gemini CLI's hooks and transcript rows as observations, and an answer as a hook's reply. No I/O."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.bare_hooks import BareHook, dialog, next_step
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.view import SessionView

_CAN_HALT = ("BeforeAgent", "BeforeModel", "BeforeTool", "AfterTool")
_SUBAGENT_CALL = "invoke_agent:"
_PROCESS_ID = re.compile(r"^(Process Group PGID|Background PIDs): .*$", re.MULTILINE)  # New each time.


class ToolResponse(BaseModel):
    llmContent: Any = None
    returnDisplay: Any = None
    error: Any = None


class GeminiHook(BareHook):
    prompt_response: str = ""
    tool_response: ToolResponse = ToolResponse()


def translate(
    hook: GeminiHook, call_id: Callable[[str, object], str], rows: list[Json], session: SessionView
) -> Iterator[seen.Observation]:
    # Subagents report under their parent's id. Counted as its steps, several at once would be a storm.
    delegating = any(call.startswith(_SUBAGENT_CALL) for call in session.calls)
    match hook.event:
        case "SessionStart":
            yield seen.Started()
        case "BeforeAgent":
            yield seen.Prompt(hook.prompt)
        case "BeforeModel":
            yield from [seen.Output()] if delegating else next_step(session)
        case "BeforeTool":
            yield seen.CallStarted(call_id(hook.tool_name, hook.tool_input), hook.tool_name)
        case "AfterTool":
            if not delegating:
                yield from _todos(hook.tool_name, hook.tool_response)
            result = hook.tool_response.llmContent
            result = _PROCESS_ID.sub("", result) if isinstance(result, str) else result
            yield seen.DialogClosed()
            yield seen.CallFinished(
                call_id(hook.tool_name, hook.tool_input), hook.tool_name, hook.tool_input, result
            )
        case "Notification" if hook.notification_type == "ToolPermission":
            asking = any(call.startswith("ask_user:") for call in session.calls)
            yield from dialog(session, "question" if asking else "permission")
        case "AfterAgent":  # It also follows a provider's error.
            yield unannounced_end(session, rows) or seen.Stopped(_last_words(hook, rows), takes_nudge=True)
        case "SessionEnd":
            yield seen.Ended()


def unannounced_end(session: SessionView, rows: list[Json]) -> seen.Observation | None:
    """The transcript has only the words that were on the screen."""
    for row in rows if session.turn_open else ():
        kind, words = row.get("type"), str(row.get("content"))
        if kind == "info" and words == "Request cancelled." and _is_since(row, session.heard_at):
            return seen.Interrupted()
        if kind == "error" and "API Error" in words and _is_since(row, session.heard_at):
            return seen.Failed(ProviderError(words))
    return None


def reply(hook: GeminiHook, answer: Halt | Nudge | Warn) -> Json:
    if not isinstance(answer, Halt):
        return {"decision": "deny", "reason": answer.text}
    return {"continue": False, "stopReason": halt_message(answer)} if hook.event in _CAN_HALT else {}


def _last_words(hook: GeminiHook, rows: list[Json]) -> str:
    """`prompt_response` joins the words of every step. Only the transcript shows where the last begin."""
    last = next((row.get("content") for row in rows if row.get("type") == "gemini"), None)
    is_this_turns = isinstance(last, str) and hook.prompt_response.rstrip().endswith(last.rstrip())
    return str(last) if is_this_turns else hook.prompt_response


def _is_since(row: Json, moment: float) -> bool:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(row.get("timestamp"))).timestamp() >= moment
    return False


def _todos(tool: str, response: ToolResponse) -> Iterator[seen.Todos]:
    """Both kinds of list tool answer with the whole list, for the screen."""
    match response.returnDisplay:
        case {"todos": list(items)} if (
            tool == "write_todos" or tool.startswith("tracker_")
        ) and not response.error:
            listed = (item for item in items if isinstance(item, dict))
            yield seen.Todos([(item.get("description", ""), item.get("status")) for item in listed])
