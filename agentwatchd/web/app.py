"""Routing, access and errors, around every endpoint."""

from collections.abc import Iterable
from urllib.parse import unquote

import structlog
from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from agentwatchd.core.model.parsing import BadEvent
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import Conflict, NotFound, UserError, field_path
from agentwatchd.journal.engine import Overloaded, Unavailable
from agentwatchd.web import (
    actions,
    alerts,
    binding,
    dashboard,
    history,
    hosts,
    ingest,
    jobs,
    names,
    openapi,
    probes,
    tasks,
    teams,
)
from agentwatchd.web.access import admit
from agentwatchd.web.http import Endpoint, Refusal, json_reply

log = structlog.get_logger()

ENDPOINTS = [
    each
    for part in (
        ingest,
        hosts,
        teams,
        names,
        history,
        actions,
        jobs,
        tasks,
        binding,
        alerts,
        probes,
        dashboard,
    )
    for each in part.ENDPOINTS
]
ENDPOINTS.append(openapi.endpoint(ENDPOINTS))
_STATUSES: dict[type[Exception], int] = {
    NotFound: 404,
    Conflict: 409,
    UserError: 422,
    Overloaded: 429,
    Unavailable: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class App:
    """Paths are matched before they are decoded, since a name may hold a slash."""

    def __init__(self, daemon: Daemon, endpoints: Iterable[Endpoint]) -> None:
        self._daemon = daemon
        self._routes = [(compile_path(endpoint.path)[0], endpoint) for endpoint in endpoints]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            endpoint = self._match(scope)
            admit(self._daemon, request, endpoint.access)
            reply: ASGIApp = await endpoint.handler(self._daemon, request)
        except ClientDisconnect:
            reply = Response(status_code=400)
        except Exception as error:
            reply = _reply_to(_refusal(error))  # Kept in a variable, it would hold the body in a cycle.
        await reply(scope, receive, send)

    def _match(self, scope: Scope) -> Endpoint:
        path, method, allowed = scope["raw_path"].decode("latin-1"), scope["method"], []
        for pattern, endpoint in self._routes:
            if found := pattern.match(path):
                if endpoint.method == ("GET" if method == "HEAD" else method):
                    scope["path_params"] = {name: unquote(value) for name, value in found.groupdict().items()}
                    return endpoint
                allowed.append(endpoint.method)
        if allowed:
            raise Refusal(405, f"use {' or '.join(allowed)}", {"allow": ", ".join(allowed)})
        raise NotFound("no such path")


def _reply_to(refusal: Refusal) -> Response:
    headers = _HEADERS.get(refusal.status, {})
    if refusal.status == 405:
        headers = {"Allow": str(refusal.details["allow"])}
    return json_reply({"error": refusal.message, **refusal.details}, refusal.status, headers)


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, BadEvent):
        return Refusal(422, str(error), {"position": error.position, "field": error.field})
    if isinstance(error, ValidationError):  # From a host's payload.
        first = error.errors(include_input=False)[0]
        return Refusal(
            422, f"{field_path(first['loc'])}: {first['msg']}", {"field": field_path(first["loc"])}
        )
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return Refusal(status, str(error))
    log.error("request_failed", exc_info=error)
    return Refusal(500, "internal error; see the daemon's log")
