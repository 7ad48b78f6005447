"""Who is calling."""

from hmac import compare_digest

from starlette.requests import Request

from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.http import Access, Refusal


def admit(daemon: Daemon, request: Request, needed: Access) -> None:
    """Refuses the request, or leaves the caller's role in `request.scope["role"]`."""
    if needed == "open":
        return
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    given = token.strip().encode() if scheme.lower() == "bearer" else b""
    if compare_digest(given, daemon.tokens.operator.encode()):
        request.scope["role"] = "operator"
    elif not compare_digest(given, daemon.tokens.host.encode()):
        raise Refusal(401, "send a valid token as `Authorization: Bearer TOKEN`")
    elif needed == "host":
        request.scope["role"] = "host"
    else:
        raise Refusal(403, "this needs the operator token")
