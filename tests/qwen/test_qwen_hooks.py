"""What is Qwen Code's own. The rules for every host are in tests/conformance."""

import json
import os
from contextlib import ExitStack

import pytest

from agentwatchd.connect.recipe import Site
from agentwatchd.errors import UserError
from agentwatchd.hosts.launcher import Job
from agentwatchd.hosts.qwen.channel import WAKE_UP
from agentwatchd.hosts.qwen.launch import launch
from agentwatchd.hosts.qwen.spec import EXIT_EVENT
from tests.conformance.drivers.base import HALFWAY, append, iso
from tests.conformance.drivers.qwen import Qwen
from tests.run.hooks import Hooks
from tests.support.daemon import QUICK, DaemonProcess
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    config = {"policy": QUICK, "delivery": {"attempts": 1}, "alerts": {"desktop": False}}
    daemon = DaemonProcess(tmp_path_factory.mktemp("daemon"), config)
    (connected := daemon.state_dir / "connected").mkdir(parents=True)
    (connected / "qwen.json").write_text("{}")
    with daemon:
        yield daemon


@pytest.fixture
def open_terminal(daemon, monkeypatch):
    """Gives a session in mid-turn, with work left."""
    with ExitStack() as stack:

        def open_terminal(*arguments):
            monkeypatch.setattr(Qwen, "terminal_arguments", arguments)
            stack.callback((session := Qwen(daemon)).kill)
            session.start()
            session.prompt()
            session.todos({"Write the parser": "pending"})
            return session

        yield open_terminal


def origins(session):
    return [record.get("origin") for record in session.records("turn_started")]


def test_only_the_terminal_that_was_woken_takes_the_message_and_only_once(open_terminal, tmp_path):
    (file := tmp_path / "input").touch()
    woken, other = (open_terminal(f"--input-file={file}") for _ in range(2))
    woken.stop(HALFWAY)
    assert json.loads(wait_for(file.read_text)) == {"type": "submit", "text": WAKE_UP}
    assert other.prompt(WAKE_UP)["decision"] == "block"
    assert "Write the parser" in woken.prompt(WAKE_UP)["hookSpecificOutput"]["additionalContext"]
    assert woken.prompt(WAKE_UP)["decision"] == "block"
    assert (origins(woken), origins(other)) == (["person", "nudge"], ["person"])


def test_a_message_whose_hook_has_given_up_is_not_called_delivered(open_terminal, tmp_path):
    (file := tmp_path / "input").touch()
    session = open_terminal("--input-file", file)
    session.stop(HALFWAY)
    wait_for(file.read_text)
    session.delay = 2.5
    assert session.prompt(WAKE_UP) == {}
    assert not session.daemon.records("delivery", team=session.member()["team"], outcome="delivered")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("kept"), lambda _: None])
def test_nothing_but_an_ordinary_file_is_written_to(open_terminal, tmp_path, make):
    (tmp_path / "kept").touch()
    make(tmp_path / "input")
    session = open_terminal("--input-file", tmp_path / "input")
    session.stop(HALFWAY)
    team = session.member()["team"]
    assert "input_file" in session.daemon.wait_for_record("delivery", team=team)["reason"]
    assert (tmp_path / "kept").read_text() == ""


def test_a_terminal_without_an_input_file_is_escalated(open_terminal, daemon):
    session = open_terminal()
    assert session.stop(HALFWAY) is None
    daemon.wait_for_record("escalate", team=session.member()["team"], reason="undeliverable")


def test_an_idle_hook_that_comes_after_the_next_prompt_is_no_esc(open_terminal):
    session = open_terminal()
    session.hook("Notification", notification_type="idle_prompt", timestamp=iso(1e9))
    assert session.member()["hold"] == "busy"


def test_what_another_stop_hook_goes_on_with_is_not_a_persons_prompt(open_terminal):
    session = open_terminal()
    session.hook("Stop", last_assistant_message="Done.")
    session.prompt("The tests still fail.")
    session.stop("Why?")
    session.prompt("Because.")
    assert origins(session) == ["person", "host", "person"]


def test_a_subagent_in_the_background_holds_its_parent_and_opens_no_turn(open_terminal):
    session = open_terminal()
    session.hook("SubagentStart", agent_id="helper")
    session.stop(HALFWAY)
    session.call("todo_write", {"todos": []}, {})
    assert (session.member()["hold"], session.agenda()) == ("background_work", ["Write the parser"])
    session.hook("SubagentStop", agent_id="helper")
    session.stop("Anything else?")
    assert origins(session) == ["person", "host"]


def test_a_halt_refuses_calls_but_never_answers_stop(open_terminal):
    session = open_terminal()
    for n in range(15):
        session.tool("make", output=f"failed\nProcess Group PGID: {n}")
    assert session.hook("PreToolUse")["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert session.hook("Stop") == {}


def test_the_mode_follows_the_tool_hooks_and_a_compaction_opens_no_session(open_terminal):
    session = open_terminal()
    for mode in ("plan", "default"):
        session.hook("PostToolUse", tool_name="read_file", permission_mode=mode)
    session.hook("SessionStart", source="compact")
    assert [record["planning"] for record in session.records("mode_changed")] == [True, False]
    assert len(session.records("compacted")) == len(session.records("session_started")) == 1


def test_a_run_has_its_mode_from_its_options_and_its_error_read_at_its_exit(daemon, monkeypatch):
    monkeypatch.setattr(Qwen, "headless_arguments", ("--approval-mode", "plan", "-p", "Begin"))
    with (session := Qwen(daemon, run="run-1")).cleanup:
        session.prompt()
        error = {"event.name": "qwen-code.api_error", "status_code": 529}
        append(session.transcript, {"systemPayload": {"uiEvent": error}})
        session.hook(EXIT_EVENT)
    assert session.wait_for("mode_changed")["planning"]
    assert [record["outcome"] for record in session.records("turn_settled")] == ["failed"]


def test_odd_values_are_no_server_error(daemon):
    fire = Hooks(daemon, "qwen")
    call = {"tool_name": "todo_write", "tool_input": {"todos": [{}, 1]}, "tool_response": {}}
    assert fire.statuses_for_odd_values("PostToolUse", **call) == {200, 422}
    assert fire.statuses_for_odd_values("StopFailure", error_details="") == {200, 422}
    assert fire.statuses_for_odd_values("UserPromptSubmit", prompt=WAKE_UP) == {200, 422}


@pytest.fixture
def job(tmp_path, monkeypatch):
    for folder in ("home/.qwen", "project/.qwen"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    env = {"QWEN_CODE_SYSTEM_SETTINGS_PATH": str(tmp_path / "system.json")}
    site = Site("qwen", "http://127.0.0.1:1", tmp_path, tmp_path / "home", "token", env)
    return lambda *arguments: Job(["qwen", *arguments], 1, tmp_path / "scratch", site, connected=False)


def test_run_keeps_the_machines_own_settings(job, tmp_path):
    (tmp_path / "system.json").write_text('{"hooks": {"Stop": ["theirs"]}, "tools": {"sandbox": true}}')
    env = launch(job("-p", "Begin")).env
    settings = json.loads((tmp_path / env["QWEN_CODE_SYSTEM_SETTINGS_PATH"]).read_text())
    assert (settings["tools"], settings["hooks"]["Stop"][0]) == ({"sandbox": True}, "theirs")
    assert env["QWEN_CODE_SYSTEM_DEFAULTS_PATH"] == str(tmp_path / "system-defaults.json")


def test_run_refuses_what_would_go_unsupervised(job, tmp_path):
    with pytest.raises(UserError, match="--bare"):
        launch(job("--bare"))
    for folder in ("home", "project"):
        (tmp_path / folder / ".qwen/settings.json").write_text('{"hooks": {}}')
    with pytest.raises(UserError, match="connect qwen"):
        launch(job("-p", "Begin"))
