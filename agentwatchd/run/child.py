"""The supervised process. It shares our streams, terminal and process group, as if `run` were not there."""

import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from signal import SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, Signals

from agentwatchd.errors import UserError

STOP_SIGNALS = {SIGHUP, SIGINT, SIGQUIT, SIGTERM}
GRACE = 5.0  # Between the signal that halts a run and SIGKILL.


class CannotStart(UserError):
    def __init__(self, program: str, cause: OSError) -> None:
        super().__init__(f"cannot run {program}: {cause.strerror}")
        self.exit_code = 127 if isinstance(cause, FileNotFoundError) else 126


class Child:
    """Make it before any thread or temporary file: from then on signals wait until they are asked for."""

    def __init__(self) -> None:
        self.pid = 0
        self.stopped_by_user = False
        wanted = (*STOP_SIGNALS, SIGUSR1, SIGUSR2)
        self._passed = {each for each in wanted if signal.getsignal(each) != signal.SIG_IGN}  # As by nohup.
        signal.signal(SIGCHLD, lambda *_: None)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*self._passed, SIGCHLD})

    def pending_stop(self) -> Signals | None:
        return min(map(Signals, signal.sigpending() & self._passed & STOP_SIGNALS), default=None)

    def start(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        try:
            self.pid = os.posix_spawnp(
                command[0], list(command), env, setsigmask=self._mask, setsigdef=ignored_by_python
            )
        except OSError as error:
            raise CannotStart(command[0], error) from None

    def wait(self) -> int:
        """Pass signals on until it exits. Returns its exit code, or minus the signal that ended it."""
        while True:
            number, reached_child = _next_signal({*self._passed, SIGCHLD})
            if number == SIGCHLD:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                if pid:
                    self.pid = 0
                    return os.waitstatus_to_exitcode(status)
                continue
            self.stopped_by_user |= number in STOP_SIGNALS
            if not reached_child:
                os.kill(self.pid, number)

    def halt(self, first: Signals) -> None:
        """End it with all that it started: npm's launchers do not pass a signal on to the real program."""
        family = _family({self.pid}) if self.pid else set()
        _send(first, family)
        deadline = time.monotonic() + GRACE
        while (family := _family(family)) and time.monotonic() < deadline:
            time.sleep(0.05)
        _send(SIGKILL, family)


def _next_signal(wanted: set[Signals]) -> tuple[int, bool]:
    """With whether it was a key at the terminal. A second Ctrl-C makes most hosts skip their clean-up."""
    if sys.platform == "darwin":
        return signal.sigwait(wanted), False
    info = signal.sigwaitinfo(wanted)
    return info.si_signo, info.si_signo in (SIGINT, SIGQUIT) and info.si_code > 0


def _send(number: Signals, pids: set[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _family(pids: set[int]) -> set[int]:
    """Those of them that still run, and their descendants."""
    children: defaultdict[int, list[int]] = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children[int(parent)].append(int(folder.name))
    if not children:  # No /proc.
        return pids
    found = [pid for group in children.values() for pid in group if pid in pids]
    for pid in found:
        found += children.pop(pid, ())
    return set(found)
