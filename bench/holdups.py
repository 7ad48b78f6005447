"""The longest that a large request, view or checkpoint keeps another session waiting."""

import asyncio
import itertools
import json
import signal
import time
from statistics import median

from bench.processes import daemon, populate
from bench.wire import connection, flood
from bench.workload import Fleet, bodies
from tests.support.events import event, task

LARGEST = 4 * 2**20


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
    def reload():  # A reload begins with one.
        started, before = time.perf_counter(), server.log().count("reloaded")
        server.process.send_signal(signal.SIGHUP)
        while server.log().count("reloaded") == before:
            time.sleep(0.02)
        return time.perf_counter() - started

    return reload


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
    for fleet in (Fleet(), Fleet(1000, 10, 10)):
        with daemon() as server:
            await populate(server, fleet)
            size = f"{fleet.teams * fleet.members:,} members"
            body = _largest_batch(itertools.islice(fleet.streams(1)[0], 60_000))
            await _longest_wait(
                server, f"A batch of 4 MiB, {size}", _request(server, "POST", "/v1/events", body)
            )
            await _longest_wait(server, f"Every team's view, {size}", _request(server, "GET", "/v1/teams"))
            await _longest_wait(server, f"A checkpoint, {size}", _checkpoint(server))
    with daemon() as server:
        await flood(server, [bodies((task(str(number), "completed") for number in range(199_000)), 1000)])
        await _longest_wait(
            server, "A view of 199,000 finished tasks", _request(server, "GET", "/v1/teams/t")
        )
        await _longest_wait(server, "A checkpoint of them", _checkpoint(server))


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
