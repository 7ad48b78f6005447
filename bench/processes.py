"""The processes under measurement, and what the kernel knows of them."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

from bench.wire import flood
from bench.workload import bodies
from tests.support.daemon import DaemonProcess, free_port
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[1]


@contextmanager
def scratch():
    """On the checkout's own disk: /tmp may be memory, where a commit costs nothing."""
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        yield Path(folder)


@contextmanager
def daemon(**config):
    with scratch() as folder:
        process = DaemonProcess(folder, config).start()
        try:
            yield process
        finally:
            with redirect_stdout(None):
                process.__exit__()


@contextmanager
def floor():
    with scratch() as folder:
        port = free_port()
        with subprocess.Popen(
            [sys.executable, "-m", "bench.floor", folder / "db", str(port)], cwd=ROOT
        ) as process:
            try:
                wait_for(lambda: _listens(port))
                yield SimpleNamespace(port=port, token="none", process=process)
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def populate(server, fleet):
    await flood(server, [bodies(fleet.set_up(), 1000)])


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # What clock_getcpuclockid(3) gives for that process.


def counter(pid, file, name):
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]
