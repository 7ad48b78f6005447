"""A hook's payload, as far as it is used."""

import re
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from agentwatchd.core.model.names import Label, Name
from agentwatchd.sessions.hooks import Hook

# Known, and of no use. TaskCompleted even fires for tasks that are still in progress.
UNUSED_HOOKS = ("TeammateIdle", "TaskCreated", "TaskCompleted", "PreCompact", "PostCompact")

_BACKGROUND = re.compile(r"^Command .*background.*?\bID: (\w{1,100})")

# It becomes part of a path.
SessionId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")]


class ToolCall(BaseModel):
    model_config = ConfigDict(frozen=True)

    tool_name: Label = ""
    tool_use_id: Label = ""
    tool_input: Any = None
    tool_response: Any = None

    @property
    def background_job(self) -> str | None:
        """The id of the command or subagent that the call left running."""
        answer = self.tool_response
        if isinstance(answer, dict):
            return str(answer.get("backgroundTaskId") or answer.get("agentId") or "")[:100] or None
        found = _BACKGROUND.search(answer[:300]) if isinstance(answer, str) else None
        return found[1] if found else None

    @property
    def was_invalid(self) -> bool:
        """Such a call never runs, so only the hook of its step tells of it."""
        return isinstance(self.tool_response, str) and self.tool_response.startswith("<tool_use_error>")


class BackgroundTask(BaseModel):
    id: str = ""
    type: str = ""
    status: str = "running"


class ClaudeHook(Hook, ToolCall):
    session_id: SessionId
    agent_id: Name | None = None
    agent_type: Label | None = None
    permission_mode: Label | None = None
    prompt_id: Label | None = None

    source: str = ""
    reason: str = ""
    tool_calls: list[ToolCall] = Field([], fail_fast=True)
    error: Any = None
    is_interrupt: bool = False
    notification_type: str = ""
    message: str = ""
    last_assistant_message: str | None = None
    background_tasks: list[BackgroundTask] = Field([], fail_fast=True)
    session_crons: list[Any] = []

    @property
    def session(self) -> str:
        """Each agent is a session of its own, with its own breaker."""
        return self.agent_id or self.session_id

    @property
    def is_housekeeping(self) -> bool:
        """From an agent that the program runs for itself, as for compaction. It has no start or end."""
        return bool(self.agent_id) and not self.agent_type


def is_foreign(payload: dict[str, Any]) -> bool:
    """Cursor, Copilot and others run the hooks that they find in Claude Code's settings."""
    if payload.keys() & {"cursor_version", "conversation_id", "hookEventName", "sessionId"}:
        return True
    named_alike = PurePath(str(payload.get("transcript_path"))).stem == payload.get("session_id")
    return not named_alike and bool(payload.keys() & {"timestamp", "turn_id"})
