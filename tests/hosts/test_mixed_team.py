"""Claude Code, Codex and OpenCode on one board, with nothing but nudges to wake them."""

import json
import re

from tests.hosts.harness.script import Call, by_prompt, steps
from tests.hosts.harness.waiting import wait_for
from tests.support.daemon import QUICK, DaemonProcess

MEMBERS = {"ana": "claude", "bo": "codex", "cy": "opencode"}


def do_as_nudged(request):
    """One script for all three. It never says who it is: each host must tell the daemon."""
    task, owed = re.search(r'- task "(\d)" ".*?": (.*)', request.prompt).groups()
    if "your review" in owed:
        actions = [{"action": "start_review"}, {"action": "approve"}]
    else:
        actions = [{"action": "start"}, {"action": "complete"} | ({"reviewer": "ana"} if task == "2" else {})]
    return steps(Call("task_list"), *(Call("task_update", each, taskId=task) for each in actions), "Done.")


def test_three_hosts_finish_a_chain_of_tasks_and_a_review(sandbox, model, claude, codex, opencode):
    model.script = by_prompt({"[agentwatchd ": do_as_nudged}, default="Standing by.")
    seats = {name: {"cwd": str(sandbox.project), "host": host} for name, host in MEMBERS.items()}
    config = {"policy": QUICK | {"stale_after": "1s"}, "teams": {"mixed": {"members": seats}}}
    with DaemonProcess(sandbox.root / "daemon", config, sandbox.env) as daemon:
        for host in MEMBERS.values():
            sandbox.run("agentwatchd", "connect", host, "--yes")
        codex.trust_hooks()
        for host in (claude, codex, opencode):
            terminal = host.terminal()
            terminal.submit("Wait for work")
            terminal.wait_for("Standing by.")
        for number, owner in enumerate(MEMBERS, 1):
            waits = ["--blocked-by", str(number - 1)] if number > 1 else []
            sandbox.run("agentwatchd", "task", "add", "mixed", f"Part {number}", "--owner", owner, *waits)

        def board():
            return json.loads(daemon.cli("task", "list", "mixed", "--all", "--json").stdout)

        wait_for(lambda: all(task["finished"] for task in board()), "the board to be finished", 120)
        assert board()[1]["review"] == {"id": "1", "reviewer": "ana", "state": "approved"}
        assert [(each["member"], each["agenda"][0]["task"]) for each in daemon.records("nudge")] == [
            ("ana", "1"),
            ("bo", "2"),
            ("ana", "2"),
            ("cy", "3"),
        ]
        assert daemon.records("escalate") == daemon.records("trip") == []
