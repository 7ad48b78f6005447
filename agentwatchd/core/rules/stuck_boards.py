"""Stalls that are on nobody's agenda.

The board is scanned when one could have lasted long enough, not on each change.
"""

from collections.abc import Iterator

from agentwatchd.core.model.agenda import finished, owner_of, reviewer_of, under_review
from agentwatchd.core.model.board import Board
from agentwatchd.core.model.decisions import Snag
from agentwatchd.core.model.state import Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO


def snags(team: Team) -> Iterator[tuple[float, Snag]]:
    """Each snag, with the time since when it has been one."""
    board = team.board
    idle_since = min(
        (member.idle_since for member in team.online.values() if not member.busy), default=FOREVER
    )
    # A member's brief turn does not settle an unowned task that has already been raised.
    raised = {snag["task"] for snag in team.stuck.snags if snag["kind"] == "unowned"} if team.stuck else ()
    cycles = _cycles(board)
    for task in board.tasks.values():
        if finished(task):
            continue
        waiting, broken = board.dependency_state(task)
        holder = reviewer_of(task) if under_review(task) else owner_of(task)
        member = team.members.get(holder)
        snag, since = Snag(task=task.id, subject=task.subject, kind="cycle"), LONG_AGO
        if task.id in cycles:
            since = cycles[task.id]
        elif task.needs_clarification == "user":
            snag["kind"] = "needs_user"
        elif broken and not team.leads:
            snag["kind"], since = "broken_dependency", team.leadless_since
        elif holder and (member is None or member.left_at is not None):
            snag["kind"], since = "holder_absent", (member and member.left_at) or LONG_AGO
        elif not holder and under_review(task):
            snag["kind"] = "no_reviewer"
        elif not (holder or waiting or broken or task.needs_clarification):
            snag["kind"], since = "unowned", LONG_AGO if task.id in raised else idle_since
        else:
            continue
        yield max(since, board.changed_at[task.id], team.online_since), snag


def _cycles(board: Board) -> dict[str, float]:
    """The tasks that wait on themselves, each with the last change in its cycle (Kosaraju's algorithm)."""
    ahead = {
        task_id: waiting
        for task_id in board.dependents
        if (task := board.tasks.get(task_id)) and not finished(task) and (waiting := board.waiting_on(task))
    }
    unvisited, left_in_order = set(ahead), []
    stack = [("", iter(ahead))]
    while stack:
        task_id, edges = stack[-1]
        if (following := next((each for each in edges if each in unvisited), None)) is not None:
            unvisited.remove(following)
            stack.append((following, iter(ahead[following])))
        else:
            left_in_order.append(stack.pop()[0])
    unplaced, cycles = set(ahead), {}
    for first in reversed(left_in_order):
        if first in unplaced:
            unplaced.remove(first)
            group = [first]
            for task_id in group:
                behind = [each for each in board.dependents[task_id] if each in unplaced]
                unplaced.difference_update(behind)
                group.extend(behind)
            if len(group) > 1 or first in ahead[first]:
                cycles.update(dict.fromkeys(group, max(board.changed_at[each] for each in group)))
    return cycles
