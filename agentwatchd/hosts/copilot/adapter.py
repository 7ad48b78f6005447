"""Copilot CLI, through its hooks and the files that it keeps for each session."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import anyio
from pydantic import BaseModel

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import Name
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.hosts.base import Json, ends_on_question, halt_message
from agentwatchd.hosts.hooked import Hook, HookedHost, Scene, read_tail, todo_list
from agentwatchd.hosts.hooks import HookOrigin

_KNOWN = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "permissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Notification",
    "Stop",
    "SessionEnd",
)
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
_FAILURES: dict[str, ev.TurnOutcome] = {
    "401": "fatal",
    "403": "fatal",
    "402": "rate_limited",
    "429": "rate_limited",
}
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
_TODOS = f"SELECT title, status FROM todos ORDER BY status = 'done', rowid LIMIT {ev.MAX_LIST}"
FLUSH_WAIT = 0.5


class ToolResult(BaseModel):
    text_result_for_llm: str = ""


class CopilotHook(Hook):
    agent_id: Name | None = None
    parent_agent_id: Name | None = None
    tool_result: ToolResult = ToolResult()
    error: Any = None


class Copilot(HookedHost):
    name = "copilot"
    tool_prefix = f"{SERVER_NAME}-"

    async def hook(self, payload: Json, headers: Mapping[str, str]) -> Json:
        payload = {_SNAKE_CASE.get(key, key): value for key, value in payload.items()}
        if (event := payload.get("hook_event_name")) not in _KNOWN:
            self.context.skipped += 1
            return {}
        self.context.count_unknown_fields(payload)
        hook = CopilotHook.model_validate(payload)
        parent = hook.parent_agent_id if hook.agent_id else None
        if parent:
            hook = hook.model_copy(update={"session_id": hook.agent_id})
        transcript = self._transcript(hook, parent or hook.session_id)

        todos, last_words = None, None
        if transcript and (
            event in ("SessionStart", "Stop") or (event, hook.tool_name) == ("PostToolUse", "sql")
        ):
            todos = await anyio.to_thread.run_sync(self._todos_beside, transcript)
        if event == "Stop" and not parent:
            last_words = await self._last_words(HookOrigin.of(headers), transcript)

        def translate(scene: Scene) -> Iterator[ev.Event]:
            if todos is not None:  # Subagents write to their parent's table.
                owner = scene.who.copy()
                owner["session"] = parent or hook.session_id
                yield todo_list(owner, todos)
            yield from self._translate(hook, scene, bool(parent), last_words)

        receipt = await self.observe(hook, headers, translate, parent=parent, transcript=transcript)
        if receipt.halts:
            return _refusal(hook, halt_message(receipt.halts[0]))
        return {"decision": "block", "reason": nudge.text} if (nudge := receipt.inline_nudge) else {}

    def _translate(
        self, hook: CopilotHook, scene: Scene, is_child: bool, last_words: str | None
    ) -> Iterator[ev.Event]:
        match hook.hook_event_name:
            case "UserPromptSubmit":
                yield from scene.prompted(
                    hook.prompt, is_child or hook.prompt.startswith("<system_notification>")
                )
            case "PreToolUse":
                # No hook marks a model call, but the calls of one reply carry one timestamp.
                if hook.at not in (*scene.session.breaker.steps, *scene.session.tools.values()):
                    yield from scene.step()
                yield scene.started(self.call_id(hook.tool_name, hook.tool_input))
            case "permissionRequest":  # Also sent for what is allowed without asking.
                yield scene.activity()
            case "PostToolUse" | "PostToolUseFailure":
                result = _SHELL_ID.sub("", hook.tool_result.text_result_for_llm)
                digest = self.context.digest(hook.tool_name, hook.tool_input, [result, hook.error])
                yield from scene.finished(self.call_id(hook.tool_name, hook.tool_input), digest)
            case "Notification" if hook.notification_type == "permission_prompt":
                yield from scene.asks("permission")
            case "Notification" if hook.notification_type == "elicitation_dialog":
                yield from scene.asks("question")
            case "Stop" if not is_child:
                # Words that could not be read may have been a question.
                known = scene.session.headless or last_words is not None
                yield scene.settled(asked=ends_on_question(last_words or ""), waits=known)
            case "Stop" | "SessionEnd":
                yield scene.ended()

    def unannounced(self, scene: Scene, transcript: list[Json]) -> Iterator[ev.Event]:
        kind, data = _latest(transcript)
        if not scene.session.turn_open:
            unnoted = scene.session.asked_at is None and not scene.session.headless
            if unnoted and ends_on_question(_final_reply(transcript) or ""):
                yield scene.settled(asked=True)
        elif kind == "abort":
            yield scene.settled("interrupted")
        elif kind == "session.error":
            yield scene.settled(_FAILURES.get(str(data.get("statusCode")), "failed"))
        elif kind == _ANSWERED:
            yield from scene.answered()

    def _transcript(self, hook: Hook, session_id: str) -> Path | None:
        """Only `Stop` names it."""
        named = Path(hook.transcript_path or "")
        if named.is_absolute() and named.parts[-3::2] == ("session-state", "events.jsonl"):
            return named
        if not re.fullmatch(r"[\w-]+", session_id):
            return None
        return self._sessions / session_id / "events.jsonl"

    @property
    def _sessions(self) -> Path:
        home = (self.context.connection or {}).get("home") or os.environ.get("COPILOT_HOME")
        return Path(home or Path.home() / ".copilot", "session-state").absolute()

    def _todos_beside(self, transcript: Path) -> list[tuple[object, object]] | None:
        """Even a reader makes files beside a database in WAL mode, which we may do only in Copilot's own."""
        database = transcript.with_name("session.db")
        if transcript.parent.parent == self._sessions and transcript.parent.name != "..":
            return _read_todos(database, "mode=ro")
        return None if os.path.lexists(f"{database}-wal") else _read_todos(database, "immutable=1")

    async def _last_words(self, origin: HookOrigin, transcript: Path | None) -> str | None:
        """They reach the file a moment after `Stop`, so wait only where a nudge depends on them."""
        if transcript and (self.nudges_at_stop or origin.run) and self.is_interactive(origin):
            with anyio.move_on_after(FLUSH_WAIT):
                while True:
                    words = _final_reply(await anyio.to_thread.run_sync(read_tail, transcript))
                    if words is not None:
                        return words
                    await anyio.sleep(0.02)
        return None


def _refusal(hook: Hook, message: str) -> Json:
    match hook.hook_event_name:
        case "UserPromptSubmit":
            return {"decision": "block", "reason": message}
        case "permissionRequest":
            return {"behavior": "deny", "message": message, "interrupt": True}
        case "PreToolUse" if hook.tool_name not in _ASK_PERMISSION:
            return {"permissionDecision": "deny", "permissionDecisionReason": f"Stop now. {message}"}
    return {}


def _latest(transcript: list[Json]) -> tuple[str, Json]:
    """The main agent's last milestone. Esc at a dialog writes `abort` and the answer in either order."""
    answered = False
    for record in transcript:
        kind, data = record.get("type"), record.get("data")
        if kind == "hook.start" and isinstance(data, dict):
            kind = data.get("hookType")
        if kind == _ANSWERED:
            answered = True
        elif kind in _MILESTONES and isinstance(data, dict):
            if record.get("agentId") and kind != "permission.requested":
                continue
            return (_ANSWERED if answered and kind == "permission.requested" else kind), data
    return "", {}


def _final_reply(transcript: list[Json]) -> str | None:
    kind, data = _latest(transcript)
    return (
        str(data.get("content", "")) if kind == "assistant.message" and not data.get("toolRequests") else None
    )


def _read_todos(database: Path, access: str) -> list[tuple[object, object]] | None:
    """None if there is no list, or it cannot be read just now."""
    try:
        if not database.is_file():
            return None
        with closing(sqlite3.connect(f"{database.as_uri()}?{access}", uri=True, timeout=0.2)) as connection:
            # The agent writes this file's schema, and a view can be endless.
            connection.set_progress_handler(lambda: 1, 5_000_000)
            return connection.execute(_TODOS).fetchall()
    except (sqlite3.Error, OSError, ValueError):
        return None


ADAPTER = Copilot
