"""A team's page: the top of each column of its board, and the feed of what was decided."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

import anyio

from agentwatchd.core.lookup import find_team
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.agenda import finished, under_review
from agentwatchd.core.model.names import name_key
from agentwatchd.core.present.attention import stuck_now
from agentwatchd.core.present.blockers import Blockers
from agentwatchd.core.present.boards import hold_ups, task_view
from agentwatchd.core.present.messages import WHY_STUCK
from agentwatchd.core.present.status import is_stalled, status_of
from agentwatchd.core.world import World
from agentwatchd.journal.transaction import Transaction
from agentwatchd.web.dashboard.history import Log
from agentwatchd.web.dashboard.live import Canvas, Panel

SLICE = 2000
COLUMNS = ("pending", "in_progress", "review", "done")


def column_of(task: ev.Task) -> str:
    if finished(task):
        return "done"
    if under_review(task):
        return "review"
    return "pending" if task.status == "pending" and not task.review else "in_progress"


class Board(Panel):
    def __init__(self, team: str, cards: int, search: str) -> None:
        self._team, self._key, self._cards, self._search = team, name_key(team), cards, name_key(search)
        self._tasks_changed = True
        self._columns: dict[str, list[str]] = {}
        self._blockers: Blockers | None = None
        self._marks: object = None

    def hear(self, tx: Transaction) -> bool:
        """Marks change with members, so the team's `Roll` wakes the page for those."""
        self._tasks_changed = self._tasks_changed or any(
            type(event) in (ev.TaskUpdated, ev.TaskDeleted) and name_key(event.team) == self._key
            for event, _ in tx.events
        )
        return self._tasks_changed

    async def paint(self, canvas: Canvas, afresh: bool) -> None:
        resort = afresh or self._tasks_changed
        if resort:
            self._columns = await self._sorted(canvas)
        await canvas.read(partial(self._paint, canvas, resort))

    def _paint(self, canvas: Canvas, resort: bool, world: World, now: float) -> None:
        team = find_team(world, self._team)
        stalled = {each: status_of(each, now).label for each in team.members.values() if is_stalled(each)}
        stuck = {each["task"]: WHY_STUCK[each["kind"]] for each in stuck_now(team)}
        marks = (
            [(member.key, member.agenda.digest, why) for member, why in stalled.items()],
            stuck,
            len(team.members),
        )
        if resort or self._blockers is None:
            self._blockers = Blockers.of(team.board)
        elif marks == self._marks:
            return
        self._marks, tasks = marks, team.board.tasks
        stalls = {
            item.task: {"member": member.name, "status": why}
            for member, why in stalled.items()
            for item in member.agenda
        }
        canvas.put("hold_ups", hold_ups(team, self._blockers))
        names = set()
        for column, ids in self._columns.items():
            ranked = chain(filter(stuck.__contains__, ids), filter(stalls.__contains__, ids), ids)
            shown = list(islice(_without_repeats(filter(tasks.__contains__, ranked)), self._cards))
            canvas.put(f"column/{column}", {"count": len(ids), "cards": shown})
            for task in map(tasks.__getitem__, shown):
                waits_for = [] if column == "done" else team.board.waiting_on(task)
                card = {
                    **task_view(team, task, self._blockers),
                    "blocked_by": waits_for,
                    "missing": []
                    if column == "done"
                    else [id_ for id_ in task.blocked_by if id_ not in tasks],
                    "stalled": stalls.get(task.id),
                    "stuck": stuck.get(task.id),
                }
                names.add(name := f"card/{task.id}")
                canvas.put(name, card)
        canvas.keep_only("card/", names)

    async def _sorted(self, canvas: Canvas) -> dict[str, list[str]]:
        """In slices. A task that changes meanwhile has it sorted again for the next update."""
        columns: dict[str, list[str]] = {column: [] for column in COLUMNS}

        def copy(world: World, _now: float) -> tuple[list[ev.Task], dict[str, float]]:
            board, self._tasks_changed = find_team(world, self._team).board, False
            return list(board.tasks.values()), board.changed_at.copy()

        def place(some: list[ev.Task], _world: World, _now: float) -> None:
            for task in some:
                if not self._search or self._search in _searched_text(task):
                    columns[column_of(task)].append(task.id)

        tasks, changed_at = await canvas.read(copy)
        for start in range(0, len(tasks), SLICE):
            await canvas.read(partial(place, tasks[start : start + SLICE]))
            await anyio.lowlevel.checkpoint()
        await canvas.read(lambda *_: columns["done"].sort(key=changed_at.__getitem__, reverse=True))
        return columns


def _without_repeats(ids: Iterable[str]) -> Iterator[str]:
    seen = set()
    for id_ in ids:
        if id_ not in seen:
            seen.add(id_)
            yield id_


def _searched_text(task: ev.Task) -> str:
    reviewer = task.review.reviewer if task.review else None
    return name_key.__wrapped__(f"#{task.id}\n{task.subject}\n{task.owner or ''}\n{reviewer or ''}")


class Feed(Panel):
    def __init__(self, team: str) -> None:
        self._key, self._log = name_key(team), Log(team)

    def hear(self, tx: Transaction) -> bool:
        self._log.has_news |= any(name_key(decision.team) == self._key for decision in tx.decisions)
        return self._log.has_news

    async def paint(self, canvas: Canvas, afresh: bool) -> None:
        if self._log.has_news:
            self._log.has_news = False
            await self._log.send(canvas)
