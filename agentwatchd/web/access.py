"""Who is calling."""

import hmac
from hmac import compare_digest

from starlette.requests import Request

from agentwatchd.core.model.times import DAY
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.http import Access, Refusal

DASHBOARD_API = "/dashboard/api"  # All that a browser's pass is good for.
PASS_LIFETIME = 30 * DAY


def admit(daemon: Daemon, request: Request, needed: Access) -> None:
    """Refuses the request, or leaves the caller's role in `request.scope["role"]`."""
    if needed == "open":
        return
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    given = token.strip().encode() if scheme.lower() == "bearer" else b""
    if compare_digest(given, daemon.tokens.operator.encode()):
        request.scope["role"] = "operator"
    elif compare_digest(given, daemon.tokens.host.encode()):
        if needed != "host":
            raise Refusal(403, "this needs the operator token")
        request.scope["role"] = "host"
    elif request.scope["raw_path"].startswith(f"{DASHBOARD_API}/".encode()) and _is_pass(daemon, given):
        request.scope["role"] = "dashboard"
    else:
        raise Refusal(401, "send a valid token as `Authorization: Bearer TOKEN`")


def signature(daemon: Daemon, text: str) -> str:
    """It covers the operator token, so changing that signs every browser out."""
    return hmac.new(daemon.key, f"dashboard\0{daemon.tokens.operator}\0{text}".encode(), "sha256").hexdigest()


def make_pass(daemon: Daemon) -> str:
    """Signed, not stored, so it outlives a restart."""
    expiry = str(int(daemon.engine.clock.now() + PASS_LIFETIME))
    return f"{expiry}.{signature(daemon, expiry)}"


def _is_pass(daemon: Daemon, given: bytes) -> bool:
    expiry, _, signed = given.partition(b".")
    genuine = compare_digest(signed, signature(daemon, expiry.decode()).encode())
    return genuine and int(expiry) > daemon.engine.clock.now()
