"""What each part of a turn costs at the daemon, on every host: python -m bench.turns

Stand-ins for the hosts send real payloads and write real transcripts. Their own time is included.
"""

import json
import subprocess
import time
from contextlib import redirect_stdout
from io import StringIO
from statistics import median

from bench.processes import scratch
from tests.conformance.drivers import DRIVERS
from tests.conformance.drivers.base import HookedDriver
from tests.support.daemon import COMMAND, DaemonProcess

TURNS, LONG_TRANSCRIPT = 20, 100_000_000
CONFIG = {"alerts": {"desktop": False}, "policy": {"storm_steps": 10_000}}
WORDS = "The parser now handles nested quotes, see `parse.py:120`. Was the old one used elsewhere?\n"
SIZES = {"small": (2, 20), "large": (1000, 10_000)}  # Lines in a message, and in a tool's output.


def seconds(action, *arguments, **options):
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def one_turn(session, number, message_lines, output_lines):
    output = "".join(
        f"12:00:{line % 60:02} turn {number} test_{line} ok in 3ms\n" for line in range(output_lines)
    )
    time.sleep(0.3 * (session.host == "opencode"))  # Its stand-in would wait that long in the prompt.
    prompt = seconds(session.prompt, WORDS * message_lines)
    session.spend(1000)
    step = seconds(session.tool, f"make test-{number}", output=output)
    return prompt, step, seconds(session.stop, WORDS * message_lines)


def replay_rate(daemon, session):
    lines = "\n".join(map(json.dumps, session.sent))
    command = [COMMAND, "replay", "-", "--host", session.host]
    options = {"env": daemon.env, "text": True, "capture_output": True, "check": True}
    took = seconds(subprocess.run, command, input=lines, **options)
    return f"; replay of its {len(lines) / 1e6:.1f} MB {took:.2f} s"


def reopening(daemon, session):
    """Up to the first step of a session whose transcript has grown long."""
    result = json.dumps({"type": "tool_result", "content": WORDS * 100}).encode()
    rows = b"".join(b"%s\n%s\n" % (row, result) for row in session.transcript.read_bytes().splitlines())
    session.exit()
    time.sleep(2)  # Until the daemon has had its last look, and those rows are older than the next process.
    session.transcript.write_bytes(rows * (LONG_TRANSCRIPT // len(rows)))
    again = type(session)(daemon, session=session.id)
    try:
        took = seconds(lambda: (again.start(resumed=True), again.prompt(), again.tool()))
        return f"; reopened with {LONG_TRANSCRIPT / 1e6:.0f} MB {took:.2f} s"
    finally:
        again.kill()


def measure(daemon, driver, size):
    session = driver(daemon)
    try:
        session.start()
        turns = [one_turn(session, number, *SIZES[size]) for number in range(TURNS)]
        assert len(session.records("tool_finished")) >= TURNS and not session.records("trip")
        prompt, step, stop = (median(each) * 1000 for each in zip(*turns, strict=True))
        line = f"{driver.host:9} {size}: prompt {prompt:.1f} ms, step {step:.1f} ms, stop {stop:.1f} ms"
        if isinstance(session, HookedDriver) and size == "large":
            line += replay_rate(daemon, session) + reopening(daemon, session)
        return line
    finally:
        session.kill()


if __name__ == "__main__":
    with scratch() as folder:
        daemon = DaemonProcess(folder, CONFIG)
        (connected := daemon.state_dir / "connected").mkdir(parents=True)
        for each in DRIVERS:
            (connected / f"{each.host}.json").write_text(
                json.dumps(each.connection(folder / f".{each.host}"))
            )
        with redirect_stdout(StringIO()), daemon:
            lines = [measure(daemon, driver, size) for driver in DRIVERS for size in SIZES]
    print("\n".join(lines))
