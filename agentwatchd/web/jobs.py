"""Keep going, for the command and for programs."""

from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.daemon.jobs import JobOutcome, OperatorsWish, keep_going
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.http import Endpoint, json_reply, parse, read_body


async def post_job(daemon: Daemon, request: Request) -> Response:
    """Start, change or end a member's job, and say what will happen and what stands in the way."""
    return json_reply(await keep_going(daemon.engine, parse(OperatorsWish, await read_body(request))))


ENDPOINTS = [Endpoint("POST", "/v1/keep-going", "operator", post_job, body=OperatorsWish, reply=JobOutcome)]
