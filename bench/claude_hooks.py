"""What Claude Code's hooks and task files cost the daemon: python -m bench.claude_hooks"""

import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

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


def context_switches(pid):
    """By thread, since idle worker threads end."""
    return {
        file: sum(int(line.split()[1]) for line in file.read_text().splitlines() if "ctxt_switches" in line)
        for file in Path(f"/proc/{pid}/task").glob("*/status")
    }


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
        before = context_switches(daemon.process.pid)
        time.sleep(5)
        after = context_switches(daemon.process.pid)
        woken, threads = sum(count - before.get(thread, 0) for thread, count in after.items()), len(after)
        print(
            f"{sessions} sessions, {tasks} tasks: tool hook {tool:.1f} ms, stop hook {stop:.1f} ms,"
            f" {woken} wake-ups in 5 s at rest, {threads} threads"
        )


if __name__ == "__main__":
    measure(1, 10)
    measure(50, 1000)
