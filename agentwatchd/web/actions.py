"""The operator's actions, for the commands and the dashboard's buttons alike."""

from typing import Literal

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.core.model.names import Name
from agentwatchd.daemon import operator
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.settings.sections import PositiveDuration
from agentwatchd.web.http import Endpoint, Refusal, json_reply, parse, read_body


class Action(BaseModel):
    action: Literal["nudge", "pause", "resume", "reset"]
    team: Name
    member: Name | None = Field(None, description="Without it, a pause or a resume is of the whole team")
    duration: PositiveDuration | None = Field(None, description="Of a pause; without it, until a resume")


async def post_action(daemon: Daemon, request: Request) -> Response:
    """Nudge, pause, resume or reset, and say what came of it."""
    asked, engine = parse(Action, await read_body(request)), daemon.engine
    team, member = asked.team, asked.member
    if asked.action == "pause":
        return json_reply(await engine.transact(lambda tx: operator.pause(tx, team, member, asked.duration)))
    if asked.action == "resume":
        return json_reply(await engine.transact(lambda tx: operator.resume(tx, team, member)))
    if member is None:
        raise Refusal(422, f"member: needed to {asked.action}", {"field": "member"})
    if asked.action == "reset":
        return json_reply(await engine.transact(lambda tx: operator.reset(tx, team, member)))
    return json_reply(await operator.nudge(engine, team, member))


ENDPOINTS = [Endpoint("POST", "/v1/actions", "operator", post_action, body=Action, reply=operator.Outcome)]
