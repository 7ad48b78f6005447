"""The operator's actions, for the commands and the dashboard's buttons alike."""

from functools import partial
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.core.apply.task_changes import TaskChange
from agentwatchd.core.model.names import Label, Name, Text
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.daemon.operator import mending, nudging, pausing
from agentwatchd.daemon.operator.outcome import Outcome
from agentwatchd.journal.transaction import Transaction
from agentwatchd.settings.sections import PositiveDuration
from agentwatchd.web.http import Endpoint, Refusal, json_reply, parse, read_body

T = TypeVar("T")
Directory = Annotated[Text, Field(pattern="^/"), AfterValidator(lambda path: path.rstrip("/") or "/")]


class Action(BaseModel):
    action: Literal[
        "nudge",
        "pause",
        "resume",
        "reset",
        "dismiss",
        "pause_all",
        "resume_all",
        "ignore",
        "unignore",
        "task",
    ]
    team: Name | None = Field(None, description="Needed unless the action is about everything or a directory")
    member: Name | None = Field(None, description="Without it, pause, resume and dismiss take the whole team")
    duration: PositiveDuration | None = Field(None, description="Of a pause; without it, until a resume")
    reason: Label | None = Field(None, description="The one escalation to dismiss; without it, all")
    directory: Directory | None = Field(None, description="An absolute path, without links")
    task: TaskChange | None = None

    def needs(self, field: str, value: T | None) -> T:
        if value is None:
            raise Refusal(422, f"{field}: needed to {self.action}", {"field": field})
        return value


async def post_action(daemon: Daemon, request: Request) -> Response:
    """Nudge, pause, resume, reset, dismiss, ignore a directory or change a task, and say what came of it."""
    asked = parse(Action, await read_body(request))
    if asked.action == "nudge":
        names = asked.needs("team", asked.team), asked.needs("member", asked.member)
        return json_reply(await nudging.nudge(daemon.engine, daemon.router.reaches, *names))
    return json_reply(await daemon.engine.transact(partial(_carry_out, asked)))


def _carry_out(asked: Action, tx: Transaction) -> Outcome:
    match asked.action:
        case "pause_all":
            return pausing.pause_all(tx, asked.duration)
        case "resume_all":
            return pausing.resume_all(tx)
        case "ignore":
            return pausing.ignore(tx, asked.needs("directory", asked.directory))
        case "unignore":
            return pausing.unignore(tx, asked.needs("directory", asked.directory))
    team = asked.needs("team", asked.team)
    match asked.action:
        case "pause":
            return pausing.pause(tx, team, asked.member, asked.duration)
        case "resume":
            return pausing.resume(tx, team, asked.member)
        case "dismiss":
            return mending.dismiss(tx, team, asked.member, asked.reason)
        case "task":
            return mending.task(tx, team, asked.needs("task", asked.task))
    return mending.reset(tx, team, asked.needs("member", asked.member))


ENDPOINTS = [Endpoint("POST", "/v1/actions", "operator", post_action, body=Action, reply=Outcome)]
