"""Claude Code's tasks, from their files or from the tool calls that change them."""

from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agentwatchd.core.model.events import MAX_LIST, Task, TaskStatus
from agentwatchd.hosts.claude.payload import ToolCall
from agentwatchd.sessions.todos import todo_list

TASK_TOOLS = ("TaskCreate", "TaskUpdate", "TodoWrite")
_TITLE_LENGTH = 500


class _TaskFile(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    subject: str = ""
    status: TaskStatus | Literal["deleted"] = "pending"
    owner: str | None = None
    blocked_by: tuple[str, ...] = Field((), alias="blockedBy", fail_fast=True)
    metadata: dict[str, Any] | None = None


class _TodoItem(BaseModel):
    content: str
    status: str


class _TodoWrite(BaseModel):
    todos: list[_TodoItem] = Field(fail_fast=True)


def parse_task(content: object) -> Task | None:
    """None for a task that is deleted, or that the program keeps for itself."""
    file = _TaskFile.model_validate(content)
    if file.status == "deleted" or (file.metadata or {}).get("_internal"):
        return None
    subject = file.subject[:_TITLE_LENGTH]
    return Task(
        id=file.id, subject=subject, status=file.status, owner=file.owner or None, blocked_by=file.blocked_by
    )


def follow_call(tasks: dict[str, Task], call: ToolCall) -> None:
    """Apply a task tool's successful call to `tasks`."""
    given, answer = (part if isinstance(part, dict) else {} for part in (call.tool_input, call.tool_response))
    with suppress(ValidationError):
        if call.tool_name == "TodoWrite":
            todos = todo_list((item.content, item.status) for item in _TodoWrite.model_validate(given).todos)
            tasks.clear()
            for number, todo in enumerate(todos):
                if todo.status != "cancelled":
                    _put(tasks, {"id": number, "subject": todo.text, "status": todo.status})
        elif call.tool_name == "TaskCreate":
            _put(tasks, answer.get("task"))
        elif answer.get("success"):
            task_id = str(answer.get("taskId"))
            changes = {key: given[key] for key in ("subject", "status") if given.get(key)}
            if task_id in tasks:
                old = tasks[task_id]
                _put(tasks, {"id": task_id, "subject": old.subject, "status": old.status} | changes)
            elif "status" in changes:
                _put(tasks, {"id": task_id, **changes})


def _put(tasks: dict[str, Task], content: Any) -> None:
    if task := parse_task(content):
        tasks[task.id] = task
    else:
        tasks.pop(str(content["id"]), None)
    if len(tasks) > MAX_LIST:
        del tasks[min(tasks, key=lambda task_id: tasks[task_id].status != "completed")]
