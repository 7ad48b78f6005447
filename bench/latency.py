"""How long a verdict or a nudge takes while the daemon is busy with other things."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

from bench.processes import daemon, percentile, populate
from bench.wire import connection, flood, webhook
from bench.workload import Fleet, bodies
from tests.support.events import event, stalled

LOAD, LOAD_CONNECTIONS = 1000, 16


@asynccontextmanager
async def steady_load(server):
    """1,000 single events a second, evenly spaced."""
    fleet = Fleet()
    await populate(server, fleet)
    started = time.perf_counter()

    async def send(first, stream):
        async with connection(server) as post:
            for number, body in enumerate(bodies(stream, 1)):
                await asyncio.sleep(
                    started + (number * LOAD_CONNECTIONS + first) / LOAD - time.perf_counter()
                )
                await post(body)

    senders = [asyncio.create_task(send(*each)) for each in enumerate(fleet.streams(LOAD_CONNECTIONS))]
    await asyncio.sleep(1)
    yield
    assert not any(sender.done() for sender in senders)
    for sender in senders:
        sender.cancel()


def _spread(seconds):
    return f"p50 {percentile(seconds, 0.5) * 1e3:.1f} ms, p99 {percentile(seconds, 0.99) * 1e3:.1f} ms"


def _step_hook(number):
    call = {
        "tool_name": "Read",
        "tool_input": {"file_path": f"/src/{number}"},
        "tool_use_id": f"toolu_{number}",
    }
    return {
        "session_id": f"00000000-0000-4000-8000-{number % 200:012}",
        "cwd": "/src",
        "hook_event_name": "PostToolBatch",
        "tool_calls": [call | {"tool_response": "x" * 4000}],
    }


async def hooks():
    with daemon() as server:
        async with steady_load(server), connection(server) as post:
            times = []
            for number in range(3200):
                body, started = json.dumps(_step_hook(number)).encode(), time.perf_counter()
                assert await post(body, b"/v1/hooks/claude") == b"{}"
                times.append(time.perf_counter() - started)
                await asyncio.sleep(0.005)
        assert server.get("/v1/hosts")["hosts"]["claude"]["last_event_at"]
    print(f"Hook verdict under 1,000 events/s: {_spread(times[200:])}")


def _lateness(server, arrivals):
    due = {record["id"]: record["at"] for record in server.records("nudge")}
    return [arrived - due[nudge["id"]] for arrived, nudge in arrivals]


async def _wait_for(arrivals, count):
    async with asyncio.timeout(60):
        while len(arrivals) < count:
            await asyncio.sleep(0.05)


async def nudges():
    async with webhook() as (url, arrivals):
        quick = {"webhook": url, "policy": {"settle": "100ms", "idle_grace": "500ms"}}
        with daemon(teams={f"stalls-{number}": quick for number in range(20)}) as server:
            async with steady_load(server), connection(server) as post:
                for number in range(500):
                    await post(json.dumps(stalled(f"m{number}", f"stalls-{number % 20}")).encode())
                    await asyncio.sleep(0.03)
                await _wait_for(arrivals, 500)
            print(f"From due to the webhook under 1,000 events/s: {_spread(_lateness(server, arrivals))}")


async def burst():
    async with webhook(hanging_team="team-0") as (url, arrivals):
        with daemon(delivery={"webhook": url}, policy={"settle": "0s", "idle_grace": "0s"}) as server:
            seats = Fleet().seats()
            until = time.time() + 3
            pauses = [event("paused", None, team, until=until) for team in dict(seats)]
            stalls = [each for team, number in seats for each in stalled(f"m{number}", team)]
            await flood(server, [bodies([*pauses, *stalls], 1000)])
            await _wait_for(arrivals, 990)
            took = max(_lateness(server, arrivals))
    print(f"1,000 nudges due at once, one team's receiver hanging: the other 990 arrive in {took:.2f} s")


async def flooded():
    async def flood_for(server, seconds):
        body, until, refusals = (
            json.dumps([event("runtime_activity", team="flood")] * 100).encode(),
            time.time() + seconds,
            0,
        )
        async with connection(server) as post:
            while time.time() < until:
                try:
                    await post(body)
                except AssertionError as refusal:
                    assert "429" in str(refusal)
                    refusals += 1
                    await asyncio.sleep(1)  # As Retry-After says.
        return refusals

    with daemon() as server:
        floods, times = asyncio.gather(*(flood_for(server, 8) for _ in range(64))), []
        async with connection(server) as post:
            while not floods.done():
                started = time.perf_counter()
                await post(json.dumps(event("runtime_activity")).encode())
                times.append(time.perf_counter() - started)
                await asyncio.sleep(0.005)
    print(f"Another team's event during a flood: {_spread(times)}; {sum(await floods)} requests got a 429")
