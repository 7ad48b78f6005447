"""What a member owes, and its fingerprint."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import chain, islice
from typing import NamedTuple

from agentwatchd.core.model.decisions import AgendaEntry
from agentwatchd.core.model.events import Task, Todo
from agentwatchd.core.model.names import name_key

PICKUP = "review_pickup_required"
IN_PROGRESS = "owned_in_progress_task"
_OWNED = {"pending": "owned_pending_task", "in_progress": IN_PROGRESS}


class Item(NamedTuple):
    """Exactly what the fingerprint covers."""

    task: str
    kind: str
    reason: str
    obligation: str | None = None
    review: str | None = None


def under_review(task: Task) -> bool:
    return task.review is not None and task.review.state in ("requested", "started")


def finished(task: Task) -> bool:
    return task.review.state == "approved" if task.review else task.status == "completed"


def owner_of(task: Task) -> str:
    return name_key(task.owner or "")


def reviewer_of(task: Task) -> str:
    return name_key(task.review.reviewer or "") if task.review else ""


def holder_of(task: Task) -> str:
    return reviewer_of(task) if under_review(task) else owner_of(task)


def item_for(task: Task, member: str, lead: bool, waiting: bool, broken: bool) -> Item | None:
    """The first matching row decides."""
    if finished(task):
        return None
    review, owner = task.review, owner_of(task)
    reviewer = reviewer_of(task) if under_review(task) else None
    if lead and task.needs_clarification == "lead":
        return Item(task.id, "clarification", "task_needs_lead_clarification")
    if lead and broken:
        return Item(task.id, "blocked_dependency", "task_has_broken_dependency")
    if lead and review and reviewer and reviewer == owner:
        return Item(task.id, "clarification", "self_review_invalid", None, review.id)
    if review and reviewer == member != owner:
        obligation = PICKUP if review.state == "requested" else "review_in_progress"
        return Item(task.id, "review", "current_cycle_review_assigned", obligation, review.id)
    if owner != member or reviewer is not None or task.needs_clarification or waiting or broken:
        return None
    if review:
        return Item(task.id, "work", "review_changes_requested", None, review.id)
    return Item(task.id, "work", _OWNED[task.status])


class Agenda:
    """The digest is the XOR of the items' hashes, so one change costs one hash however long the list."""

    __slots__ = ("_tasks", "_todos", "digest", "in_progress", "pickups", "size")

    def __init__(self) -> None:
        self._tasks: dict[str, Item] = {}
        self._todos: dict[str, Item] = {}
        self.digest = self.size = self.in_progress = self.pickups = 0

    def __contains__(self, task: str) -> bool:
        return task in self._tasks or task in self._todos

    def __iter__(self) -> Iterator[Item]:
        return chain(self._tasks.values(), self._todos.values())

    @property
    def fingerprint(self) -> str:
        return f"agenda:v1:{self.digest:032x}"

    @property
    def has_tasks(self) -> bool:
        return bool(self._tasks)

    @property
    def has_todos(self) -> bool:
        return bool(self._todos)

    @property
    def only_pickups(self) -> bool:
        return 0 < self.size == self.pickups

    def entries(self, tasks: dict[str, Task], limit: int | None = None) -> list[AgendaEntry]:
        subjects = chain((tasks[task].subject for task in self._tasks), self._todos)
        return [
            AgendaEntry(
                task=item.task,
                subject=subject,
                kind=item.kind,
                reason=item.reason,
                review_obligation=item.obligation,
            )
            for item, subject in islice(zip(self, subjects, strict=True), limit)
        ]

    def put(self, task: str, item: Item | None) -> None:
        old = self._tasks.get(task)
        if item != old:
            self._swap(old, item, b"task")
            if item:
                self._tasks[task] = item
            else:
                del self._tasks[task]

    def put_todos(self, todos: Iterable[Todo]) -> None:
        items: dict[str, Item] = {}
        for todo in todos:
            if todo.status == "in_progress" or (todo.status == "pending" and todo.text not in items):
                items[todo.text] = Item(todo.text, "work", _OWNED[todo.status])
        for text in self._todos.keys() | items.keys():
            if (old := self._todos.get(text)) != (new := items.get(text)):
                self._swap(old, new, b"todo")
        self._todos = items

    def _swap(self, old: Item | None, new: Item | None, source: bytes) -> None:
        for item, change in ((old, -1), (new, 1)):
            if item:
                text = "\0".join([part or "" for part in item]).encode()
                self.digest ^= int.from_bytes(blake2b(text, digest_size=16, person=source).digest())
                self.size += change
                self.in_progress += change * (item.reason == IN_PROGRESS)
                self.pickups += change * (item.obligation == PICKUP)
