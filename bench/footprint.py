"""What the daemon costs at rest, and how fast it comes back."""

import asyncio
import json
import os
import subprocess
import time
from contextlib import suppress

from bench.processes import counter, cpu_seconds, daemon, populate, scratch
from bench.wire import flood
from bench.workload import Fleet, bodies
from tests.support.daemon import COMMAND, clean_env

REST = 30


async def rest():
    with daemon() as server:
        (server.folder / ".claude/teams").mkdir(parents=True)
        for host in ("claude", "codex", "opencode", "gemini", "copilot", "agent-teams"):
            assert server.cli("connect", host, "--yes").returncode == 0
        fleet, pid = Fleet(), server.process.pid
        await populate(server, fleet)
        await flood(server, [bodies(stream, 100, 100) for stream in fleet.streams(8)])
        await asyncio.sleep(5)
        cpu, written = cpu_seconds(pid), counter(pid, "io", "wchar")
        await asyncio.sleep(REST)
        share, written = (cpu_seconds(pid) - cpu) / REST, counter(pid, "io", "wchar") - written
        print(f"At rest, 1,000 members and six hosts: {share:.4%} of a core, {written} bytes written")
        print(
            f"Memory, 1,000 members, 10,000 tasks: {counter(pid, 'status', 'VmRSS') / 1000:.0f} MB resident"
        )


async def restart():
    with daemon() as server:
        fleet = Fleet()
        await populate(server, fleet)
        await flood(server, [bodies(stream, 500, 250) for stream in fleet.streams(8)])
        # The worst case: just short of the next checkpoint.
        server.stop()
        await flood(server.start(), [bodies(stream, 100, 55) for stream in fleet.streams(8, seed=2)])
        records = server.get("/v1/journal", limit=1)["last_seq"]
        server.kill()
        started = time.perf_counter()
        server.start()
        print(f"Ready after kill -9 with {records:,} records: {time.perf_counter() - started:.2f} s")


async def replay():
    for count in (100_000, 1_000_000):
        with scratch() as folder:
            fleet, path = Fleet(), folder / "events.jsonl"
            (stream,) = fleet.streams(1)
            with path.open("w") as file:
                file.writelines(json.dumps(each | {"at": 0}) + "\n" for each in fleet.set_up())
                file.writelines(json.dumps(next(stream) | {"at": n / 500}) + "\n" for n in range(count))
            command, started = [COMMAND, "replay", path, "--json"], time.perf_counter()
            with subprocess.Popen(command, env=clean_env(folder), stdout=subprocess.DEVNULL) as process:
                peak = 0
                while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                    with suppress(StopIteration):  # It has just exited.
                        peak = counter(process.pid, "status", "VmHWM")
                    time.sleep(0.02)
            assert process.returncode == 0
            rate = (count + 12_000) / (time.perf_counter() - started)
        print(f"replay of {count:,} events: {rate:,.0f} events/s with start-up; {peak / 1000:.0f} MB at most")
