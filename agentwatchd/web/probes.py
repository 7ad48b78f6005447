"""Health, readiness and metrics: the endpoints that need no token."""

from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd import __version__
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.http import Endpoint, Refusal, json_reply


class Readiness(TypedDict):
    status: str


class Liveness(Readiness):
    version: str


async def healthz(_daemon: Daemon, _request: Request) -> Response:
    """The process is alive."""
    return json_reply(Liveness(status="ok", version=__version__))


async def readyz(daemon: Daemon, _request: Request) -> Response:
    """Events can be stored."""
    if not daemon.engine.healthy or daemon.stopping.is_set():
        raise Refusal(
            503, "the daemon is stopping" if daemon.engine.healthy else "the journal cannot be written"
        )
    return json_reply(Readiness(status="ready"))


async def metrics(daemon: Daemon, _request: Request) -> Response:
    """Prometheus metrics."""
    return Response(await daemon.metrics.scrape(), media_type="text/plain; version=0.0.4")


ENDPOINTS = [
    Endpoint("GET", "/healthz", "open", healthz, reply=Liveness),
    Endpoint("GET", "/readyz", "open", readyz, reply=Readiness),
    Endpoint("GET", "/metrics", "open", metrics),
]
