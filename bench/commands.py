"""How long `status` takes, from process start to exit: python -m bench.commands"""

import os
import tempfile
import time
from statistics import median

from tests.support.daemon import DaemonProcess
from tests.support.events import stalled

RUNS, TEAM_SIZE = 7, 10


def measure(daemon):
    """Elapsed seconds, and the command's own CPU seconds, which a busy machine inflates less."""
    started, before = time.perf_counter(), os.times()
    daemon.cli("status", check=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, cpu


def main():
    config = {"policy": {"idle_grace": "1h"}}
    with (
        tempfile.TemporaryDirectory() as folder,
        DaemonProcess(folder, config | {"log_level": "error"}) as daemon,
    ):
        teams = 0
        for members in (10, 1000, 10_000):
            while teams * TEAM_SIZE < members:
                teams += 1
                daemon.post(*(each for n in range(TEAM_SIZE) for each in stalled(f"m{n}", f"team{teams}")))
            elapsed, cpu = zip(*(measure(daemon) for _ in range(RUNS)), strict=True)
            print(
                f"status, {members:,} members: median {median(elapsed):.2f} s, best {min(elapsed):.2f} s, "
                f"CPU {median(cpu):.2f} s (load {os.getloadavg()[0]:.1f})"
            )


if __name__ == "__main__":
    main()
