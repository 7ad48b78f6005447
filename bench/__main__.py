import sys

import uvloop

from bench import footprint, ingest, latency

BENCHMARKS = {
    each.__name__: each
    for each in (
        *(ingest.batches, ingest.singles, ingest.scale),
        *(latency.hooks, latency.nudges, latency.burst),
        *(footprint.rest, footprint.restart, footprint.replay),
    )
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
sys.stdout.reconfigure(line_buffering=True)
for name in sys.argv[1:] or BENCHMARKS:
    uvloop.run(BENCHMARKS[name]())
