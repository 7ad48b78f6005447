"""Throughput, beside the floor's."""

from statistics import median

from bench.processes import cpu_seconds, daemon, floor, populate
from bench.wire import flood
from bench.workload import Fleet, bodies

ROUNDS = 3


def _shares(fleet, connections, size, total):
    return [list(bodies(each, size, total // size // connections)) for each in fleet.streams(connections)]


async def _against_floor(name, fleet, connections, size, total):
    shares, rates = _shares(fleet, connections, size, total), {daemon: [], floor: []}
    for start in [daemon, floor] * ROUNDS:
        with start() as server:
            await populate(server, fleet)
            rates[start].append(size * sum(map(len, shares)) / await flood(server, shares))
    ours, least = median(rates[daemon]), median(rates[floor])
    print(f"{name}: {ours:,.0f} events/s; floor {least:,.0f}; ratio {ours / least:.2f}")


async def batches():
    await _against_floor("Batches of 100", Fleet(), 8, 100, 200_000)
    await _against_floor("Batches of 100, each event with a random id", Fleet(with_ids=True), 8, 100, 100_000)


async def singles():
    await _against_floor("Single events over 64 connections", Fleet(), 64, 1, 40_000)


async def scale():
    async def cost(fleet):
        shares, costs = _shares(fleet, 8, 100, 200_000), []
        for _ in range(ROUNDS):
            with daemon() as server:
                await populate(server, fleet)
                before = cpu_seconds(server.process.pid)
                await flood(server, shares)
                costs.append((cpu_seconds(server.process.pid) - before) / 200_000 * 1e6)
        return median(costs)

    small = await cost(Fleet(1, 100, 100))
    print(f"CPU per event, one team of 100 members and 100 tasks: {small:.1f} µs")
    for name, fleet in (("10,000 tasks", Fleet(1, 100, 10_000)), ("10,000 members", Fleet(100, 100, 100))):
        large = await cost(fleet)
        print(f"CPU per event, {name}: {large:.1f} µs; {large / small:.2f} times that")
