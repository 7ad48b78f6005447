"""The processes behind sessions: which one, whether a person sits at it, and when it exits."""

import os
import select
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import anyio
import psutil
from anyio.abc import TaskGroup

from agentwatchd.core.model.events import ProcessId

CLOCK_SLACK = 60.0  # A process's start is reckoned from the boot time, which drifts.
GOODBYE = 1.0  # Not every host waits for its last hook, which may so arrive after the exit.
POLL_EVERY = 2.0  # Only where the kernel cannot tell of an exit.


class HostProcess(NamedTuple):
    id: ProcessId
    arguments: list[str]
    at_terminal: bool


def identify(pid: int) -> ProcessId | None:
    with suppress(psutil.Error, OSError, ValueError):
        return ProcessId(pid=pid, started=psutil.Process(pid).create_time())
    return None


def arguments_of(pid: int) -> list[str]:
    with suppress(psutil.Error, OSError, ValueError):
        return psutil.Process(pid).cmdline()
    return []


def find_host_process(pid: int, program: str) -> HostProcess | None:
    """None unless it is that program's. From another container, the id is some other process's, or none's."""
    arguments = arguments_of(pid)
    # A shell that runs our forwarder has the host's name in its command line too.
    is_host = any(program in word and f"{program}.sh" not in word for word in arguments)
    process = identify(pid) if is_host else None
    return HostProcess(process, arguments, _is_at_terminal(pid)) if process else None


def _is_at_terminal(pid: int) -> bool:
    """With neither its input nor its output redirected."""
    with suppress(OSError):  # Only Linux shows a pipe.
        streams = [str(Path(f"/proc/{pid}/fd/{number}").readlink()) for number in (0, 1)]
        return all(stream.startswith(("/dev/pts/", "/dev/tty")) for stream in streams)
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        # psutil lists the terminals once, and would not know one that was opened since.
        psutil._psposix.get_terminal_map.cache_clear()  # type: ignore[attr-defined]
        return process.terminal() is not None and all(file.fd > 1 for file in process.open_files())
    return False


def has_exited(process: ProcessId) -> bool:
    """Its id may belong to a younger process by now."""
    try:
        found = psutil.Process(process.pid)
        return found.create_time() > process.started + CLOCK_SLACK or found.status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def is_suspended(process: ProcessId) -> bool:
    with suppress(psutil.Error):
        return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED
    return False


async def wait_for_exit(process: ProcessId) -> None:
    with suppress(OSError):  # It is gone already, or a sandbox forbids the call.
        if sys.platform == "darwin":
            with closing(select.kqueue()) as queue:
                queue.control(
                    [select.kevent(process.pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)], 0
                )
                await anyio.wait_readable(queue)
                return
        elif hasattr(os, "pidfd_open"):
            with os.fdopen(os.pidfd_open(process.pid), "rb", buffering=0) as handle:
                await anyio.wait_readable(handle)
                return
    while not has_exited(process):  # noqa: ASYNC110
        await anyio.sleep(POLL_EVERY)


OnExit = Callable[[int, bool], Awaitable[None]]  # Given the id, and whether the exit was seen to happen.


class ExitWatch:
    def __init__(self) -> None:
        self._watched: set[int] = set()
        self._running: tuple[TaskGroup, OnExit] | None = None

    async def run(self, known: Iterable[ProcessId], on_exit: OnExit) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                self._running = tasks, on_exit
                for process in known:
                    self.watch(process)
                await anyio.sleep_forever()
        finally:
            self._running = None
            self._watched.clear()

    def watch(self, process: ProcessId) -> None:
        if self._running and process.pid not in self._watched:
            self._watched.add(process.pid)
            self._running[0].start_soon(self._await_exit, process, self._running[1])

    async def _await_exit(self, process: ProcessId, on_exit: OnExit) -> None:
        if witnessed := not has_exited(process):
            await wait_for_exit(process)
        await anyio.sleep(GOODBYE)
        self._watched.discard(process.pid)
        await on_exit(process.pid, witnessed)
