"""The tools for a board that the daemon owns."""

from pydantic import Field, TypeAdapter

from agentwatchd.core.apply.task_changes import TaskChange, changed_task
from agentwatchd.core.model.events import Task, TaskUpdated
from agentwatchd.core.present.blockers import Blockers
from agentwatchd.core.present.boards import task_view
from agentwatchd.core.present.messages import LIST_TOOL, UPDATE_TOOL
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import Conflict
from agentwatchd.journal.transaction import Transaction
from agentwatchd.sessions.adapter import Json
from agentwatchd.web.mcp.tool import MAX_ITEMS, Arguments, Caller, Tool

_TASK = TypeAdapter(Task)


class ListArguments(Arguments):
    include_finished: bool = False
    offset: int = Field(0, ge=0, description=f"Tasks come {MAX_ITEMS} at a time, your own first.")


class UpdateArguments(Arguments, TaskChange):
    pass


async def task_list(daemon: Daemon, caller: Caller, arguments: ListArguments) -> Json:
    def look(world: World, _now: float) -> Json:
        member = caller.own_member(world)
        board, ends = member.team.board, Blockers.of(member.team.board)
        tasks = list((board.tasks if arguments.include_finished else board.unfinished).values())
        tasks.sort(key=lambda task: task.id not in member.agenda)
        page = [task_view(member.team, task, ends) for task in tasks[arguments.offset :][:MAX_ITEMS]]
        return {
            "teamName": member.team.name,
            "you": member.name,
            "members": [each.name for each in member.team.members.values() if each.active][:MAX_ITEMS],
            "total": len(tasks),
            "tasks": [{key: value for key, value in task.items() if value} for task in page],
        }

    return await daemon.engine.read(look)


async def task_update(daemon: Daemon, caller: Caller, change: UpdateArguments) -> Json:
    def apply(tx: Transaction) -> Json:
        member = caller.own_member(tx.world)
        if not member.active:
            raise Conflict("you are no longer on this team")
        task = changed_task(member.team, member, change)
        tx.ingest([TaskUpdated(team=member.team.name, task=task)])
        agenda = member.agenda.entries(member.team.board.tasks, member.team.policy.nudge_items)
        return {"task": _TASK.dump_python(task, mode="json", exclude_defaults=True), "yourAgenda": agenda}

    return await daemon.engine.transact(apply)


TOOLS = [
    Tool(
        LIST_TOOL,
        "A team's board.",
        "List the tasks on your team's shared board, and its members.",
        ListArguments,
        task_list,
        True,
    ),
    Tool(
        UPDATE_TOOL,
        "Change a team's task. Not for your todos.",
        "Change one task on your team's shared board. As its owner: claim, start, complete, block (on other "
        "tasks), unblock, request_review. As its reviewer: start_review, then approve or request_changes. "
        "Also create and assign, and for the lead, clarify. Your own steps belong in your usual todo list.",
        UpdateArguments,
        task_update,
    ),
]
