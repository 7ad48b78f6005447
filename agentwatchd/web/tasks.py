"""The operator's changes to a board that the daemon owns."""

from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.core.apply.task_changes import TaskChange
from agentwatchd.core.model.events import Task
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.daemon.operator.mending import change_task
from agentwatchd.web.http import Endpoint, json_reply, parse, read_body


async def post_task(daemon: Daemon, request: Request) -> Response:
    """Create or change one task, and get it back whole."""
    team, change = request.path_params["team"], parse(TaskChange, await read_body(request))
    return json_reply(await daemon.engine.transact(lambda tx: change_task(tx, team, change)))


ENDPOINTS = [Endpoint("POST", "/v1/teams/{team}/tasks", "operator", post_task, body=TaskChange, reply=Task)]
