"""The alert channels: how they are doing, and trying them out."""

from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.http import Endpoint, json_reply


async def get_channels(daemon: Daemon, _request: Request) -> Response:
    """The alert channels in use, and whether the last message to each failed."""
    channels = daemon.alerter.failing.items()
    return json_reply({"channels": [{"name": name, "failing": failing} for name, failing in channels]})


async def post_test(daemon: Daemon, _request: Request) -> Response:
    """Send a test alert through each channel, and say which worked."""
    results = await daemon.alerter.test()
    return json_reply({"channels": [{"name": name, "ok": ok} for name, ok in results.items()]})


ENDPOINTS = [
    Endpoint("GET", "/v1/alerts", "operator", get_channels),
    Endpoint("POST", "/v1/alerts/test", "operator", post_test),
]
