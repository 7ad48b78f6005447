"""Throughput, beside the floor's."""

from contextlib import ExitStack
from dataclasses import dataclass

from bench.processes import cpu_seconds, daemon, floor, populate
from bench.wire import flood
from bench.workload import Fleet, bodies

TURNS = 25


@dataclass
class Cost:
    """Seconds for each event."""

    wall: float = 0
    cpu: float = 0


async def in_turns(contenders, connections, size, total):
    """The cost to each (start, fleet). They take short turns, so that a slow spell hits them alike."""
    requests = total // TURNS // size // connections
    events, costs = TURNS * requests * size * connections, [Cost() for _ in contenders]
    with ExitStack() as running:
        servers = [running.enter_context(start()) for start, _ in contenders]
        for server, (_, fleet) in zip(servers, contenders, strict=True):
            await populate(server, fleet)
        streams = [fleet.streams(connections) for _, fleet in contenders]
        for _ in range(TURNS):
            for server, own, cost in zip(servers, streams, costs, strict=True):
                shares = [list(bodies(each, size, requests)) for each in own]
                before = cpu_seconds(server.process.pid)
                cost.wall += await flood(server, shares) / events
                cost.cpu += (cpu_seconds(server.process.pid) - before) / events
    return costs


async def _against_floor(name, fleet, connections, size, total):
    ours, least = await in_turns([(daemon, fleet), (floor, fleet)], connections, size, total)
    ratio = least.wall / ours.wall
    print(f"{name}: {1 / ours.wall:,.0f} events/s; floor {1 / least.wall:,.0f}; ratio {ratio:.2f}")


async def batches():
    await _against_floor("Batches of 100", Fleet(), 8, 100, 500_000)
    await _against_floor("Batches of 100, each event with a random id", Fleet(with_ids=True), 8, 100, 200_000)


async def singles():
    await _against_floor("Single events over 64 connections", Fleet(), 64, 1, 120_000)


async def scale():
    fleets = Fleet(1, 100, 100), Fleet(1, 100, 10_000), Fleet(100, 100, 100)
    small, *others = await in_turns([(daemon, fleet) for fleet in fleets], 8, 100, 600_000)
    print(f"CPU per event, one team of 100 members and 100 tasks: {small.cpu * 1e6:.1f} µs")
    for name, large in zip(("10,000 tasks", "10,000 members"), others, strict=True):
        print(f"CPU per event, {name}: {large.cpu * 1e6:.1f} µs; {large.cpu / small.cpu:.2f} times that")
