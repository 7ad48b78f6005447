"""The ways to a person: Apprise URLs, and the desktop."""

import html
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING, Literal, NamedTuple

import anyio

from agentwatchd.errors import UserError
from agentwatchd.settings.sections import AlertSettings

if TYPE_CHECKING:
    from apprise import Apprise, NotifyLogEntry

# Besides `sent` and `failed`: the service took the request and never answered, or only some of it arrived.
Outcome = Literal["sent", "failed", "unanswered", "partly"]

CONNECT_TIMEOUT = 20.0  # For mail, it bounds every step.
STUCK_AFTER = 5  # Times the patience with one request, since a send may take several.
LEAST_ROOM = 500  # Below this, as in an SMS, Apprise cuts a message into parts.
DESKTOP_ROOM = 4000
_TITLE_ROOM = 150  # Some services count the title.
# The text comes as arguments, so that none of it is read as script.
_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"


class AlertText(NamedTuple):
    title: str
    body: str
    resolved: bool = False


class Notifier(NamedTuple):
    name: str  # Safe to show: a URL's scheme, and a digest in place of its secrets.
    send: Callable[[AlertText, float], Awaitable[Outcome]]  # Given how long to wait for an answer.
    room: int  # For a message's body, in bytes.


def notifiers(settings: AlertSettings) -> dict[str, Notifier]:
    found = [_apprise(url.get_secret_value(), number) for number, url in enumerate(settings.urls)]
    if settings.desktop and has_desktop():
        found.append(Notifier("desktop", _notify_desktop, DESKTOP_ROOM))
    return {notifier.name: notifier for notifier in found}


def url_problem(url: str) -> str | None:
    """Why the URL cannot be a channel, in words that do not repeat it."""
    try:
        _apprise(url, 0)
    except UserError:
        return "it is not a URL that Apprise can use, such as ntfy://TOPIC or slack://A/B/C"
    return None


def _apprise(url: str, number: int) -> Notifier:
    from apprise import Apprise, AppriseAsset, OverflowMode  # Slow and large, so only for those who use it.

    logger = logging.getLogger("apprise")
    logger.propagate = False  # It logs URLs with their secrets, and services' replies.
    logger.setLevel(logging.INFO)  # For `witness`.
    services = Apprise(asset=AppriseAsset(service_timeout=0))
    if not services.add(url):
        raise UserError(f"alerts.urls[{number}] is not a URL that Apprise can use")
    for service in services:
        if service.overflow_mode == OverflowMode.UPSTREAM:  # It would pass on what is too long.
            service.overflow_mode = OverflowMode.SPLIT
        service.socket_connect_timeout = _own_timeout(
            url, "cto", service.socket_connect_timeout, CONNECT_TIMEOUT
        )
    name = f"{url.partition(':')[0]}-{blake2b(url.encode(), digest_size=3).hexdigest()}"
    room = min(max(service.body_maxlen, 0) or sys.maxsize for service in services) - _TITLE_ROOM
    return Notifier(name, partial(_notify_service, services, url), max(room, LEAST_ROOM))


def _own_timeout(url: str, parameter: str, parsed: float, ours: float) -> float:
    """The URL's, if it gives one. Apprise's own 4 s would take a slow answer for a failure."""
    return parsed if re.search(f"[?&]{parameter}=", url) else ours


async def _notify_service(services: "Apprise", url: str, text: AlertText, patience: float) -> Outcome:
    for service in services:
        service.socket_read_timeout = _own_timeout(url, "rto", service.socket_read_timeout, patience)
    with anyio.move_on_after(STUCK_AFTER * max(patience, CONNECT_TIMEOUT)):
        return await anyio.to_thread.run_sync(_notify_now, services, text, abandon_on_cancel=True)
    return "failed"


def _notify_now(services: "Apprise", text: AlertText) -> Outcome:
    from requests import ReadTimeout

    # Some services show a few lines only, and Apprise drops the others.
    body = text.body.replace("\n", " ") if any(each.body_max_line_count for each in services) else text.body
    seen: set[Outcome] = set()
    started, patience = time.monotonic(), min(each.socket_read_timeout for each in services)

    def witness(entry: "NotifyLogEntry", _service: object) -> None:
        """Apprise's result does not say how a send failed, but it logs while it handles the error."""
        if isinstance(sys.exception(), ReadTimeout) and time.monotonic() - started >= patience:
            seen.add("unanswered")  # Sooner, it was the TLS handshake, and nothing was sent.
        elif entry.level == "WARNING":
            seen.add("failed")
        elif entry.level == "INFO" and entry.message.startswith("Sent "):
            seen.add("partly")

    kind = "success" if text.resolved else "warning"
    with services.notify(body, text.title, kind, body_format="text", log_callback=witness) as result:
        if result:
            return "sent"
    if "unanswered" in seen and "failed" not in seen:
        return "unanswered"
    return "partly" if "partly" in seen else "failed"


def has_desktop() -> bool:
    if sys.platform == "darwin":
        return True
    in_session = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")))
    return in_session and shutil.which("notify-send") is not None


async def _notify_desktop(text: AlertText, patience: float) -> Outcome:
    """Apprise's desktop services need bindings that pip cannot install, so this calls the system's tool."""
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLESCRIPT, "--", text.title, text.body]
    else:
        body = html.escape(text.body, quote=False).replace("\\", "\\\\")
        command = ["notify-send", "--app-name=agentwatchd", "--", text.title, body]
    with anyio.move_on_after(patience), suppress(OSError):
        if (await anyio.run_process(command, check=False)).returncode == 0:
            return "sent"
    return "failed"
