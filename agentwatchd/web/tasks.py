"""The operator's changes to a board that the daemon owns."""

from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.core.apply.task_changes import TaskChange, changed_task
from agentwatchd.core.model.events import Task, TaskUpdated
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.journal.transaction import Transaction
from agentwatchd.web.http import Endpoint, json_reply, parse, read_body


async def post_task(daemon: Daemon, request: Request) -> Response:
    """Create or change one task, and get it back whole."""
    team, change = request.path_params["team"], parse(TaskChange, await read_body(request))

    def apply(tx: Transaction) -> Task:
        task = changed_task(tx.world.team(team), None, change)
        tx.ingest([TaskUpdated(team=team, task=task)])
        return task

    return json_reply(await daemon.engine.transact(apply))


ENDPOINTS = [Endpoint("POST", "/v1/teams/{team}/tasks", "operator", post_task, body=TaskChange, reply=Task)]
