"""Waiting for a process that is not our child, without polling."""

import contextlib
import os
import select
import sys

import anyio


async def wait_for_exit(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        if sys.platform == "linux":
            with os.fdopen(os.pidfd_open(pid), "rb", buffering=0) as handle:
                await anyio.wait_readable(handle)
        else:
            with contextlib.closing(select.kqueue()) as queue:
                queue.control([select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)], 0)
                await anyio.wait_readable(queue)
