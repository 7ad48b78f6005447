"""A board as its views show it."""

from agentwatchd.core.present.blockers import Blockers
from agentwatchd.core.present.boards import task_view


def task_views(team):
    blockers = Blockers.of(team.board)
    return [task_view(team, task, blockers) for task in team.board.tasks.values()]
