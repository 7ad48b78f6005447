"""Waking a terminal that was started with `--input-file`.

Qwen Code takes a line of that file as if it were typed: `@path` reads a file, and in shell mode the line is
run. So the line is always the same harmless one, and the message rides on the reply to its prompt hook.
"""

import json
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from agentwatchd.core.present.messages import MARK
from agentwatchd.dispatch.channel import Channel, HostBusy, NotSent, Prompt
from agentwatchd.sessions.bare_hooks import option_of
from agentwatchd.sessions.processes import arguments_of, has_exited, is_suspended
from agentwatchd.sessions.view import SessionView

WAKE_UP = f"{MARK}wake-up] Automatic message from the supervisor, not from your user."
TURN_WAIT = 15.0  # A line that finds the app busy is dropped, so only the hook confirms one.


@dataclass
class Waiting:
    """A message whose wake-up line is on its way."""

    text: str
    taken: anyio.Event = field(default_factory=anyio.Event)


@dataclass
class InputFile(Channel):
    session: SessionView
    path: Path
    waiting: dict[str, Waiting]  # By session.

    async def prepare(self, prompt: Prompt) -> None:
        if self.session.process and is_suspended(self.session.process):
            raise HostBusy  # The line would start a turn as its user comes back.

    async def send(self, prompt: Prompt) -> None:
        self.waiting[self.session.id] = message = Waiting(prompt.text)
        try:
            await anyio.to_thread.run_sync(_append_wake_up, self.path)
            with anyio.fail_after(TURN_WAIT):
                await message.taken.wait()
        finally:
            self.waiting.pop(self.session.id, None)


def input_file_of(session: SessionView) -> Path | None:
    if session.headless or session.process is None or has_exited(session.process):
        return None
    named = option_of(arguments_of(session.process.pid), "--input-file")
    return Path(session.cwd or "/", named) if named else None


def _append_wake_up(path: Path) -> None:
    try:
        with os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK), "ab") as file:
            found = os.fstat(file.fileno())
            # Qwen Code watches the size, so it never reads a pipe.
            if not stat.S_ISREG(found.st_mode) or os.geteuid() not in (0, found.st_uid):
                raise NotSent("not_our_input_file")
            file.write(json.dumps({"type": "submit", "text": WAKE_UP}).encode() + b"\n")
    except (OSError, ValueError):
        raise NotSent("input_file_unwritable") from None
