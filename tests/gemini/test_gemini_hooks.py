import json
import os
import pty
import subprocess
import time
from contextlib import contextmanager

import pytest

from agentwatchd.sessions.bare_hooks import FIRST_LOOK
from agentwatchd.sessions.held_stops import TICKET
from tests.conformance.drivers.base import HALFWAY
from tests.run.hooks import Hooks
from tests.support.daemon import QUICK

pytestmark = pytest.mark.system


@pytest.fixture
def fire(start_daemon):
    return Hooks(start_daemon(alerts={"desktop": False}, hosts={"gemini": {"nudge_at_stop": True}}), "gemini")


def todos(*statuses):
    items = [{"description": f"Item {n}", "status": status} for n, status in enumerate(statuses)]
    return {"tool_name": "write_todos", "tool_response": {"returnDisplay": {"todos": items}}}


def test_a_backlog_keeps_its_pace_and_its_stop_spends_no_nudge(fire):
    start = time.time() - 300
    fire("AfterTool", start, **todos("pending"))
    assert all(fire("BeforeModel", start + 2 * n) == {} for n in range(60))
    assert fire("AfterAgent", start + 200, prompt_response=HALFWAY) == {}
    assert not fire.daemon.records("nudge")


def test_a_storm_refuses_the_next_prompt_and_names_the_way_out(fire):
    now = time.time()
    replies = [fire("BeforeModel", now + n / 100) for n in range(31)]
    assert replies[:30] == [{}] * 30
    assert replies[30]["continue"] is False
    assert "agentwatchd reset shop-" in fire("BeforeAgent")["stopReason"]


def test_a_call_that_is_refused_again_and_again_is_a_loop(fire):
    start = time.time() - 100
    for n in range(14):
        reply = fire("BeforeModel", start + n)
        fire("BeforeTool", start + n, tool_name="run_shell_command", tool_input={"command": "rm x"})
    assert "repetition" in reply["stopReason"]


def test_a_slow_model_does_not_make_a_loop_of_reads_a_wait(fire):
    start = time.time() - 500
    for n in range(13):
        fire("BeforeModel", start + 30 * n)
        reply = fire("AfterTool", start + 30 * n + 25, tool_name="read_file", tool_input={"file_path": "a"})
    assert "repetition" in reply["stopReason"]


def test_the_agenda_has_open_and_blocked_items_but_not_a_subagents(fire):
    fire("AfterTool", **todos("completed", "cancelled", "blocked", "in_progress"))
    fire("BeforeTool", tool_name="invoke_agent")
    fire("AfterTool", **todos())
    assert [item["subject"] for item in fire.member()["agenda"]] == ["Item 2", "Item 3"]


def test_a_headless_session_is_nudged_only_once_it_is_resumed_under_run(fire):
    assert fire("AfterTool", run="", **todos("pending")) == {}
    assert not fire.daemon.members(), "nothing is watched until the host is connected"
    assert fire.daemon.cli("connect", "gemini", "--yes").returncode == 0
    fire("AfterTool", run="", **todos("pending"))
    assert fire("AfterAgent", run="", prompt_response=HALFWAY) == {}
    fire("SessionEnd", run="")
    fire("SessionStart", source="resume")
    fire("BeforeAgent")
    assert fire("AfterAgent", prompt_response=HALFWAY)["decision"] == "block"
    assert fire.member()["sessions"][0]["run"] == "run-1"


@pytest.mark.parametrize(("status", "outcome"), [(429, "rate_limited"), (401, "fatal"), (500, "failed")])
def test_a_turn_that_ends_on_a_providers_error_is_not_continued(fire, tmp_path, status, outcome):
    fire("BeforeAgent")
    fire("AfterTool", **todos("pending"))
    error = fire.payload("", type="error", content=f"[API Error: No (Status: {status})]")
    (transcript := tmp_path / "chat.jsonl").write_text(json.dumps(error) + "\n")
    assert fire("AfterAgent", transcript_path=str(transcript)) == {}
    assert fire.daemon.records("turn_settled", outcome=outcome)
    fire("BeforeAgent", time.time() + 1)
    assert fire("AfterAgent", transcript_path=str(transcript), prompt_response=HALFWAY)["decision"] == "block"


@contextmanager
def at_a_terminal(daemon, script="read -r line", **streams):
    """Yields hooks that come from a process which passes for Gemini CLI, and that terminal's keyboard."""
    daemon.cli("connect", "gemini", "--yes")
    keyboard, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal} | streams
    with subprocess.Popen(["gemini", "-c", script], executable="sh", **streams) as host:
        try:
            daemon.http.headers["X-Agentwatchd-Pid"] = str(host.pid)
            yield Hooks(daemon, "gemini"), keyboard
        finally:
            host.kill()
            os.close(keyboard)
            os.close(terminal)


def test_a_session_at_a_terminal_is_escalated_unless_nudges_are_opted_in(start_daemon):
    daemon = start_daemon(policy=QUICK, alerts={"desktop": False})
    with at_a_terminal(daemon) as (fire, _):
        fire("BeforeAgent", run="")
        fire("AfterTool", run="", **todos("pending"))
        assert fire("AfterAgent", run="", prompt_response=HALFWAY) == {}
        daemon.wait_for_record("escalate", reason="undeliverable")
        fire("BeforeAgent", run="")
    daemon.wait_for_record("session_ended", outcome="lost")


def test_a_session_whose_output_is_redirected_is_headless(fire):
    with at_a_terminal(fire.daemon, stdout=subprocess.DEVNULL):
        fire("AfterTool", run="", **todos("pending"))
        assert fire("AfterAgent", run="") == {}
        assert fire.member()["hold"] == "headless"


def test_a_command_that_starts_after_a_dialog_shows_that_it_was_approved(fire):
    # A command from before, then a hook of the user's, then the approved command. All end with the host.
    script = "setsid tail -f --pid=$$ /dev/null & echo; read _; tail -f --pid=$$ /dev/null &"
    script += " read _; setsid tail -f --pid=$$ /dev/null & read _"
    with at_a_terminal(fire.daemon, script) as (_, keyboard):
        os.read(keyboard, 1)
        fire("BeforeAgent", run="")
        fire("Notification", run="", notification_type="ToolPermission")
        os.write(keyboard, b"\n")
        time.sleep(2 * FIRST_LOOK)
        assert fire.member()["hold"] == "waiting_on_human"
        os.write(keyboard, b"\n")
        fire.daemon.wait_for_record("input_resolved", timeout=60)
        assert fire.member()["hold"] == "busy"


def test_plan_mode_is_read_from_the_settings_and_from_the_tools(fire, tmp_path):
    (settings := tmp_path / ".gemini" / "settings.json").parent.mkdir(exist_ok=True)
    with at_a_terminal(fire.daemon):
        settings.write_text('{"general": {"defaultApprovalMode": "plan"}}')
        fire("SessionStart", run="", cwd=str(tmp_path))
        for tool, said in [
            ("exit_plan_mode", "Plan rejected. User feedback: shorter"),
            ("exit_plan_mode", "Plan approved. Switching to Default mode."),
            ("write_file", "Successfully created and wrote to new file: /me/.gemini/tmp/shop/s1/plans/a.md."),
            ("run_shell_command", "Output: ok"),
        ]:
            fire("AfterTool", run="", tool_name=tool, tool_response={"llmContent": said})
    assert [each["planning"] for each in fire.daemon.records("mode_changed")] == [True, False, True, False]


def test_a_stop_hook_waits_for_the_check_and_is_let_go_when_it_passes(start_daemon, tmp_path):
    def stop():
        reply = fire("AfterAgent", run="", prompt_response="All tests pass now.")
        assert TICKET in reply
        return fire.post(reply, run="").json()

    daemon = start_daemon(policy=QUICK, alerts={"desktop": False})
    with at_a_terminal(daemon) as (fire, _):
        fire("BeforeAgent", run="", cwd=str(tmp_path))
        assert fire("AfterAgent", run="", prompt_response="All tests pass now.") == {}
        daemon.http.post("/v1/keep-going", json={"cwd": str(tmp_path), "check": "ls made"})
        fire("BeforeAgent", run="")
        nudge = stop()["reason"]
        assert "No such file" in nudge and not daemon.records("delivery", outcome="delivered")
        fire("BeforeAgent", run="", prompt=nudge)
        daemon.wait_for_record("delivery", outcome="delivered")
        (tmp_path / "made").touch()
        assert stop() == {}
        daemon.wait_for_record("news", reason="job_done")


def test_unknown_events_are_counted_and_odd_values_are_no_server_error(fire):
    assert fire("AfterLunch") == {}
    assert fire.daemon.get("/v1/hosts")["hosts"]["gemini"]["skipped"] == 1
    assert fire.statuses_for_odd_values("AfterTool", tool_input={}, **todos("pending")) == {200, 422}
    assert fire.statuses_for_odd_values("AfterAgent", prompt_response="") == {200, 422}


def test_connect_keeps_comments_and_choices_and_doctor_names_what_is_off(fire):
    daemon = fire.daemon
    file = daemon.folder / ".gemini" / "settings.json"
    file.parent.mkdir()
    mine = '{\r\n // mine\r\n "hooksConfig": {"enabled": false}, "experimental": {"taskTracker": false}\r\n}'
    file.write_bytes(mine.encode())
    daemon.cli("connect", "gemini", "--yes")
    assert "// mine" in file.read_text()
    checks = json.loads(daemon.cli("doctor", "--json").stdout)["checks"]
    found = {check["name"]: check["status"] for check in checks if check["host"]}
    assert (found["settings"], found["hooks"], found["agenda"]) == ("ok", "fail", "warn")
    daemon.cli("disconnect", "gemini", "--yes")
    assert file.read_bytes() == mine.encode()
