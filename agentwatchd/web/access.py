"""Who is calling."""

import hmac
import secrets
from hmac import compare_digest
from pathlib import Path

from starlette.requests import Request

from agentwatchd.core.model.times import DAY
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import UserError
from agentwatchd.web.http import Access, Refusal

DASHBOARD_API = "/dashboard/api"  # All that a browser's pass is good for.
PASS_LIFETIME = 30 * DAY


def admit(daemon: Daemon, request: Request, needed: Access) -> None:
    """Refuses the request, or leaves the caller's role in `request.scope["role"]`."""
    if needed == "open":
        return
    given = _bearer(request).encode()
    if compare_digest(given, daemon.tokens.operator.encode()):
        request.scope["role"] = "operator"
    elif compare_digest(given, daemon.tokens.host.encode()):
        if needed != "host":
            raise Refusal(403, "this needs the operator token")
        request.scope["role"] = "host"
    elif request.scope["raw_path"].startswith(f"{DASHBOARD_API}/".encode()) and has_pass(daemon, request):
        request.scope["role"] = "dashboard"
    else:
        raise Refusal(401, "send a valid token as `Authorization: Bearer TOKEN`")


def signature(daemon: Daemon, text: str) -> str:
    """It covers the operator token, so changing that signs every browser out."""
    return hmac.new(daemon.key, f"dashboard\0{daemon.tokens.operator}\0{text}".encode(), "sha256").hexdigest()


def make_pass(daemon: Daemon) -> str:
    """A browser's token. It is good while its file exists, so that signing out outlives a restart too."""
    now, folder = daemon.engine.clock.now(), _passes(daemon)
    token = f"{int(now + PASS_LIFETIME)}.{secrets.token_urlsafe(32)}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        for file in folder.iterdir():
            if file.stat().st_mtime + PASS_LIFETIME < now:
                file.unlink()
        (folder / signature(daemon, token)).touch(mode=0o600)
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}") from None
    return token


def has_pass(daemon: Daemon, request: Request) -> bool:
    token = _bearer(request)
    is_known = (_passes(daemon) / signature(daemon, token)).exists()
    return is_known and int(token.partition(".")[0]) > daemon.engine.clock.now()


def end_pass(daemon: Daemon, request: Request) -> None:
    (_passes(daemon) / signature(daemon, _bearer(request))).unlink(missing_ok=True)


def _passes(daemon: Daemon) -> Path:
    """An empty file for each, named by its signature, from which the pass cannot be had."""
    return daemon.engine.settings.state_dir / "passes"


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
