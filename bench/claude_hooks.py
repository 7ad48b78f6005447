"""What Claude Code's hooks and task files cost the daemon: python -m bench.claude_hooks"""

import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from tests.claude.stand_in import StandIn, write_json
from tests.support.daemon import DaemonProcess

ROUNDS = 100


def median_ms(action):
    times = []
    for number in range(ROUNDS):
        started = time.perf_counter()
        action(number)
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def wake_ups(pid):
    statuses = (file.read_text().splitlines() for file in Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(int(line.split()[1]) for lines in statuses for line in lines if "ctxt_switches" in line)


def measure(sessions, tasks):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, ExitStack() as stack:
        root, daemon = Path(folder, "claude"), DaemonProcess(Path(folder, "daemon"))
        write_json(daemon.state_dir / "connected/claude.json", {"config_dir": str(root)})
        daemon.start()
        stack.callback(daemon.kill)
        for _ in range(sessions):
            claude = stack.enter_context(closing(StandIn(daemon, root)))
            claude.write_task()
            claude.prompt()
        claude.lead("alice")
        for number in range(tasks):
            claude.write_task(str(number), owner="alice")
        claude.hook("Stop")
        time.sleep(3)
        tool = median_ms(lambda n: claude.hook("PostToolUse", tool_use_id=str(n), tool_response=f"{n}" * 500))
        stop = median_ms(lambda _: claude.hook("Stop"))
        time.sleep(5)
        before = wake_ups(daemon.process.pid)
        time.sleep(5)
        woken, threads = (
            wake_ups(daemon.process.pid) - before,
            psutil.Process(daemon.process.pid).num_threads(),
        )
        print(
            f"{sessions} sessions, {tasks} tasks: tool hook {tool:.1f} ms, stop hook {stop:.1f} ms,"
            f" {woken} wake-ups in 5 s at rest, {threads} threads"
        )


if __name__ == "__main__":
    measure(1, 10)
    measure(50, 1000)
