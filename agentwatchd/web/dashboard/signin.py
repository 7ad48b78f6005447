"""Signing a browser in: the operator's command gets a one-time code, and the page trades it for a pass.

The page keeps the pass in its origin's storage and sends it as a header. A cookie would go to every other
port of this host too, and would ride along on other sites' requests.
"""

import secrets

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd.core.model.times import MINUTE
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.access import DASHBOARD_API, end_pass, make_pass, signature
from agentwatchd.web.http import MIB, Endpoint, Refusal, json_reply, parse, read_body

CODE_LIFETIME = 5 * MINUTE
_NO_STORE = {"Cache-Control": "no-store"}
_expiries: dict[str, float] = {}  # By each unused code's signature, so that timing tells nothing of a code.


class Code(TypedDict):
    code: str
    expires_in: float


class SignIn(BaseModel):
    code: str = Field(max_length=200)


class Pass(TypedDict):
    token: str


async def post_code(daemon: Daemon, _request: Request) -> Response:
    """Make a code that signs one browser in to the dashboard, at `/#code=CODE`."""
    now, code = daemon.engine.clock.now(), secrets.token_urlsafe(24)
    for expired in [key for key, expiry in _expiries.items() if expiry <= now]:
        del _expiries[expired]
    _expiries[signature(daemon, code)] = now + CODE_LIFETIME
    return json_reply(Code(code=code, expires_in=CODE_LIFETIME), headers=_NO_STORE)


async def post_sign_in(daemon: Daemon, request: Request) -> Response:
    """Trade a sign-in code for a token that is good for the dashboard only."""
    code = parse(SignIn, await read_body(request, MIB)).code
    if _expiries.pop(signature(daemon, code), 0) <= daemon.engine.clock.now():
        raise Refusal(401, "this code has been used, or has expired")
    token = make_pass(daemon)
    end_pass(daemon, request)  # The browser is about to forget the one that it had.
    return json_reply(Pass(token=token), headers=_NO_STORE)


async def post_sign_out(daemon: Daemon, request: Request) -> Response:
    """End the pass that the request carries."""
    end_pass(daemon, request)
    return json_reply({})


ENDPOINTS = [
    Endpoint("POST", "/v1/sign-in-codes", "operator", post_code, reply=Code),
    Endpoint("POST", f"{DASHBOARD_API}/sign-in", "open", post_sign_in, body=SignIn, reply=Pass),
    Endpoint("POST", f"{DASHBOARD_API}/sign-out", "operator", post_sign_out),
]
