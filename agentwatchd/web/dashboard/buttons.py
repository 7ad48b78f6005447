"""What a page's buttons reach: the operator's own handlers, for as long as the page waits for an answer."""

from collections.abc import Awaitable, Callable

from pydantic import BaseModel
from starlette.requests import Request
from starlette.types import ASGIApp

from agentwatchd.core.model.times import FOREVER
from agentwatchd.daemon.jobs import Wish, keep_going
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import Conflict
from agentwatchd.web.access import DASHBOARD_API
from agentwatchd.web.actions import post_action
from agentwatchd.web.http import Endpoint, json_reply, parse, read_body


class Press(BaseModel):
    expires: float = FOREVER


def _button(path: str, handler: Callable[[Daemon, Request], Awaitable[ASGIApp]]) -> Endpoint:
    """A press can lie in a stalled tunnel or a frozen daemon's socket long after the person gave it up."""

    async def unless_late(daemon: Daemon, request: Request) -> ASGIApp:
        if parse(Press, dict(request.query_params)).expires < daemon.engine.clock.now():
            raise Conflict("it reached the daemon too late, so nothing was changed")
        return await handler(daemon, request)

    return Endpoint("POST", f"{DASHBOARD_API}/{path}", "operator", unless_late)


async def post_keep_going(daemon: Daemon, request: Request) -> ASGIApp:
    """Start, change or end a job. A `Wish` cannot name a command, which a pass must never run."""
    return json_reply(await keep_going(daemon.engine, parse(Wish, await read_body(request))))


ENDPOINTS = [_button("actions", post_action), _button("keep-going", post_keep_going)]
