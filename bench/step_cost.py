"""What supervision adds to each step of a real host: python -m bench.step_cost [HOST...] [--step shell]

A step is the gap between two requests to a model that answers at once. Each figure is the median over the
steps of several runs, which take turns with and without a connection.
"""

import argparse
import signal
import statistics
from contextlib import redirect_stdout
from io import StringIO
from itertools import pairwise

from tests.hosts.harness.claude import Claude
from tests.hosts.harness.codex import Codex
from tests.hosts.harness.copilot import Copilot
from tests.hosts.harness.gemini import Gemini
from tests.hosts.harness.isolation import adopt_orphans, enter_loopback_namespace
from tests.hosts.harness.model import Model
from tests.hosts.harness.opencode import OpenCode
from tests.hosts.harness.qwen import Qwen
from tests.hosts.harness.sandbox import Sandbox
from tests.hosts.harness.script import Read, Shell, steps
from tests.support.commands import fork_server
from tests.support.daemon import DaemonProcess

DRIVERS = {each.__name__.lower(): each for each in (Claude, Codex, OpenCode, Gemini, Copilot, Qwen)}
STEPS = {"read": Read, "shell": lambda file: Shell(f"cat {file}")}
COUNT = 60


def gaps(name, step, connected):
    """In milliseconds."""
    config = {"policy": {"storm_steps": 10 * COUNT}}
    with Model() as model, Sandbox() as sandbox:
        host = DRIVERS[name](sandbox, model)
        if name == "gemini":  # From the 30th step on, it would ask the model whether it is in a loop.
            host.configure(model={"disableLoopDetection": True})
        files = [sandbox.write(sandbox.project / f"{number}.txt", f"{number}\n") for number in range(COUNT)]
        model.script = steps(*map(STEPS[step], files), "All done.")
        with (
            redirect_stdout(StringIO()),
            DaemonProcess(sandbox.root / "daemon", config, sandbox.env) as daemon,
        ):
            if connected:
                sandbox.run("agentwatchd", "connect", name, "--yes")
                if name == "codex":
                    host.trust_hooks()
            sandbox.run(*host.headless("Read them all"), timeout=600)
            heard = len(daemon.records("tool_finished"))
        assert len(model.requests) == COUNT + 1, f"{name} made {len(model.requests)} requests"
        assert heard == COUNT * connected, f"the daemon heard of {heard} calls"
        return [(later.time - earlier.time) * 1000 for earlier, later in pairwise(model.requests)]


def measure(name, step, runs):
    alone, connected = [], []
    for _ in range(runs):
        alone += gaps(name, step, connected=False)
        connected += gaps(name, step, connected=True)
    before, after = statistics.median(alone), statistics.median(connected)
    print(f"{name:9} {step:5} {before:6.1f} ms alone, {after:6.1f} connected: {after - before:+.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", nargs="*", default=list(DRIVERS), help=", ".join(DRIVERS))
    parser.add_argument("--step", choices=STEPS, default="read")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.hosts) - DRIVERS.keys():
        parser.error(f"no host {', '.join(unknown)}")
    enter_loopback_namespace()
    adopt_orphans()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the sandbox ends its processes.
    fork_server()
    for name in options.hosts:
        measure(name, options.step, options.runs)
