"""A board's tasks, and what holds them up, as the API, the commands and the dashboard show them."""

from typing_extensions import TypedDict

from agentwatchd.core.model.agenda import finished, holder_of
from agentwatchd.core.model.events import Task
from agentwatchd.core.model.names import printable
from agentwatchd.core.model.state import Team
from agentwatchd.core.present.blockers import Blockers


class HeldUpBy(TypedDict):
    task: str
    member: str | None  # Whose move it is.


class HoldUp(HeldUpBy):
    subject: str
    holds_up: int  # How many tasks wait for it, directly or not.
    text: str


class TaskView(TypedDict):
    id: str
    subject: str
    status: str
    owner: str | None
    blocked_by: list[str]
    needs_clarification: str | None
    review: dict[str, str | None] | None
    note: str | None
    finished: bool
    held_up_by: HeldUpBy | None  # The first of `holders`.
    holders: list[HeldUpBy]


def task_view(team: Team, task: Task, blockers: Blockers) -> TaskView:
    holders = [whose_move(team, each) for each in blockers.holders.get(task.id, ())]
    return TaskView(
        id=task.id,
        subject=task.subject,
        status=task.status,
        owner=task.owner,
        blocked_by=list(task.blocked_by),
        needs_clarification=task.needs_clarification,
        review=task.review.model_dump() if task.review else None,
        note=task.note,
        finished=finished(task),
        held_up_by=holders[0] if holders else None,
        holders=holders,
    )


def hold_ups(team: Team, blockers: Blockers) -> list[HoldUp]:
    """What holds the team up, the worst first, as in `#7, with cy, holds up 13`."""
    found = []
    for task_id, count in blockers.worst():
        task, holder = team.board.tasks[task_id], whose_move(team, task_id)
        if task_id in blockers.holders:
            whose = "in a cycle"
        else:
            whose = f"with {'you' if task.needs_clarification == 'user' else holder['member'] or 'nobody'}"
        text = printable(f"#{task_id}, {whose}, holds up {count:,}")
        found.append(HoldUp(**holder, subject=task.subject, holds_up=count, text=text))
    return found


def whose_move(team: Team, task_id: str) -> HeldUpBy:
    """The task may have been deleted while a long board was being sent."""
    if (task := team.board.tasks.get(task_id)) is None:
        key = ""
    elif task.needs_clarification == "lead" and team.leads:
        key = next(iter(team.leads))
    else:
        key = holder_of(task)
    return HeldUpBy(task=task_id, member=team.members[key].name if key in team.members else key or None)
