"""Who is to be looked at, and when."""

from heapq import heapify, heappop, heappush
from operator import attrgetter

from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.model.times import FOREVER

Subject = Member | Team
AT_ONCE, BREATH = 1000, 0.1  # So many looks take about 30 ms; the next ones follow this many seconds later.
_by_order = attrgetter("order")


class Schedule:
    """A deadline is only ever brought forward: one that proves early costs a look, and nothing else."""

    def __init__(self) -> None:
        self.changed: set[Subject] = set()
        self._heap: list[tuple[float, int, Subject]] = []
        self._compact_at = 1000

    def set(self, subject: Subject, at: float) -> None:
        if at < subject.deadline:
            subject.deadline = at
            heappush(self._heap, (at, subject.order, subject))
            if len(self._heap) > self._compact_at:
                self._heap = list({entry for entry in self._heap if entry[0] == entry[2].deadline})
                heapify(self._heap)
                self._compact_at = 1000 + 2 * len(self._heap)

    def drop(self, *subjects: Subject) -> None:
        for subject in subjects:
            subject.deadline = FOREVER
            self.changed.discard(subject)

    def next_deadline(self) -> float:
        heap = self._heap
        while heap and heap[0][0] != heap[0][2].deadline:
            heappop(heap)
        return heap[0][0] if heap else FOREVER

    def take(self, now: float) -> list[Subject]:
        """Whatever has changed or is due, oldest subject first. A crowd is spread over time."""
        while self.next_deadline() <= now:
            subject = heappop(self._heap)[2]
            subject.deadline = FOREVER
            self.changed.add(subject)
        due = sorted(self.changed, key=_by_order)
        self.changed.clear()
        for number, subject in enumerate(due[AT_ONCE:], AT_ONCE):
            self.set(subject, now + number // AT_ONCE * BREATH)
        return due[:AT_ONCE]
