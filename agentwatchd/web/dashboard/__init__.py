"""The dashboard: its files, its sign-in, its live pages and its buttons."""

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.types import ASGIApp

from agentwatchd.core.model.names import Label, Name
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.access import DASHBOARD_API, has_pass
from agentwatchd.web.dashboard import buttons, signin
from agentwatchd.web.dashboard.board import Board, Feed
from agentwatchd.web.dashboard.detail import Detail
from agentwatchd.web.dashboard.files import get_file
from agentwatchd.web.dashboard.history import get_older
from agentwatchd.web.dashboard.live import Panel, follow
from agentwatchd.web.dashboard.roll import Roll
from agentwatchd.web.dashboard.switches import Switches
from agentwatchd.web.history import get_report
from agentwatchd.web.http import Endpoint, EventStream, parse


class PageQuery(BaseModel):
    team: Name | None = None
    member: Name | None = None
    cards: int = Field(25, ge=1, le=2000, description="How many tasks to show in each column")
    search: Label = ""
    report: bool = Field(False, description="The report is fetched whole, so its stream has no lines")


async def get_page(daemon: Daemon, request: Request) -> ASGIApp:
    """Server-sent events for one open page: all of it, and then what changes."""
    query = parse(PageQuery, dict(request.query_params))
    panels: list[Panel] = [] if query.report else [Roll()]
    if query.team and query.member:
        panels = [Detail(query.team, query.member)]
    elif query.team:
        panels = [Roll(query.team), Board(query.team, query.cards, query.search), Feed(query.team)]

    def is_admitted() -> bool:
        return request.scope["role"] == "operator" or has_pass(daemon, request)

    return EventStream(daemon, follow(daemon.engine, [Switches(), *panels], is_admitted))


ENDPOINTS = [
    Endpoint("GET", "/", "open", get_file),
    Endpoint("GET", "/dashboard/{name}", "open", get_file),
    Endpoint("GET", f"{DASHBOARD_API}/page", "operator", get_page, query=PageQuery),
    Endpoint("GET", f"{DASHBOARD_API}/older", "operator", get_older),
    Endpoint("GET", f"{DASHBOARD_API}/report", "operator", get_report),
    *buttons.ENDPOINTS,
    *signin.ENDPOINTS,
]
