"""A team's tasks, indexed so that a change costs what it touches."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from agentwatchd.core.model.agenda import finished, owner_of, reviewer_of
from agentwatchd.core.model.events import Task
from agentwatchd.core.model.times import Moment

T = TypeVar("T")
# Left out of checkpoints, and rebuilt from what is in them.
Derived = Annotated[T, GetPydanticSchema(lambda _type, _next: core_schema.any_schema()), Field(exclude=True)]
Index = dict[str, dict[str, None]]  # The inner dict is a set that keeps its order.

_MET, _WAITING, _BROKEN = range(3)


@dataclass(slots=True)
class Board:
    tasks: dict[str, Task] = field(default_factory=dict)
    # When each task last changed in more than its title, or one of its dependencies did.
    changed_at: dict[str, Moment] = field(default_factory=dict)
    # The kinds of progress that each task has already earned someone.
    credited: dict[str, tuple[str, ...]] = field(default_factory=dict)
    source: str | None = None
    unfinished: Derived[dict[str, Task]] = field(default_factory=dict)
    by_person: Derived[Index] = field(default_factory=dict)
    dependents: Derived[Index] = field(default_factory=dict)
    # For each unfinished task, how many of its dependencies are finished, unfinished and missing.
    unmet: Derived[dict[str, list[int]]] = field(default_factory=dict)

    def replace(self, task_id: str, task: Task | None) -> list[str]:
        """Returns the dependents that this makes, or stops, waiting or broken."""
        old = self.tasks.get(task_id)
        if old and task and _linked_by(old) == _linked_by(task):
            self.tasks[task_id] = task
            if task_id in self.unfinished:
                self.unfinished[task_id] = task
            return []
        if old:
            self.unmet.pop(task_id, None)
            for index, key in self._links(old):
                del index[key][task_id]
                if not index[key]:
                    del index[key]
        flipped = self._recount(task_id, _lack(old), _lack(task)) if task_id in self.dependents else []
        if task:
            self.tasks[task_id] = task
            self.link(task)
        else:
            for table in (self.tasks, self.unfinished, self.changed_at, self.credited):
                table.pop(task_id, None)
        return flipped

    def link(self, task: Task) -> None:
        if finished(task):
            self.unfinished.pop(task.id, None)
            return
        self.unfinished[task.id] = task
        for index, key in self._links(task):
            index.setdefault(key, {})[task.id] = None
        if task.blocked_by:
            counts = self.unmet[task.id] = [0, 0, 0]
            for dependency in set(task.blocked_by):
                counts[_lack(self.tasks.get(dependency))] += 1

    def _recount(self, task_id: str, was: int, now: int) -> list[str]:
        flipped = []
        for dependent in self.dependents[task_id] if was != now else ():
            counts = self.unmet[dependent]
            counts[was] -= 1
            counts[now] += 1
            if (was and not counts[was]) or (now and counts[now] == 1):
                flipped.append(dependent)
        return flipped

    def _links(self, task: Task) -> Iterator[tuple[Index, str]]:
        """Unowned tasks are filed under the empty name."""
        if not finished(task):
            owner, reviewer = owner_of(task), reviewer_of(task)
            yield self.by_person, owner
            if reviewer and reviewer != owner:
                yield self.by_person, reviewer
            for dependency in set(task.blocked_by):
                yield self.dependents, dependency

    def dependency_state(self, task: Task) -> tuple[bool, bool]:
        """Whether a dependency is waiting, and whether one is broken."""
        counts = self.unmet.get(task.id)
        return (counts[_WAITING] > 0, counts[_BROKEN] > 0) if counts else (False, False)

    def waiting_on(self, task: Task) -> list[str]:
        return [name for name in task.blocked_by if (other := self.tasks.get(name)) and not finished(other)]

    def credit(self, task_id: str, kind: str) -> bool:
        """True the first time, so that reopening a task earns nothing."""
        kinds = self.credited.get(task_id, ())
        if kind in kinds:
            return False
        self.credited[task_id] = (*kinds, kind)
        return True


def _lack(dependency: Task | None) -> int:
    return _BROKEN if dependency is None else _MET if finished(dependency) else _WAITING


def _linked_by(task: Task) -> object:
    return task.owner, task.review, task.blocked_by, task.status == "completed"
