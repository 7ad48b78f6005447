import subprocess
import sys

import uvloop

from bench import deltas, footprint, holdups, ingest, interfaces, latency

TARGETS = {
    each.__name__: each
    for each in (
        *(ingest.batches, ingest.singles, ingest.scale),
        *(latency.hooks, latency.nudges, latency.burst, latency.flooded, deltas.deltas),
        *(footprint.rest, footprint.restart, footprint.replay),
        *(holdups.holdups, holdups.departed),
        *(interfaces.interfaces, interfaces.team_files),
    )
}
PROGRAMS = {
    name: ["-m", f"bench.{name}"]
    for name in (
        "hook_forwarder",
        "claude_hooks",
        "turns",
        "step_cost",
        "run_overhead",
        "metrics",
        "upkeep",
        "dashboard",
    )
} | {"halting": ["-m", "pytest", "-qs", "--no-header", "tests/hosts/measure_halting.py"]}

if unknown := set(sys.argv[1:]) - {*TARGETS, *PROGRAMS}:
    sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join([*TARGETS, *PROGRAMS])}")
sys.stdout.reconfigure(line_buffering=True)
for name in sys.argv[1:] or [*TARGETS, *PROGRAMS]:
    print(f"== {name}")
    if name in TARGETS:
        uvloop.run(TARGETS[name]())
    else:
        subprocess.run([sys.executable, *PROGRAMS[name]], check=True)
