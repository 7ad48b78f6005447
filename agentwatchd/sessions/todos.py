"""A host's todo list as the journal keeps it."""

from collections.abc import Iterable
from typing import Literal

from agentwatchd.core.model.events import MAX_LIST, Todo
from agentwatchd.core.model.names import MAX_TEXT

# Some hosts take any word for a status. One that does not say that the item is over leaves it open.
_STATUSES: dict[str, Literal["in_progress", "completed", "cancelled"]] = {
    "inprogress": "in_progress",
    **dict.fromkeys(("completed", "complete", "done"), "completed"),
    **dict.fromkeys(("cancelled", "canceled", "skipped"), "cancelled"),
}


def todo_list(items: Iterable[tuple[object, object]]) -> tuple[Todo, ...]:
    """As many as an event may hold. The oldest finished ones are the first to go."""
    todos = [
        Todo(
            text=str(text).strip()[:MAX_TEXT],
            status=_STATUSES.get("".join(filter(str.isalpha, str(status)[:40].lower())), "pending"),
        )
        for text, status in items
    ]
    if len(todos) <= MAX_LIST:
        return tuple(todos)
    still_open = [todo for todo in todos if todo.status in ("pending", "in_progress")][:MAX_LIST]
    finished = [todo for todo in todos if todo.status in ("completed", "cancelled")]
    return (*finished[len(todos) - MAX_LIST :], *still_open)
