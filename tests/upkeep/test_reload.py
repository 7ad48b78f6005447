import json
import os
import signal
import subprocess
import time

import pytest

from tests.support.daemon import COMMAND, QUICK, DaemonProcess, free_port
from tests.support.events import event, stalled, storm
from tests.support.waiting import wait_for


def logged(daemon, *events):
    lines = daemon.log().split("\n")[:-1]
    return [entry for entry in map(json.loads, lines) if entry["event"] in events]


def hang_up(daemon):
    """The log entry with the outcome."""
    count = len(logged(daemon, "reloaded", "reload_failed"))
    daemon.process.send_signal(signal.SIGHUP)
    return wait_for(lambda: logged(daemon, "reloaded", "reload_failed")[count:])[0]


def test_policy_teams_delivery_alerts_and_log_level_apply_at_once(start_daemon, receiver):
    daemon = start_daemon()
    daemon.post(*stalled(), *stalled(team="quiet"))
    alerts = {"urls": [f"json://127.0.0.1:{receiver.port}/"], "group_window": "0s"}
    changes = {"log_level": "debug", "policy": QUICK, "delivery": {"webhook": receiver.url}, "alerts": alerts}
    daemon.configure(changes | {"teams": {"quiet": {"mode": "shadow"}}})
    assert hang_up(daemon)["changed"] == [*changes, "teams"]
    receiver.wait_for(team="t", member="ana")
    assert daemon.wait_for_record("nudge", team="quiet")["shadow"]
    daemon.post(*storm(time.time(), "bo"), *stalled("cy"))
    assert "t/bo" in receiver.wait_for(type="warning")[0].body["message"]
    assert [entry["member"] for entry in logged(daemon, "stall")] == ["cy"]


def test_a_host_and_retention_apply_at_once(start_daemon, receiver):
    daemon = start_daemon()
    daemon.post(event("step"))
    daemon.configure({"hosts": {"opencode": {"url": receiver.url}}, "journal": {"retention": "1s"}})
    assert hang_up(daemon)["event"] == "reloaded"
    assert daemon.get("/v1/hosts")["hosts"]["opencode"]["connected"]
    wait_for(lambda: not daemon.records("step"))


def test_settings_that_need_a_restart_are_named_and_the_rest_apply(start_daemon, tmp_path):
    daemon = start_daemon()
    moved = {"listen": f"127.0.0.1:{free_port()}", "state_dir": str(tmp_path / "elsewhere")}
    daemon.configure(moved | {"delivery": {"workers": 2}, "policy": {"storm_steps": 3}})
    assert hang_up(daemon)["changed"] == ["policy"]
    (warning,) = wait_for(lambda: logged(daemon, "restart_needed"))
    assert warning["settings"] == ["listen", "state_dir", "delivery.workers"]
    assert daemon.post(*storm(time.time())[:5])["halt"]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("[alerts", "line 6"),
        ("[alerts]\ndesktpo = true", "did you mean desktop"),
        ('[alerts]\nurls = ["nonsense://SECRET"]', "alerts.urls[0]"),
        ('[hosts.opencode]\npassword_file = "missing"', "cannot read"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_changes_nothing(start_daemon, mistake, cause):
    daemon = start_daemon(policy={"storm_steps": 10})
    daemon.configure({"policy": {"storm_steps": 3}})
    if mistake:
        daemon.config_file.write_text(f"{daemon.config_file.read_text()}{mistake}\n")
    else:
        daemon.config_file.unlink()
    assert cause in hang_up(daemon)["cause"]
    assert "SECRET" not in daemon.log()
    steps = storm(time.time())
    assert not daemon.post(*steps[:10])["halt"]
    assert daemon.post(steps[10])["halt"]


def test_the_file_named_on_the_command_line_is_the_one_read_again(tmp_path):
    daemon = DaemonProcess(tmp_path)
    del daemon.env["AGENTWATCHD_CONFIG"]
    try:
        daemon.start([COMMAND, "serve", "--config", daemon.config_file.name])
        daemon.configure({"mode": "shadow"})
        daemon.config_file.write_text(daemon.config_file.read_text(), encoding="utf-8-sig", newline="\r\n")
        assert hang_up(daemon)["changed"] == ["mode"]
    finally:
        daemon.kill()


def test_a_closed_terminal_stops_the_daemon(tmp_path):
    daemon = DaemonProcess(tmp_path)
    terminal, line = os.openpty()
    command = ["setsid", "--ctty", COMMAND, "serve"]
    daemon.process = subprocess.Popen(command, env=daemon.env, stdin=line, stdout=line, stderr=line)
    os.close(line)
    try:
        with os.fdopen(terminal, "rb") as screen:
            assert any(b'"ready"' in shown for shown in screen)
        assert daemon.process.wait(30) == 0
    finally:
        daemon.kill()
