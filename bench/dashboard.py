"""What an open dashboard costs the daemon and the browser: `python -m bench.dashboard [SCALE]`.

Scale 1 is 100 teams, 1,000 members and a 5,000-task board. Under load, each second brings 1,000 events:
950 steps and tool calls, 20 turns that end and start again, and 10 changes to the board.
"""

import itertools
import sys
import time
from urllib.parse import urlencode

from bench import processes
from bench.processes import cpu_seconds
from tests.dashboard.browsing import chromium, sign_in_url
from tests.dashboard.scenes import crowd
from tests.support.daemon import DaemonProcess
from tests.support.events import event, task

SECONDS, BATCHES = 8, 10
PAGES = {
    "overview": ({}, "tbody tr"),
    "team": ({"team": "team-0"}, ".card"),
    "member": ({"team": "team-0", "member": "member-1"}, ".chart"),
}
CALM = {"idle_grace": "1h", "stale_after": "1h", "board_stuck_after": "1h", "turn_hung_after": "1h"}


def traffic(members: list[tuple[str, str]], tasks: int):
    names, numbers = itertools.cycle(members), itertools.count()
    while True:
        batch = [event("tool_finished", "member-1", "team-0")]
        for kind in ("step", "tool_started", "tool_finished") * 31 + ("runtime_activity",):
            batch.append(event(kind, *next(names)))
        for name in itertools.islice(names, 2):
            batch += [event("turn_settled", *name), event("turn_started", *name)]
        yield [*batch, task(str(next(numbers) * 4 % tasks), "completed", "member-2", "team-0")]


def cpu_under_load(daemon: DaemonProcess, batches) -> float:
    """Percent of a core, for each second's worth of events."""
    before, started = cpu_seconds(daemon.process.pid), time.monotonic()
    for number in range(SECONDS * BATCHES):
        daemon.post(*next(batches))
        time.sleep(max(started + (number + 1) / BATCHES - time.monotonic(), 0))
    return 100 * (cpu_seconds(daemon.process.pid) - before) / SECONDS


def main(scale: int) -> None:
    settings = {"policy": CALM, "log_level": "error", "journal": {"checkpoint_every": 10**9}}
    with processes.daemon(**settings) as daemon, chromium() as browser:
        batches = traffic(crowd(daemon, 100 * scale, 1000 * scale, 5000 * scale), 5000 * scale)
        calls = ("tool_started", "tool_finished") * 1000
        daemon.post(*(event(kind, "member-1", "team-0") for kind in calls))
        print(f"no page: daemon {cpu_under_load(daemon, batches):.1f}% under load")

        page = browser.new_page(viewport={"width": 1360, "height": 860})
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def browser_cpu() -> float:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        page.goto(sign_in_url(daemon, team="none"))
        for name, (query, drawn) in PAGES.items():
            page.evaluate("location.hash = 'team=none'")
            page.get_by_text("Not found").wait_for()
            before = time.monotonic(), cpu_seconds(daemon.process.pid), browser_cpu()
            page.evaluate("address => location.hash = address", urlencode(query))
            page.locator(drawn).first.wait_for()
            after = time.monotonic(), cpu_seconds(daemon.process.pid), browser_cpu()
            wall, served, drew = (1000 * (end - start) for start, end in zip(before, after, strict=True))
            loaded = cpu_under_load(daemon, batches)
            drawing = 100 * (browser_cpu() - after[2]) / (time.monotonic() - after[0])
            print(
                f"{name}: opens in {wall:.0f} ms (CPU: daemon {served:.0f} ms, browser {drew:.0f} ms); "
                f"under load daemon {loaded:.1f}%, browser {drawing:.1f}%"
            )

        page.evaluate("location.hash = ''")
        time.sleep(35)  # Until every open turn has gone quiet, which redraws its line once.
        before_rest = cpu_seconds(daemon.process.pid)
        time.sleep(SECONDS)
        resting = 1000 * (cpu_seconds(daemon.process.pid) - before_rest)
        print(f"at rest with the overview open: daemon {resting:.2f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
