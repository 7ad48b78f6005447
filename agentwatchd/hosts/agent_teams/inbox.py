"""Nudges as rows of the app's inboxes, written under its lock."""

import os
import time
from contextlib import AbstractAsyncContextManager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

import anyio

from agentwatchd.core.model.agenda import PICKUP
from agentwatchd.core.model.decisions import Nudge
from agentwatchd.core.model.times import rfc3339
from agentwatchd.dispatch.channel import Channel, Prompt
from agentwatchd.sessions.files.inbox import Inbox, holding

ABANDONED_AFTER = 30.0


def app_lock(inbox: Path) -> AbstractAsyncContextManager[None]:
    return holding(inbox, _take, Path.unlink)


def _take(lock: Path) -> bool:
    """Linked into place whole: the app never breaks an empty lock, which a crash could leave behind."""
    with NamedTemporaryFile("w", dir=lock.parent, prefix=".tmp.") as draft, suppress(FileExistsError):
        print(os.getpid(), int(time.time() * 1000), sep="\n", file=draft, flush=True)
        os.link(draft.name, lock)
        return True
    _clear_if_abandoned(lock)
    return False


def _clear_if_abandoned(lock: Path) -> None:
    """Only what every version of the app would clear too: a well-formed, old lock whose process is gone."""
    with suppress(OSError, ValueError, OverflowError):
        pid, taken_at = map(int, lock.read_text().split()[:2])
        if pid > 0 and time.time() - taken_at / 1000 > ABANDONED_AFTER:
            try:
                os.kill(pid, 0)
            except ProcessLookupError:
                lock.unlink()


class InboxChannel(Channel):
    def __init__(self, path: Path) -> None:
        self._inbox = Inbox(path, app_lock)

    async def look_up(self, prompt: Prompt) -> bool | None:
        """A runtime may remove a row once it has read it, so a missing one proves nothing."""
        return await anyio.to_thread.run_sync(self._inbox.holds, prompt.id) or None

    async def send(self, prompt: Prompt) -> None:
        await self._inbox.append(_row(prompt))


def _row(prompt: Prompt) -> dict[str, object]:
    row: dict[str, object] = {
        "from": "system",
        "to": prompt.member,
        "text": prompt.text,
        "timestamp": rfc3339(time.time()),
        "read": False,
        "summary": "From the supervisor",
        "messageId": prompt.id,
        "source": "system_notification",
    }
    if isinstance(prompt, Nudge):
        tasks = [item["task"] for item in prompt.agenda if item["task"] != item["subject"]]  # Not its todos.
        row |= {
            "messageKind": "member_work_sync_nudge",
            "actionMode": "do",
            "taskRefs": [{"teamName": prompt.team, "taskId": each, "displayId": each[:8]} for each in tasks],
            "workSyncIntent": "review_pickup" if prompt.reason == PICKUP else "agenda_sync",
            "workSyncPayloadHash": sha256(prompt.text.encode()).hexdigest(),
        }
    return row
