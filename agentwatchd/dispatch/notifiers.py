"""The ways to a person: Apprise URLs, and the desktop."""

import html
import logging
import os
import shutil
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

import anyio

from agentwatchd.errors import UserError
from agentwatchd.settings.sections import AlertSettings

if TYPE_CHECKING:
    from apprise import Apprise

# The text comes as arguments, so that none of it is read as script.
_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"


class AlertText(NamedTuple):
    title: str
    body: str
    resolved: bool = False


class Notifier(NamedTuple):
    name: str  # Safe to show: a URL's scheme, and a digest in place of its secrets.
    send: Callable[[AlertText], Awaitable[bool]]


def notifiers(settings: AlertSettings) -> dict[str, Notifier]:
    found = [_apprise(url.get_secret_value(), number) for number, url in enumerate(settings.urls)]
    if settings.desktop and has_desktop():
        found.append(Notifier("desktop", _notify_desktop))
    return {notifier.name: notifier for notifier in found}


def url_problem(url: str) -> str | None:
    """Why the URL cannot be a channel, in words that do not repeat it."""
    try:
        _apprise(url, 0)
    except UserError:
        return "it is not a URL that Apprise can use, such as ntfy://TOPIC or slack://A/B/C"
    return None


def _apprise(url: str, number: int) -> Notifier:
    from apprise import Apprise  # Slow and large, so only for those who use it.

    logging.getLogger("apprise").disabled = True  # It logs URLs with their secrets, and services' replies.
    service = Apprise()
    if not service.add(url):
        raise UserError(f"alerts.urls[{number}] is not a URL that Apprise can use")
    name = f"{url.partition(':')[0]}-{blake2b(url.encode(), digest_size=3).hexdigest()}"
    return Notifier(name, partial(_notify_service, service))


async def _notify_service(service: "Apprise", text: AlertText) -> bool:
    kind = "success" if text.resolved else "warning"
    notify = partial(service.notify, text.body, text.title, notify_type=kind, body_format="text")
    return bool(await anyio.to_thread.run_sync(notify, abandon_on_cancel=True))


def has_desktop() -> bool:
    if sys.platform == "darwin":
        return True
    in_session = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")))
    return in_session and shutil.which("notify-send") is not None


async def _notify_desktop(text: AlertText) -> bool:
    """Apprise's desktop services need bindings that pip cannot install, so this calls the system's tool."""
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLESCRIPT, "--", text.title, text.body]
    else:
        body = html.escape(text.body, quote=False).replace("\\", "\\\\")
        command = ["notify-send", "--app-name=agentwatchd", "--", text.title, body]
    return (await anyio.run_process(command, check=False)).returncode == 0
