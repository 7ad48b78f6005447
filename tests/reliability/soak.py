"""Sessions come and go, and nothing grows: `python -m tests.reliability.soak DURATION`."""

import asyncio
import itertools
import json
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil

from agentwatchd.client import Client
from agentwatchd.core.model.times import parse_duration
from tests.support.daemon import DaemonProcess
from tests.support.events import event, stalled, storm, task
from tests.support.receiver import Receiver

SAMPLES, VISITORS = 60, 10  # Enough to fill every bounded cache in the first quarter of 30 minutes.


async def visit(daemon, number):
    """Three short lives: through the client and a stream, through hooks, and through events and a webhook."""
    async with Client(f"client-{number}", "ana", url=daemon.url, token=daemon.token) as client:
        async with client.turn():
            await client.step()
            client.set_todos([("Write it", "pending")])
        try:
            async with asyncio.timeout(2):
                async for _ in client.nudges():
                    break
        except TimeoutError:  # The webhook took it before the stream was open.
            pass
        client.set_todos([])
    await asyncio.to_thread(_by_hooks_and_events, daemon, number)


def _by_hooks_and_events(daemon, number):
    hook = {"session_id": str(uuid.uuid4()), "cwd": "/src/shop", "prompt": "Go", "tool_calls": []}
    for name in ("SessionStart", "UserPromptSubmit", "PostToolBatch", "Stop", "SessionEnd")[: 4 + number % 2]:
        assert daemon.http.post("/v1/hooks/claude", json=hook | {"hook_event_name": name}).is_success
    team = f"events-{number}"
    daemon.post(*stalled(team=team), *(storm(time.time(), "bo", team) if number % 10 == 0 else []))
    daemon.call_tool("member_work_sync_status", {"teamName": team, "memberName": "ana"})
    time.sleep(0.4)
    done = [event("session_ended", name, team) for name in ("ana", "bo")]
    daemon.post(task("task-of-ana", "completed", team=team), *done)
    daemon.post(event("session_started", team="lasting", session=f"s{number}"))


def sample(daemon):
    process = psutil.Process(daemon.process.pid)
    metrics = dict(
        line.rsplit(" ", 1) for line in daemon.http.get("/metrics").text.splitlines() if line[0] != "#"
    )
    return {
        "resident MB": process.memory_info().rss / 1e6,
        "descriptors": process.num_fds(),
        "threads": process.num_threads(),
        "tasks": float(metrics["agentwatchd_asyncio_tasks"]),
        "teams": float(metrics['agentwatchd_tracked{kind="teams"}']),
        "WAL MB": (daemon.state_dir / "journal.db-wal").stat().st_size / 1e6,
        "journal MB": (daemon.state_dir / "journal.db").stat().st_size / 1e6,
    }


async def soak(daemon, seconds):
    numbers, samples = itertools.count(), []

    async def come_and_go():
        while len(samples) < SAMPLES:
            await visit(daemon, next(numbers))

    async with asyncio.TaskGroup() as tasks:
        for _ in range(VISITORS):
            tasks.create_task(come_and_go())
        while len(samples) < SAMPLES:
            await asyncio.sleep(seconds / SAMPLES)
            samples.append(await asyncio.to_thread(sample, daemon))
    return next(numbers), samples


def main(seconds):
    with tempfile.TemporaryDirectory() as folder, closing(Receiver()) as receiver:
        config = {
            "log_level": "error",
            "policy": {"settle": "50ms", "idle_grace": "200ms"},
            "delivery": {"webhook": receiver.url},
            "alerts": {"urls": [f"json://127.0.0.1:{receiver.port}"], "repeat_after": seconds / 60},
            "journal": {"retention": seconds / 30, "forget_after": seconds / 30},
        }
        with DaemonProcess(Path(folder), config) as daemon:
            visits, samples = asyncio.run(soak(daemon, seconds))
            errors = [json.loads(line) for line in daemon.log().splitlines()]
    print(f"{visits * 5:,} sessions in {seconds / 60:.0f} min; the second quarter and the last:")
    grown = []
    for name in samples[0]:
        # Requests under way make these swing, and a leak would raise their floor.
        typical = min if name in ("descriptors", "tasks") else median
        early, late = (typical(each[name] for each in part) for part in (samples[15:30], samples[45:]))
        print(f"  {name:12} {early:8.1f} {late:8.1f}")
        grown += [name] if late > early * 1.05 + (0.3 if "MB" in name else 5) else []
    assert not errors, errors[0]
    assert not grown, f"still growing: {grown}"


if __name__ == "__main__":
    main(parse_duration(sys.argv[1]))
