"""Stalls that are on nobody's agenda.

The board is scanned when one could have lasted long enough, not on each change.
"""

from collections.abc import Iterator

from agentwatchd.core.model.agenda import holder_of, under_review
from agentwatchd.core.model.board import Board
from agentwatchd.core.model.decisions import StuckTask
from agentwatchd.core.model.state import Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO

MOST_NAMED = 100  # In one escalation.
Found = list[tuple[float, StuckTask]]


def stuck_tasks(team: Team) -> Iterator[tuple[float, StuckTask]]:
    """Each stuck task, with the time since when it has been so. A team that is offline gets no new one."""
    if not (team.online or team.stuck):
        return
    board = team.board
    idle_since = min(
        (member.idle_since for member in team.online.values() if not member.busy), default=FOREVER
    )
    # A member's brief turn does not settle an unowned task that has already been raised.
    raised = {stuck["task"] for stuck in team.stuck.snags if stuck["kind"] == "unowned"} if team.stuck else ()
    cycles, named = _cycles(board), _named(team)
    for task in board.unfinished.values():
        waiting, broken = board.dependency_state(task)
        holder = holder_of(task)
        member = team.members.get(holder)
        stuck, since = StuckTask(task=task.id, subject=task.subject, kind="cycle"), LONG_AGO
        if task.id in cycles:
            since = cycles[task.id]
        elif task.needs_clarification == "user":
            stuck["kind"] = "needs_user"
        elif broken and not team.leads:
            stuck["kind"], since = "broken_dependency", team.leadless_since
        elif holder and (member is None or member.left_at is not None):
            stuck["kind"], since = "holder_absent", (member and member.left_at) or LONG_AGO
        elif not holder and under_review(task):
            stuck["kind"] = "no_reviewer"
        elif not (holder or waiting or broken or task.needs_clarification):
            stuck["kind"], since = "unowned", LONG_AGO if task.id in raised else idle_since
        else:
            continue
        if team.online or task.id in named:
            yield max(since, board.changed_at[task.id], team.online_since), stuck


def is_mended(team: Team, found: Found) -> bool:
    """Whether the open incident names no task that is still stuck. Going offline mends nothing."""
    named = _named(team)
    return bool(team.stuck) and not any(stuck["task"] in named for _, stuck in found)


def raise_at(team: Team, found: Found) -> float:
    """When a person is told of a stuck task that the open incident does not name."""
    named, wait = _named(team), team.policy.board_stuck_after
    if team.stuck and team.stuck.shadow and team.mode != "shadow":  # Nobody has heard of it.
        return team.paused_until
    if len(named) >= MOST_NAMED:
        return FOREVER
    return max(
        min((since + wait for since, stuck in found if stuck["task"] not in named), default=FOREVER),
        team.paused_until,
        team.stuck.raised_at + wait if team.stuck else LONG_AGO,
    )


def ripe(team: Team, found: Found, now: float) -> Found:
    """Those to name now. Tasks that got stuck within moments of each other are one incident."""
    named, wait = _named(team), team.policy.board_stuck_after
    margin = min(team.policy.idle_grace, wait / 4)
    return [
        (since, stuck) for since, stuck in found if since + wait <= now + margin or stuck["task"] in named
    ]


def _named(team: Team) -> set[str]:
    return {stuck["task"] for stuck in team.stuck.snags} if team.stuck else set()


def _cycles(board: Board) -> dict[str, float]:
    """The tasks that wait on themselves, each with the last change in its cycle (Kosaraju's algorithm)."""
    ahead = {
        task_id: waiting
        for task_id in board.dependents
        if (task := board.unfinished.get(task_id)) and (waiting := board.waiting_on(task))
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
