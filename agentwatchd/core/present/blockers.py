"""Which tasks hold up the others, following every dependency. The cost is linear in the unfinished tasks."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

from agentwatchd.core.model.agenda import finished
from agentwatchd.core.model.board import Board

MOST_HOLDERS = 8  # Kept for each task, which is what keeps the search linear.
MOST_NAMED = 5


@dataclass(slots=True)
class Blockers:
    board: Board
    # For each waiting task, those at the ends of its chains; in a cycle, where the chain closes.
    holders: dict[str, list[str]] = field(default_factory=dict)
    _reached: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, board: Board) -> Self:
        """A task's holders come in order of how many tasks they hold up."""
        found, tasks = cls(board), board.tasks
        awaited = [each for each in board.dependents if each in tasks and not finished(tasks[each])]
        for task_id in awaited:
            if not board.waiting_on(tasks[task_id]):
                found._spread(task_id)
        for task_id in awaited:
            if task_id not in found.holders and task_id not in found._reached:
                found._spread(found._cycle_ahead_of(task_id))
        for holders in found.holders.values():
            holders.sort(key=found._reached.__getitem__, reverse=True)
        return found

    def worst(self) -> list[tuple[str, int]]:
        """The few that hold up most, each with the number of other tasks that wait for it."""
        counts = Counter[str]()
        for holder, _ in self._reached.most_common(MOST_NAMED):
            counts[holder] = sum(each != holder for each in self._behind(holder, lambda _task: True))
        return [(holder, count) for holder, count in counts.most_common() if count]

    def _spread(self, holder: str) -> None:
        """Whatever waits for a task that has its fill of holders has its fill too."""
        self._reached[holder] = 0
        for task_id in self._behind(holder, lambda each: len(self.holders.get(each, ())) < MOST_HOLDERS):
            self.holders.setdefault(task_id, []).append(holder)
            self._reached[holder] += 1

    def _behind(self, holder: str, enters: Callable[[str], bool]) -> Iterator[str]:
        seen, queue = set(), [holder]
        for task_id in queue:
            for dependent in self.board.dependents.get(task_id, ()):
                if dependent not in seen and enters(dependent):
                    seen.add(dependent)
                    queue.append(dependent)
                    yield dependent

    def _cycle_ahead_of(self, task_id: str) -> str:
        """Of a task that no free task holds up, so that each of its chains ends in a cycle."""
        seen = set()
        while task_id not in seen:
            seen.add(task_id)
            task_id = self.board.waiting_on(self.board.tasks[task_id])[0]
        return task_id
