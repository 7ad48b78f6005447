"""Trying out the alert channels."""

from starlette.requests import Request
from starlette.responses import Response

from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.http import Endpoint, json_reply


async def post_test(daemon: Daemon, _request: Request) -> Response:
    """Send a test alert through each channel, and say which worked."""
    results = await daemon.alerter.test()
    return json_reply({"channels": [{"name": name, "ok": ok} for name, ok in results.items()]})


ENDPOINTS = [Endpoint("POST", "/v1/alerts/test", "operator", post_test)]
