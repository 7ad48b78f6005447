"""Gemini CLI, through its hooks."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import anyio
from pydantic import BaseModel

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.hosts.base import Json, ends_on_question, halt_message
from agentwatchd.hosts.hooked import Hook, HookedHost, Scene, read_tail, todo_list

_CAN_HALT = ("BeforeAgent", "BeforeModel", "BeforeTool", "AfterTool")
_KNOWN = (*_CAN_HALT, "SessionStart", "Notification", "AfterAgent", "SessionEnd")
_SUBAGENT_CALL = "invoke_agent:"
_PROCESS_ID = re.compile(
    r"^(Process Group PGID|Background PIDs): .*$", re.MULTILINE
)  # New for every command.
_FAILURES: list[tuple[ev.TurnOutcome, re.Pattern[str]]] = [
    ("rate_limited", re.compile(r"\b429\b|RESOURCE_EXHAUSTED")),
    ("fatal", re.compile(r"\b40[13]\b|API key not valid")),
]


class ToolResponse(BaseModel):
    llmContent: Any = None
    returnDisplay: Any = None
    error: Any = None


class GeminiHook(Hook):
    prompt_response: str = ""
    tool_response: ToolResponse = ToolResponse()


class Gemini(HookedHost):
    name = "gemini"
    tool_prefix = f"mcp_{SERVER_NAME}_"

    async def hook(self, payload: Json, headers: Mapping[str, str]) -> Json:
        if payload.get("hook_event_name") not in _KNOWN:
            self.context.skipped += 1
            return {}
        self.context.count_unknown_fields(payload)
        hook = GeminiHook.model_validate(payload)
        transcript, records = _transcript(hook), []
        if transcript and hook.hook_event_name == "AfterAgent":  # It also follows a provider's error.
            records = await anyio.to_thread.run_sync(read_tail, transcript)
        receipt = await self.observe(
            hook, headers, lambda scene: self._translate(hook, scene, records), transcript=transcript
        )
        if receipt.halts and hook.hook_event_name in _CAN_HALT:
            return {"continue": False, "stopReason": halt_message(receipt.halts[0])}
        if nudge := receipt.inline_nudge:
            return {"decision": "deny", "reason": nudge.text}
        return {}

    def _translate(self, hook: GeminiHook, scene: Scene, transcript: list[Json]) -> Iterator[ev.Event]:
        # Subagents report under their parent's id. Counted as its steps, several at once would be a storm.
        delegating = any(call.startswith(_SUBAGENT_CALL) for call in scene.session.tools)
        match hook.hook_event_name:
            case "BeforeAgent":
                yield from scene.prompted(hook.prompt)
            case "BeforeModel":
                yield from [scene.activity()] if delegating else scene.step()
            case "BeforeTool":
                yield scene.started(self.call_id(hook.tool_name, hook.tool_input))
            case "AfterTool":
                response = hook.tool_response
                if not delegating and (todos := _todos(hook.tool_name, response)) is not None:
                    yield todo_list(scene.who, todos)
                result = response.llmContent
                result = _PROCESS_ID.sub("", result) if isinstance(result, str) else result
                digest = self.context.digest(hook.tool_name, hook.tool_input, result)
                yield from scene.finished(self.call_id(hook.tool_name, hook.tool_input), digest)
            case "Notification" if hook.notification_type == "ToolPermission":
                asking = any(call.startswith("ask_user:") for call in scene.session.tools)
                yield from scene.asks("question" if asking else "permission")
            case "AfterAgent":
                asked = ends_on_question(hook.prompt_response)
                yield next(self.unannounced(scene, transcript), scene.settled(asked=asked, waits=True))
            case "SessionEnd":
                yield scene.ended()

    def unannounced(self, scene: Scene, transcript: list[Json]) -> Iterator[ev.Event]:
        for record in transcript if scene.session.turn_open else ():
            if (outcome := _outcome(record)) and _is_since(record, scene.session.previous_event_at):
                yield scene.settled(outcome)
                return
        asked_at = max(scene.session.inputs.values(), default=None)
        if scene.pid and asked_at and _runs_a_command_younger_than(scene.pid, scene.at - asked_at):
            yield from scene.answered()


def _runs_a_command_younger_than(host: int, age: float) -> bool:
    """The only sign of an approval. A command leads a session of its own; hooks and editors do not."""
    with suppress(OSError):
        for child in Path(f"/proc/{host}/task/{host}/children").read_text().split():
            stat = Path(f"/proc/{child}/stat").read_bytes().rpartition(b")")[2].split()
            session, started = int(stat[3]), int(stat[19]) / os.sysconf("SC_CLK_TCK")
            if session == int(child) and time.clock_gettime(time.CLOCK_BOOTTIME) - started < age:
                return True
    return False


def _outcome(record: Json) -> ev.TurnOutcome | None:
    """The transcript has only the words that were on the screen."""
    kind, words = record.get("type"), str(record.get("content"))
    if kind == "info" and words == "Request cancelled.":
        return "interrupted"
    if kind == "error" and "API Error" in words:
        return next((outcome for outcome, sign in _FAILURES if sign.search(words)), "failed")
    return None


def _transcript(hook: Hook) -> Path | None:
    """Under `run` the path leads through a link that is gone afterwards."""
    with suppress(ValueError):
        return Path(os.path.realpath(hook.transcript_path)) if hook.transcript_path else None
    return None


def _is_since(record: Json, moment: float | None) -> bool:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(record.get("timestamp"))).timestamp() >= (moment or 0)
    return False


def _todos(tool: str, response: ToolResponse) -> list[tuple[object, object]] | None:
    """Both kinds of list tool answer with the whole list, for the screen."""
    shown = response.returnDisplay
    if not (tool == "write_todos" or tool.startswith("tracker_")) or response.error:
        return None
    if not (isinstance(shown, dict) and isinstance(items := shown.get("todos"), list)):
        return None
    return [(item.get("description", ""), item.get("status")) for item in items if isinstance(item, dict)]


ADAPTER = Gemini
