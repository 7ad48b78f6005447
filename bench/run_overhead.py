"""What `agentwatchd run` adds to a command that does nothing."""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("agentwatchd"))


def measure(label, arguments, env, runs=11):
    times, cpu_before = [], sum(os.times()[2:4])
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run([COMMAND, *arguments], env=env, capture_output=True, check=True)
        times.append((time.perf_counter() - start) * 1000)
    cpu = (sum(os.times()[2:4]) - cpu_before) * 1000 / runs
    print(f"{label:16} median {statistics.median(times):6.0f} ms   processor {cpu:6.0f} ms")


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "AGENTWATCHD_LISTEN": address}
        run = ["run", "--host", "copilot", "--", "true"]
        measure("check-config", ["check-config"], env)
        measure("private daemon", run, env)
        with subprocess.Popen([COMMAND, "serve"], env=env, stderr=subprocess.DEVNULL) as daemon:
            try:
                while subprocess.run([COMMAND, "status"], env=env, capture_output=True).returncode == 3:
                    assert daemon.poll() is None
                measure("running daemon", run, env)
            finally:
                daemon.terminate()
