"""A member's records or a team's decisions: the newest in the page's stream, and older ones on request."""

import time
from typing import Any

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.core.model.names import Name, name_key
from agentwatchd.core.present.happenings import happening
from agentwatchd.core.present.records import Record, headline
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.journal.history import History, Span, look_back
from agentwatchd.web.dashboard.live import Canvas
from agentwatchd.web.http import json_reply, parse

MEMBER_PAGE, TEAM_PAGE = 2000, 300
_ALL = -1  # As a limit.
# All that a page draws from, beside the words. A job's terms, for one, can hold secrets.
_DRAWN = {"seq", "type", "at", "received", "member", "session", "parent"}
_DRAWN |= {"id", "call", "tool", "request", "reason", "shadow", "text"}


def _shown(record: Record) -> dict[str, Any]:
    words = headline(record) or happening(record)
    fields = {name: value for name, value in record.items() if name in _DRAWN} | words._asdict()
    return {name: value for name, value in fields.items() if value not in (None, "")}


def _read(history: History, span: Span, member_from: int | None, limit: int) -> list[dict[str, Any]]:
    """Oldest first. Without `member_from`, the newest record of a member, they are the team's decisions."""
    found = history.page(
        span, limit, member_from=member_from, only_decisions=member_from is None, stalls=False
    )
    return [_shown(record) for record in reversed(found)]


def _page_size(member_from: int | None) -> int:
    return TEAM_PAGE if member_from is None else MEMBER_PAGE


class Log:
    """Sends a page of the newest records, and from then on each new one, once."""

    def __init__(self, team: str) -> None:
        self.has_news = True
        self._team_key = name_key(team)
        self._newest: int | None = None

    async def send(self, canvas: Canvas, member_from: int | None = None) -> None:
        limit = _page_size(member_from) if self._newest is None else _ALL

        def read(history: History) -> list[dict[str, Any]]:
            started, span = (
                time.thread_time(),
                Span((self._newest or 0) + 1, history.whole.end, self._team_key),
            )
            records = _read(history, span, member_from, limit)
            canvas.cost += time.thread_time() - started
            self._newest = span.end - 1 if member_from is None else member_from
            return records

        canvas.records += (records := await look_back(canvas.engine.store.path, read))
        if limit != _ALL:
            canvas.put("has_older", len(records) == limit)


class OlderQuery(BaseModel):
    team: Name
    member: Name | None = None
    before: int = Field(ge=0, lt=2**63, description="The oldest record that the page has")


async def get_older(daemon: Daemon, request: Request) -> Response:
    """The page of records before one that the browser has."""
    query = parse(OlderQuery, dict(request.query_params))
    span, member_from = Span(0, query.before, name_key(query.team)), query.before if query.member else None
    limit = _page_size(member_from)
    records = await look_back(
        daemon.engine.store.path, lambda history: _read(history, span, member_from, limit)
    )
    return json_reply({"records": records, "has_older": len(records) == limit})
