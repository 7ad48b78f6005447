"""What `run` writes: the command's one result on standard output, and all else on standard error."""

import os
import select
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from agentwatchd.core.model.names import printable
from agentwatchd.core.model.times import rfc3339
from agentwatchd.hosts.launcher import Launch
from agentwatchd.sessions.files.transcripts import rows_of

_STDOUT, _STDERR = 1, 2
_PIPE_SIZE = 2**20  # The most that one can hold, so a single read empties it.


def say(message: str, quoting: str = "") -> None:
    lines = [f"agentwatchd: {message}", *quoting.splitlines()]
    with suppress(OSError):  # A closed pipe must not change the exit code.
        _write(_STDERR, "".join(f"{_shown(line)}\n" for line in lines).encode(errors="replace"))


class Output:
    """Holds a result back until it is known to be the last. All other output passes at once."""

    def __init__(self, launch: Launch, may_resume: bool) -> None:
        self._launch, self._held = launch, b""
        has_result = launch.prints_at_end or bool(launch.result_types)
        self._holds = may_resume and has_result and not os.isatty(_STDOUT)

    @contextmanager
    def capture(self) -> Iterator[int | None]:
        """Gives one process its standard output; None for ours. Leave once that process has exited."""
        if not self._holds:
            yield None
            return
        (source, sink), (exited, on_exit), result = os.pipe(), os.pipe(), bytearray()
        pump = threading.Thread(target=self._pump, args=(source, exited, result), daemon=True)
        pump.start()
        try:
            yield sink
        finally:
            os.close(sink)
            os.close(on_exit)
            pump.join()
        if result and self._held:
            say("its result before it was resumed:", self._held.decode(errors="replace"))
        self._held = bytes(result) or self._held

    def release(self) -> None:
        with suppress(OSError):
            _write(_STDOUT, self._held)

    def _pump(self, source: int, exited: int, result: bytearray) -> None:
        with suppress(OSError):  # If our reader has left, closing the pipe tells the command so.
            for line in _lines(source, exited):
                if self._is_result(line):
                    result += line
                else:
                    _write(_STDOUT, line)
        os.close(source)
        os.close(exited)

    def _is_result(self, line: bytes) -> bool:
        types = self._launch.result_types
        return not types or any(row.get("type") in types for row in rows_of(line))


def answers_before(
    marks: Sequence[str], transcript: Path, answer_in: Callable[[dict[str, Any]], str], since: float
) -> list[str]:
    """The agent's last words before each nudge; where nudges are not recorded, all but its very last."""
    awaited, start = [mark.encode() for mark in marks], rfc3339(since)
    said: list[str] = []
    before_nudges: list[str] = []
    with suppress(OSError), transcript.open("rb") as lines:
        for line in lines:
            if any(mark in line for mark in awaited):
                awaited = [mark for mark in awaited if mark not in line]
                before_nudges += said[-1:]
            with suppress(LookupError, TypeError, AttributeError):
                said += filter(None, (answer_in(row) for row in rows_of(line) if row["timestamp"] >= start))
    return list(dict.fromkeys(said[:-1] if awaited else before_nudges))


def _lines(source: int, exited: int) -> Iterator[bytes]:
    """As far as the command's exit, since what it left running may keep the pipe open."""
    pending, is_last = bytearray(), False
    while not is_last:
        ready = select.select([source, exited], [], [])[0]
        chunk = os.read(source, _PIPE_SIZE) if select.select([source], [], [], 0)[0] else b""
        is_last = exited in ready or not chunk
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(pending + end + b"\n")
            pending.clear()
        pending += rest
    if pending:
        yield bytes(pending)


def _shown(line: str) -> str:
    return "\t".join(map(printable, line.split("\t")))


def _write(descriptor: int, content: bytes) -> None:
    """All of it, though a host that shares the stream may have left it non-blocking."""
    rest = memoryview(content)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
