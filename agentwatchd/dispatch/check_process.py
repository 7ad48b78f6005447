"""One run of an operator's check, for the daemon and for `run`. Nothing that it starts outlives it."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

import psutil

from agentwatchd.core.model.decisions import CheckOutcome
from agentwatchd.core.model.names import printable

QUOTED = 3000  # Characters of output, from its end.
_KEPT = 8 * QUOTED  # Bytes, since colours and wide characters take several.
_CANNOT_START = (126, 127)  # The shell's codes for a program that is not executable, or not there.
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Its input ends when we do, even if we are killed, and that ends its whole process group.
_WITH_LIFELINE = (
    "exec 3<&0 </dev/null; "
    "( (trap '' HUP INT TERM; read -r _ <&3; kill -9 0) >/dev/null 2>&1 & ); "
    'exec /bin/sh -c "$1" 3<&-'
)


@dataclass(frozen=True)
class CheckResult:
    outcome: CheckOutcome
    exit_code: int | None = None  # None if it did not start, or was killed.
    seconds: float = 0
    output: str = field(default="", repr=False)  # Its end. For the agent alone: never journalled or logged.

    @property
    def failure(self) -> str:
        return "was killed at its time limit" if self.exit_code is None else f"exited with {self.exit_code}"

    def for_agent(self) -> str:
        """How it failed, to follow the text of a nudge."""
        ending = f", and its output ended: {json.dumps(self.output, ensure_ascii=False)}"
        return f" The check {self.failure}{ending if self.output else '.'}"


@dataclass
class CheckProcess:
    command: str
    directory: str | None
    environment: Mapping[str, str] = field(repr=False)
    before_exec: Callable[[], object] | None = None
    _over: threading.Event = field(default_factory=threading.Event)

    def run(self, timeout: float) -> CheckResult:
        """Blocks until it exits, its time is up or `stop` is called. The last two are failures."""
        started, tail = time.monotonic(), bytearray()
        if (process := self._start()) is None:
            return CheckResult("unstartable")
        assert process.stdin
        reader = _in_background(lambda: _keep_end(process.stdout, tail))
        _in_background(lambda: self._await_exit(process))
        self._over.wait(timeout)
        code, seconds = process.returncode, round(time.monotonic() - started, 3)
        _kill_family(process)
        process.stdin.close()
        reader.join(1)  # What has left both its group and its family may hold the pipe open.
        if code is not None and code < 0:
            code = 128 - code
        outcome: CheckOutcome = (
            "passed" if code == 0 else "unstartable" if code in _CANNOT_START else "failed"
        )
        return CheckResult(outcome, code, seconds, _readable(bytes(tail)))

    def stop(self) -> None:
        """From any thread."""
        self._over.set()

    def _await_exit(self, process: subprocess.Popen[bytes]) -> None:
        process.wait()
        self._over.set()

    def _start(self) -> subprocess.Popen[bytes] | None:
        if not (self.directory and self.directory.startswith("/")):
            return None
        # With our tokens, whatever the agent wrote into the check could lift its limits.
        env = {k: v for k, v in self.environment.items() if not k.upper().startswith("AGENTWATCHD_")}
        try:
            return subprocess.Popen(
                ["/bin/sh", "-c", _WITH_LIFELINE, "sh", self.command],
                bufsize=0,
                cwd=self.directory,
                env=env | {"PWD": self.directory},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=self.before_exec,
            )
        except (OSError, ValueError):
            return None


def _in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _keep_end(output: IO[bytes] | None, tail: bytearray) -> None:
    assert output
    with output:
        while chunk := output.read(65536):
            tail[:] = (tail + chunk)[-_KEPT:]


def _kill_family(process: subprocess.Popen[bytes]) -> None:
    """Its process group, and the descendants that have left it, as under `timeout` or `setsid`."""
    descendants = []
    if process.returncode is None:
        with suppress(psutil.Error, OSError):
            descendants = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for each in descendants:
        with suppress(psutil.Error):
            each.kill()


def _readable(output: bytes) -> str:
    lines = _ESCAPES.sub("", output.decode(errors="replace")).splitlines()
    return "\n".join(printable(line).rstrip() for line in lines).strip()[-QUOTED:]
