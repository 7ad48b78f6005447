"""The longest that a large request, view or checkpoint keeps another session waiting."""

import asyncio
import itertools
import json
import signal
import sqlite3
import time
from contextlib import closing
from functools import partial
from statistics import median

from bench.processes import daemon, populate
from bench.wire import connection, flood
from bench.workload import Fleet, bodies
from tests.support.events import event, task
from tests.support.waiting import wait_for

LARGEST = 4 * 2**20
SHAPES = {
    "1,000 members": Fleet(),
    "10,000 members in 1,000 teams": Fleet(1000, 10, 10),
    "10,000 members in one team": Fleet(1, 10_000, 10_000),
    "199,000 tasks on one board, 2,000 of them open": Fleet(1, 10, 2000, finished=197_000),
}
VIEWS = (
    *("/v1/teams", "/v1/teams/team-0", "/v1/teams/team-0/explanation", "/v1/teams/team-0/members/m0"),
    *("/v1/report", "/v1/history?limit=5000", "/v1/journal", "/v1/names", "/metrics"),
)
PAGES = (
    "/dashboard/api/page",
    "/dashboard/api/page?team=team-0",
    "/dashboard/api/page?team=team-0&member=m0",
)


async def _longest_wait(server, name, work):
    """`work` runs in a thread, while another team's events follow each other."""
    running, longest = asyncio.create_task(asyncio.to_thread(work)), 0
    async with connection(server) as post:
        while not running.done():
            started = time.perf_counter()
            await post(json.dumps(event("runtime_activity", team="other")).encode())
            longest = max(longest, time.perf_counter() - started)
            await asyncio.sleep(0.002)
    print(f"{name}: {longest * 1000:.0f} ms, of its own {await running * 1000:.0f} ms")


def _request(server, method, path, body=None):
    def send():
        started = time.perf_counter()
        reply = server.http.request(method, path, content=body, headers={"Content-Type": "application/json"})
        assert reply.is_success, reply.text
        return time.perf_counter() - started

    return send


def _checkpoint(server):
    def generation():
        with closing(sqlite3.connect(server.state_dir / "journal.db")) as db:
            return db.execute("SELECT generation FROM checkpoint").fetchone()

    def reload():  # It has every member looked at again, and ends in a checkpoint.
        started, before = time.perf_counter(), generation()
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: generation() != before)
        took = time.perf_counter() - started
        time.sleep(1)  # For the last of those looks, and the old checkpoint's removal.
        return took

    return reload


def _first_frame(server, path):
    def read():
        started = time.perf_counter()
        with server.http.stream("GET", path) as reply:
            assert reply.is_success
            next(chunk for chunk in reply.iter_raw() if chunk.endswith(b"}\n\n"))
            return time.perf_counter() - started

    return read


def _largest_batch(events):
    texts = list(map(json.dumps, events))
    sizes = itertools.accumulate(len(text) + 1 for text in texts)
    return (
        f"[{','.join(text for text, size in zip(texts, sizes, strict=True) if size < LARGEST - 2)}]".encode()
    )


async def holdups():
    with daemon() as server:
        first = [str(number) for number in range(300)]
        server.post(*(task(id_, "pending") for id_ in first))
        server.post(*(task(f"after {id_}", "pending", blocked_by=first) for id_ in first))
        body = json.dumps([task(id_, "completed") for id_ in first]).encode()
        await _longest_wait(
            server, "Completing 300 tasks that 300 wait for", _request(server, "POST", "/v1/events", body)
        )
    for name, fleet in SHAPES.items():
        with daemon(journal={"checkpoint_every": 10**9}) as server:
            await populate(server, fleet)
            print(name)
            for what, work in _large_things(server, fleet):
                await _longest_wait(server, f"  {what}", work)


def _large_things(server, fleet):
    batch = _largest_batch(itertools.islice(fleet.streams(1)[0], 60_000))
    yield "A batch of 4 MiB", _request(server, "POST", "/v1/events", batch)
    yield "A reload and its checkpoint", _checkpoint(server)
    for path in VIEWS:
        yield path, _request(server, "GET", path)
    for path in PAGES:
        yield path, _first_frame(server, path)
    for tool in ("task_list", "member_work_sync_status"):
        yield tool, _timed(partial(server.call_tool, tool, {"teamName": "team-0", "memberName": "m0"}))
    for command in (["pause", "--all"], ["resume", "--all"], ["pause", "team-0"], ["resume", "team-0"]):
        yield " ".join(command), _timed(partial(server.cli, *command))


def _timed(work):
    def run():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return run


async def departed():
    for count in (100, 20_000):
        with daemon() as server:
            visits = (
                event(kind, f"gone {n}") for n in range(count) for kind in ("member_joined", "member_left")
            )
            await flood(server, [bodies(visits, 1000)])
            kinds = ("member_joined", "session_started", "session_ended", "member_left")
            times = [
                await flood(server, [bodies((event(kind, f"new {n}") for kind in kinds), 1)])
                for n in range(50)
            ]
            print(f"Joining and leaving beside {count:,} departed members: {median(times) * 1000:.1f} ms")
