"""The processes behind sessions."""

import contextlib
import os
import select
import sys
from itertools import pairwise

import anyio
import psutil

from agentwatchd.hosts.claude.layout import Status
from agentwatchd.hosts.directory import Seat

_CLOCK_SLACK = 60.0  # A process's start time is reckoned from the boot time, which drifts.


def is_visible(status: Status) -> bool:
    """False if the session runs in another container, where its process id means something else."""
    if sys.platform != "linux" or "pid:[" not in status.pid_domain:
        return True
    return status.pid_domain.endswith(f"pid:[{os.stat('/proc/self/ns/pid').st_ino}]")  # noqa: PTH116


def has_died(status: Status) -> bool:
    """Its id may belong to a younger process by now."""
    if not is_visible(status):
        return False
    try:
        process = psutil.Process(status.pid)
        younger = status.started_at is not None and process.create_time() > status.started_at + _CLOCK_SLACK
        return younger or process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def teammate_seat(pid: int) -> Seat | None:
    """A teammate in a pane of its own is started with its team and name as options."""
    with contextlib.suppress(psutil.Error):
        options = dict(pairwise(psutil.Process(pid).cmdline()))
        if "--team-name" in options and "--agent-name" in options:
            return Seat(options["--team-name"], options["--agent-name"])
    return None


async def wait_for_exit(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        if sys.platform == "linux":
            with os.fdopen(os.pidfd_open(pid), "rb", buffering=0) as handle:
                await anyio.wait_readable(handle)
        else:
            with contextlib.closing(select.kqueue()) as queue:
                queue.control([select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)], 0)
                await anyio.wait_readable(queue)
