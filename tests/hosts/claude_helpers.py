"""What the tests of the real Claude Code share."""

import time

from tests.hosts.harness.claude import create_task, update_task
from tests.hosts.harness.script import Call, steps
from tests.hosts.harness.waiting import wait_for
from tests.support.daemon import QUICK, DaemonProcess

NUDGE = "Automatic message from the supervisor"
QUIET = 2.5  # Seconds in which a wrong nudge would have come several times over.
PATIENT = {"attended": "1h", "idle_grace": "1h"}
STALLED = "Step one is done. Now I will do step two."


def still_working(request):
    status = request.result_json()
    return Call(
        "sync_report",
        {key: status[key] for key in ("agendaFingerprint", "reportToken")},
        state="still_working",
    )


REPORTING = steps(Call("sync_status"), still_working, "Reported.")
STALLING = steps(create_task("Write the parser"), update_task(1, status="in_progress"), STALLED)


def starter(sandbox, claude):
    """The fixture `start`: it starts a daemon with these policies, and connects Claude Code."""
    daemon = DaemonProcess(sandbox.root / "daemon", env=sandbox.env)

    def start(*connect_options, connect=True, **policy):
        daemon.configure({"policy": QUICK | policy})
        daemon.start()
        if connect:
            sandbox.run("agentwatchd", "connect", "claude", "--yes", *connect_options)
        return daemon

    yield start
    if daemon.process and daemon.process.poll() is None:
        for each in daemon.records()[-70:]:  # pytest shows them when the test fails.
            print(*(value for key, value in each.items() if key not in ("team", "session", "text")))
    daemon.__exit__()
    assert "Traceback" not in daemon.log()


def nudges(model):
    return [request for request in model.requests if NUDGE in request.prompt and request.step == 0]


def wait_for_hold(daemon, hold, name=None):
    def held():
        return [each for each in daemon.members() if each["hold"] == hold and name in (None, each["member"])]

    return wait_for(held, f"the hold {hold}")[0]


def record(daemon, kind, **fields):
    return daemon.wait_for_record(kind, 90, **fields)


def approve(terminal):
    """A dialog ignores the keys that come just after it opens."""
    terminal.wait_for("Do you want to proceed")

    def answered():
        terminal.press("Enter")
        time.sleep(0.5)
        return "Do you want to proceed" not in terminal.screen

    wait_for(answered, "the dialog to close")


def origins(daemon, **fields):
    return [each.get("origin") for each in daemon.records("turn_started", **fields)]


def delegate(prompt, **options):
    return Call("Agent", options, description="Help", prompt=prompt, subagent_type="general-purpose")


def take_turn(daemon, terminal, prompt):
    """Types a prompt, and gives the record of the first turn to end after it."""
    before = len(daemon.records("turn_settled"))
    terminal.submit(prompt)
    return wait_for(lambda: daemon.records("turn_settled")[before:], f"the end of {prompt!r}")[0]
