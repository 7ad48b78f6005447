"""How an idle terminal session can be woken without asking its user to approve the message."""

from pathlib import Path
from typing import Any, NamedTuple

from agentwatchd.errors import UserError
from agentwatchd.hosts.claude import settings
from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.layout import Layout, Status
from agentwatchd.hosts.claude.waiters import Waiters


class WaysIn(NamedTuple):
    """Those that are open now, best first."""

    socket: Path | None = None  # Its user can read the message, and Claude Code takes any number of them.
    team_inbox: bool = False
    waiter: Path | None = None


def ways_in(conversation: Conversation, status: Status, layout: Layout, waiters: Waiters | None) -> WaysIn:
    others = WaysIn(None, bool(conversation.teammates), waiters.pipe_of(status.pid) if waiters else None)
    found = _settings(status, layout)
    permissions = found.get("permissions")
    if (inbound := found.get("crossSessionInbound")) is not None:
        takes_messages = inbound == "accept"
    elif isinstance(permissions, dict) and permissions.get("defaultMode") == "bypassPermissions":
        takes_messages = False
    elif conversation.may_bypass is None:  # It has had no prompt, whose hook would tell.
        takes_messages = not any(others)
    else:
        takes_messages = not conversation.may_bypass  # In that mode a message is held behind a dialog.
    socket = status.messaging_socket_path
    return others._replace(socket=Path(socket)) if socket and takes_messages else others


def _settings(status: Status, layout: Layout) -> dict[str, Any]:
    try:
        return settings.merged(settings.files_in_force(layout.root, Path(status.cwd) if status.cwd else None))
    except (UserError, OSError, ValueError):
        return {}
