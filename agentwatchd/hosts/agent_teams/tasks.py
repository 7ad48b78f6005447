"""A task file and its kanban card, as one ordinary task."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agentwatchd.core.model.events import MAX_LIST, Review, Task, TaskStatus
from agentwatchd.core.model.names import MAX_NAME, MAX_TEXT, printable
from agentwatchd.hosts.agent_teams.values import Json, an_object, objects, text

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_REVIEW_EVENTS = ("review_requested", "review_started", "review_approved", "review_changes_requested")


class Card(NamedTuple):
    column: str
    reviewer: str


class Cycle(NamedTuple):
    """The review that is open, by the task's history."""

    id: str
    requested_of: str = ""
    started: bool = False
    starter: str = ""


@dataclass
class TaskFile:
    plain: Task  # Without its review and dependencies, which depend on other files too.
    display_id: str
    blocked_by: list[str]
    review_state: str
    cycle: Cycle | None
    last_verdict: str
    _made: tuple[object, Task] | None = field(default=None, repr=False)

    def task(self, card: Card | None, blocked_by: tuple[str, ...]) -> Task:
        if self._made is None or self._made[0] != (card, blocked_by):
            whole = replace(self.plain, review=self._review(card), blocked_by=blocked_by)
            self._made = (card, blocked_by), whole
        return self._made[1]

    def _review(self, card: Card | None) -> Review | None:
        column = None if self.plain.status == "pending" else card.column if card else self.review_state
        if column == "approved":
            return Review(id=self.last_verdict, state="approved")
        if column != "review":
            needs_fix = self.review_state == "needsFix"
            return Review(id=self.last_verdict, state="changes_requested") if needs_fix else None
        cycle = self.cycle or Cycle("", started=True)
        reviewer = cycle.requested_of or (card and card.reviewer) or cycle.starter
        return Review(
            id=cycle.id, reviewer=reviewer or None, state="started" if cycle.started else "requested"
        )


def parse_task(content: object) -> TaskFile | None:
    """None for a file that holds no task of the board."""
    file = an_object(content)
    metadata, written = file.get("metadata"), file.get("status")
    if written == "deleted" or (isinstance(metadata, dict) and metadata.get("_internal") is True):
        return None
    status: TaskStatus = written if written in ("in_progress", "completed") else "pending"
    clarification = file.get("needsClarification")
    plain = Task(
        id=text(file.get("id")),
        subject=text(file.get("subject"))[:MAX_TEXT],
        status=status,
        owner=_label(file.get("owner")) or None,
        needs_clarification=clarification if clarification in ("lead", "user") else None,
    )
    history = [
        event
        for event in objects(file.get("historyEvents"))
        if all(isinstance(event.get(key), str) for key in ("id", "type", "timestamp"))
    ]
    state = _review_state(history) or text(file.get("reviewState"))
    if status == "in_progress" or (status == "pending" and state != "needsFix"):
        state = "none"
    references = file["blockedBy"] if isinstance(file.get("blockedBy"), list) else []
    verdicts = (event for event in reversed(history) if event["type"] in _REVIEW_EVENTS[2:])
    return TaskFile(
        plain,
        display_id=text(file.get("displayId"))
        or (plain.id[:8].lower() if _UUID.fullmatch(plain.id) else plain.id),
        blocked_by=[name for each in references[:MAX_LIST] if (name := _label(text(each).removeprefix("#")))],
        review_state=state,
        cycle=_open_cycle(history),
        last_verdict=next((_label(event["id"]) for event in verdicts), ""),
    )


def parse_cards(content: object) -> dict[str, Card]:
    cards = an_object(content).get("tasks")
    return {
        task_id: Card(card["column"], _label(card.get("reviewer")))
        for task_id, card in (cards.items() if isinstance(cards, dict) else ())
        if isinstance(card, dict)
        and card.get("column") in ("review", "approved")
        and isinstance(card.get("movedAt"), str)
    }


def board(files: Sequence[TaskFile], cards: dict[str, Card]) -> Iterator[Task]:
    """A dependency may name a task by its display id. One that names none, or several, stays broken."""
    ids, by_display_id = {file.plain.id for file in files}, defaultdict(list)
    for file in files:
        by_display_id[file.display_id].append(file.plain.id)

    def resolve(name: str) -> str:
        return found[0] if name not in ids and len(found := by_display_id.get(name, [])) == 1 else name

    for file in files:
        yield file.task(cards.get(file.plain.id), tuple(map(resolve, file.blocked_by)))


def _label(value: object) -> str:
    return printable(text(value)[:MAX_NAME]).strip()


def _moves_to(event: Json) -> str | None:
    return text(event.get("to")) if event["type"] == "status_changed" else None


def _restarts_work(event: Json) -> bool:
    return event["type"] == "task_created" or _moves_to(event) in ("pending", "in_progress", "deleted")


def _review_state(history: list[Json]) -> str | None:
    """By the last event in the file that says anything about it."""
    earlier = reversed(history)
    for event in earlier:
        if event["type"] in _REVIEW_EVENTS:
            return text(event.get("to")) or "none"
        if _moves_to(event) in ("in_progress", "deleted"):
            return "none"
        if _moves_to(event) == "pending":  # Requesting changes does this too.
            cause = next(
                (each for each in earlier if each["type"] in _REVIEW_EVENTS or _restarts_work(each)), None
            )
            sent_back = (
                cause is not None and cause["type"] in _REVIEW_EVENTS and cause.get("to") == "needsFix"
            )
            return "needsFix" if sent_back else "none"
    return None


def _open_cycle(history: list[Json]) -> Cycle | None:
    cycle = None
    for event in sorted(history, key=lambda event: event["timestamp"]):
        if event["type"] == "review_requested":
            cycle = Cycle(_label(event["id"]), requested_of=_label(event.get("reviewer")))
        elif event["type"] == "review_started":
            cycle = cycle or Cycle(_label(event["id"]))
            cycle = cycle._replace(started=True, starter=_label(event.get("actor")) or cycle.starter)
        elif event["type"] in _REVIEW_EVENTS or _restarts_work(event):
            cycle = None
    return cycle
