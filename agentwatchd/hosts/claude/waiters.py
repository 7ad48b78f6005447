"""Waking a session that takes no message from outside, through a hook that waits in its background.

The waiter sleeps on a named pipe, so it costs nothing at rest and outlives any restart of the daemon.
Claude Code starts a turn with whatever such a hook prints before it exits with 2.
"""

import os
import stat
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

import anyio

from agentwatchd.dispatch.channel import NotSent

_SCRIPT = """\
#!/bin/sh
# Written by agentwatchd. Waits for a nudge to the Claude Code that started it, and wakes that session.
exec 3>&2 2>/dev/null
# Only in the terminal app: `claude -p` would never exit, and other programs that run these hooks would hang.
[ "$CLAUDE_CODE_ENTRYPOINT" = cli ] && [ "$CLAUDE_PID" = "$PPID" ] || exec cat >/dev/null
cat >/dev/null
folder={folder}
# One is enough.
for other in "$folder/$PPID".*; do
  kill -0 "${{other##*.}}" && exit 0
  rm -f "$other"
done
pipe=$folder/$PPID.$$
trap 'rm -f "$pipe"; rmdir "$folder"' EXIT
trap 'exit 0' HUP INT TERM
umask 077
mkdir -p "$folder" && mkfifo "$pipe" && IFS= read -r text <>"$pipe" && [ -n "$text" ] || exit 0
printf %b "$text" >&3
exit 2
"""


def script(folder: Path) -> str:
    """The waiter, which keeps its pipe in that folder. Write it with mode 0700."""
    return _SCRIPT.format(folder=quote(str(folder)))


@dataclass(frozen=True)
class Waiters:
    """Each pipe is named after Claude Code's process and the waiter's own."""

    folder: Path

    def pipe_of(self, pid: int) -> Path | None:
        """That of a waiter which is listening now."""
        for pipe in self.folder.glob(f"{pid}.*"):
            with suppress(OSError), _opened(pipe):
                return pipe
        return None

    def dismiss(self, *, sparing: Container[str]) -> None:
        """Ends the waiters of all processes but those. A Claude Code that is killed leaves its own behind."""
        for pipe in self.folder.glob("*.*"):
            if pipe.stem not in sparing:
                with suppress(OSError), _opened(pipe) as descriptor:
                    os.write(descriptor, b"\n")
                with suppress(OSError):
                    pipe.unlink()


async def wake(pipe: Path, text: str) -> None:
    line = text.replace("\\", "\\\\").replace("\n", "\\n").replace("\0", "") + "\n"
    unsent = line.encode(errors="replace")
    try:
        with _opened(pipe) as descriptor:
            while unsent:
                await anyio.wait_writable(descriptor)
                unsent = unsent[os.write(descriptor, unsent) :]
    except OSError:  # A waiter takes only a whole line.
        raise NotSent("waiter_gone") from None


@contextmanager
def _opened(pipe: Path) -> Iterator[int]:
    """Raises `OSError` unless it is a pipe with a reader."""
    descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            raise OSError("not a pipe")
        yield descriptor
    finally:
        os.close(descriptor)
