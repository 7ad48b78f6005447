"""The processes behind sessions."""

import contextlib
import os
import sys
from itertools import pairwise

import psutil

from agentwatchd.hosts.claude.layout import Status
from agentwatchd.hosts.directory import Seat

_CLOCK_SLACK = 60.0  # A process's start time is reckoned from the boot time, which drifts.


def is_visible(pid_domain: str) -> bool:
    """False for another container, where a process id means something else."""
    if sys.platform != "linux" or "pid:[" not in pid_domain:
        return True
    return pid_domain.endswith(f"pid:[{os.stat('/proc/self/ns/pid').st_ino}]")  # noqa: PTH116


def has_died(status: Status) -> bool:
    """Its id may belong to a younger process by now."""
    if not is_visible(status.pid_domain):
        return False
    try:
        process = psutil.Process(status.pid)
        younger = status.started_at is not None and process.create_time() > status.started_at + _CLOCK_SLACK
        return younger or process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def is_suspended(pid: int) -> bool:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


def teammate_seat(pid: int) -> Seat | None:
    """A teammate in a pane of its own is started with its team and name as options."""
    with contextlib.suppress(psutil.Error):
        options = dict(pairwise(psutil.Process(pid).cmdline()))
        if "--team-name" in options and "--agent-name" in options:
            return Seat(options["--team-name"], options["--agent-name"])
    return None


def find_teammate(seat: Seat) -> int | None:
    return next((pid for pid in psutil.pids() if teammate_seat(pid) == seat), None)
