"""The supervised process. It shares our streams, terminal and process group, as if `run` were not there.

Only where the process table cannot be read does it get a session of its own, since its process group is then
the one way to reach what it starts.
"""

import io
import os
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from signal import SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, Signals
from typing import TypeVar

import psutil

from agentwatchd.errors import UserError

T = TypeVar("T")
STOP_SIGNALS = {SIGHUP, SIGINT, SIGQUIT, SIGTERM}
GRACE = 5.0  # Between the signal that halts a run and SIGKILL.
_DYING = 2.0  # How long a process may take to go after SIGKILL.


class CannotStart(UserError):
    def __init__(self, program: str, cause: OSError) -> None:
        super().__init__(f"cannot run {program}: {cause.strerror}")
        self.exit_code = 127 if isinstance(cause, FileNotFoundError) else 126


class Child:
    """Make it before any thread or temporary file: from then on signals wait until they are asked for."""

    def __init__(self) -> None:
        self.pid = 0
        self.stopped_by = 0  # The signal by which the user asked `run` to stop.
        self._has_own_group = not _can_read_processes()
        wanted = (*STOP_SIGNALS, SIGUSR1, SIGUSR2)
        self._passed = {each for each in wanted if signal.getsignal(each) != signal.SIG_IGN}  # As by nohup.
        signal.signal(SIGCHLD, lambda *_: None)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*self._passed, SIGCHLD})

    def pending_stop(self) -> Signals | None:
        return min(map(Signals, signal.sigpending() & self._passed & STOP_SIGNALS), default=None)

    def unblock_signals(self) -> None:
        """For a new process, before it runs its program."""
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def start(
        self, command: Sequence[str], env: Mapping[str, str], stdin: int | None, stdout: int | None
    ) -> None:
        try:  # Not posix_spawn, which in conda-forge's Python cannot start a session.
            self._process = subprocess.Popen(
                command,
                env=env,
                stdin=stdin,
                stdout=stdout,
                close_fds=False,
                start_new_session=self._has_own_group,
                preexec_fn=self.unblock_signals,
            )
        except OSError as error:
            raise CannotStart(command[0], error) from None
        self.pid = self._process.pid

    def wait(self) -> int:
        """Pass signals on until it exits. Returns its exit code, or minus the signal that ended it."""
        while True:
            number, was_typed = _next_signal({*self._passed, SIGCHLD})
            if number == SIGCHLD:
                if (code := self._process.poll()) is not None:
                    break
                continue
            if number in STOP_SIGNALS:
                self.stopped_by = number
            if self._has_own_group:
                _send(number, {-self.pid if was_typed else self.pid})
            elif not was_typed:  # A second Ctrl-C makes most hosts skip their clean-up.
                _send(number, {self.pid})
        self.pid = 0
        return code

    def meanwhile(self, work: Callable[[], T], stop: Callable[[], None]) -> T:
        """Do work between two of its starts. A signal to stop calls `stop`, which must end that work."""
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            future.add_done_callback(lambda _: os.kill(os.getpid(), SIGCHLD))
            while not future.done():
                if (number := _next_signal({*self._passed, SIGCHLD})[0]) in STOP_SIGNALS:
                    self.stopped_by = number
                    stop()
            return future.result()

    def halt(self, first: Signals) -> str | None:
        """End it with all that it started, since npm's launchers pass no signal on. Returns any doubt."""
        if not (pid := self.pid):
            return None
        if not _can_read_processes():
            _end({-pid if self._has_own_group else pid}, first, _reachable)
            return "the process table cannot be read, so what it started cannot be found"
        left = _end({pid}, first, _family)
        return f"process {', '.join(map(str, sorted(left)))} could not be ended" if left else None


def _next_signal(wanted: set[Signals]) -> tuple[int, bool]:
    """With whether it was a key at the terminal, which reaches our whole process group."""
    if hasattr(signal, "sigwaitinfo"):
        info = signal.sigwaitinfo(wanted)
        number, by_terminal = info.si_signo, info.si_code > 0
    else:  # macOS does not tell who sent it.
        number = signal.sigwait(wanted)
        by_terminal = _is_in_foreground()
    return number, by_terminal and number in (SIGINT, SIGQUIT)


def _is_in_foreground() -> bool:
    with suppress(OSError), io.FileIO(os.ctermid()) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _end(pids: set[int], first: Signals, remaining: Callable[[set[int]], set[int]]) -> set[int]:
    """Signal them, and after the grace kill them. Returns those that are still there."""
    pids = remaining(pids)
    for number, patience in ((first, GRACE), (SIGKILL, _DYING)):
        _send(number, pids)
        deadline = time.monotonic() + patience
        while pids and (pids := remaining(pids)) and time.monotonic() < deadline:
            time.sleep(0.05)
    return pids


def _send(number: int, pids: set[int]) -> set[int]:
    """Returns those that it reached. As for kill(2), a negative id is a process group."""
    reached = set()
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
            reached.add(pid)
    return reached


def _reachable(pids: set[int]) -> set[int]:
    return _send(0, pids)


def _can_read_processes() -> bool:
    with suppress(psutil.Error, OSError):
        return psutil.Process().ppid() == os.getppid()
    return False


def _family(pids: set[int]) -> set[int]:
    """Those of them that still run, and their descendants."""
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    for process in psutil.process_iter(("ppid", "status")):
        if process.info["status"] != psutil.STATUS_ZOMBIE:
            children[process.info["ppid"]].append(process.pid)
    found = [pid for group in children.values() for pid in group if pid in pids]
    for pid in found:
        found += children.pop(pid, ())
    return set(found)
