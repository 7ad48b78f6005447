"""A benchmark that needs the harness: `python -m bench halting`. Its name keeps it out of the test run."""

import time

import pytest

from tests.hosts.harness.script import Shell
from tests.hosts.harness.waiting import PATIENCE
from tests.support.daemon import DaemonProcess

UNASKED = {"gemini": ["--approval-mode=yolo"], "copilot": ["--allow-all-tools"], "qwen": ["--yolo"]}


@pytest.mark.parametrize("mode", ["terminal", "run"])
@pytest.mark.parametrize("name", ["claude", "codex", "opencode", "gemini", "copilot", "qwen"])
def test_model_calls_after_a_trip(request, sandbox, model, name, mode):
    host = request.getfixturevalue(name)
    model.script = lambda asked: Shell(f"echo {asked.step}")
    config = {"policy": {"storm_steps": 12, "storm_window": "5m"}}
    with DaemonProcess(sandbox.root / "daemon", config, sandbox.env) as daemon:
        if mode == "run":
            assert (
                sandbox.run("agentwatchd", "run", "--", *host.headless("spin"), check=False).returncode == 90
            )
        else:
            sandbox.run("agentwatchd", "connect", name, "--yes")
            if name == "codex":
                host.trust_hooks()
            host.terminal(*UNASKED.get(name, ())).submit("spin")
        tripped_at = daemon.wait_for_record("trip", PATIENCE)["at"] - (time.time() - time.monotonic())
        time.sleep(3)
        daemon.log_file.unlink()
    print(f"\n{name}, {mode}: {sum(each.time > tripped_at for each in model.requests)} model calls after it")
