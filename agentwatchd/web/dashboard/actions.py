"""The buttons. Each answers with what came of it, read from the rules in the same transaction."""

from typing import Literal

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd.core.lookup import find_member, find_team
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import Name
from agentwatchd.core.model.state import WHOLE_TEAM, Member, Team
from agentwatchd.core.model.times import LONG_AGO, format_duration
from agentwatchd.core.present.explain import explain
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.journal.transaction import Transaction
from agentwatchd.settings.sections import PositiveDuration
from agentwatchd.web.http import Refusal, json_reply, parse, read_body


class Action(BaseModel):
    action: Literal["nudge", "pause", "resume", "reset"]
    team: Name
    member: Name | None = None
    duration: PositiveDuration | None = None


class Result(TypedDict):
    done: bool  # False if it waits, or had no effect.
    title: str
    text: str


async def post_action(daemon: Daemon, request: Request) -> Response:
    """Nudge, pause, resume or reset, and say what came of it."""
    asked = parse(Action, await read_body(request))

    def act(tx: Transaction) -> Result:
        team = find_team(tx.world, asked.team)
        member = find_member(tx.world, asked.team, asked.member) if asked.member else None
        if asked.action == "pause":
            return _pause(tx, team, member, asked.duration)
        if asked.action == "resume":
            return _resume(tx, team, member)
        if member is None:
            raise Refusal(422, f"member: needed to {asked.action}", {"field": "member"})
        return _nudge(tx, member) if asked.action == "nudge" else _reset(tx, member)

    return json_reply(await daemon.engine.transact(act))


def _says(member: Member, now: float, *kinds: str) -> str:
    return " ".join(finding["text"] for finding in explain(member, now) if finding["kind"] in kinds)


def _nudge(tx: Transaction, member: Member) -> Result:
    tx.ingest([ev.NudgeRequested(team=member.team.name, member=member.name)])
    if not member.manual_retry:
        return Result(done=False, title="No nudge is sent", text=_says(member, tx.now, "state", "evidence"))
    if holds := _says(member, tx.now, "hold"):
        return Result(done=False, title="The nudge has to wait", text=holds)
    if member.team.mode == "shadow":
        return Result(done=False, title="Recorded, not sent", text="The team is in shadow mode.")
    return Result(done=True, title="A nudge is on its way", text="The log will show whether it arrived.")


def _reset(tx: Transaction, member: Member) -> Result:
    was_tripped = bool(member.tripped)
    tx.ingest([ev.BreakerReset(team=member.team.name, member=member.name)])
    if not was_tripped:
        return Result(done=False, title="The breaker was not open", text="Its counts start again.")
    return Result(done=True, title="The breaker is reset", text=_says(member, tx.now, "hold", "next"))


def _pause(tx: Transaction, team: Team, member: Member | None, duration: float | None) -> Result:
    until = tx.now + duration if duration else None
    tx.ingest([ev.Paused(team=team.name, member=member.name if member else None, until=until)])
    title = f"Paused for {format_duration(duration)}" if duration else "Paused until resumed"
    return Result(done=True, title=title, text="Nudges and escalations wait. The breaker still works.")


def _resume(tx: Transaction, team: Team, member: Member | None) -> Result:
    was_paused = team.pauses.get(member.key if member else WHOLE_TEAM, LONG_AGO) > tx.now
    tx.ingest([ev.Resumed(team=team.name, member=member.name if member else None)])
    if member and member.paused_until > tx.now:
        return Result(done=False, title="Still paused", text="Its whole team is paused.")
    if member:
        text = _says(member, tx.now, "hold", "next")
    else:
        own = sum(each.paused_until > tx.now for each in team.members.values())
        text = f"Members that stay under a pause of their own: {own}." if own else ""
    return Result(done=was_paused, title="Resumed" if was_paused else "It was not paused", text=text)
