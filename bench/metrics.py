"""What metrics cost: counting on the ingest path, and a scrape. Run as `python -m bench.metrics`."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import anyio

from agentwatchd.config import Config
from agentwatchd.core.model.parsing import parse_json
from agentwatchd.daemon import logs
from agentwatchd.daemon.lifecycle import running
from tests.support.daemon import DaemonProcess
from tests.support.events import event, stalled


async def counting(folder, batch):
    """The metrics' share of a round, with a stall open so that recovery is looked for too."""
    settings = Config(
        state_dir=folder, mode="shadow", policy={"settle": 0, "idle_grace": 0}, alerts={"desktop": False}
    )
    async with running(settings) as daemon:
        engine, rounds = daemon.engine, []
        ours = [each for each in engine.listeners if "metrics" in each.__module__]
        await engine.submit(parse_json(json.dumps(stalled("idle")).encode()))
        engine.listeners.append(rounds.append)
        for _ in range(500):
            events = [event("tool_started", f"m{number}") for number in range(batch)]
            await engine.submit(parse_json(json.dumps(events).encode()))
    costs = []
    for done in rounds:
        started = time.perf_counter()
        for listener in ours:
            listener(done)
        costs.append(time.perf_counter() - started)
    cost = statistics.median(costs)
    whole = statistics.median(done.evaluation_seconds + done.commit_seconds for done in rounds)
    print(f"counting a commit of {batch} events: {cost * 1e6:.1f} µs, {cost / whole:.1%} of the round")


def scraping(folder, members):
    with DaemonProcess(folder, {"policy": {"idle_grace": "1h"}}) as daemon:
        for first in range(0, members, 1000):
            numbers = range(first, min(first + 1000, members))
            daemon.post(*(each for number in numbers for each in stalled(team=f"t{number}")))
        times = []
        for _ in range(50):
            started = time.perf_counter()
            text = daemon.http.get("/metrics").text
            times.append(time.perf_counter() - started)
        daemon.log_file.unlink()
    series = sum(not line.startswith("#") for line in text.splitlines())
    print(
        f"a scrape with {members} members: {statistics.median(times) * 1e3:.1f} ms, {series} series", end=""
    )


logs.configure("error")
with tempfile.TemporaryDirectory() as scratch:
    for size in (1, 100):
        anyio.run(counting, Path(scratch, f"counting-{size}"), size)
    for size in (10, 10_000):
        scraping(Path(scratch, f"scraping-{size}"), size)
