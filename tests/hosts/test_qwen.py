"""The real Qwen Code, under `agentwatchd run` and at a terminal."""

import json
import time

import pytest

from tests.hosts.harness.leaks import Leaks
from tests.hosts.harness.script import Call, ExactCall, Hang, HttpError, Shell, Todos, by_prompt, steps
from tests.hosts.harness.waiting import PATIENCE, wait_for
from tests.support.daemon import QUICK, DaemonProcess

NUDGE = "Still open"
HALFWAY = "Step one is done. Now I will do step two."
SECRET = "s3cr3t-canary"
TITLE = "Write @README.md $(touch ran)"  # Typed at the terminal, this would be more than text.
LIST = Todos({TITLE: "in_progress"})
STALL = steps(LIST, HALFWAY)
STATUS, REPORT = (f"mcp__agentwatchd__member_work_sync_{name}" for name in ("status", "report"))
# No names are given, so the report is accepted only if the daemon can tell who is calling.
REPORT_THEN_FINISH = steps(
    Call("tool_search", query=f"select:{STATUS},{REPORT}"),  # MCP tools are loaded on demand.
    Call(STATUS),
    lambda request: Call(
        REPORT,
        state="still_working",
        **{key: request.result_json()[key] for key in ("agendaFingerprint", "reportToken")},
    ),
    Todos({TITLE: "completed"}),
    "All done.",
)


def storm(request):
    return Shell(f"echo {request.step}")


@pytest.fixture
def daemon(sandbox, qwen):
    """Qwen Code is connected to it."""
    # A loaded machine does not reach 30 steps in 10 s.
    config = {"policy": QUICK | {"storm_steps": 12, "storm_window": "60s"}, "alerts": {"desktop": False}}
    qwen.settings_before = qwen.settings_file.read_bytes()
    with DaemonProcess(sandbox.root / "daemon", config, sandbox.env) as daemon:
        sandbox.run("agentwatchd", "connect", "qwen", "--yes")
        yield daemon


@pytest.fixture
def terminal(sandbox, qwen, daemon):
    """One that can be woken."""
    terminal = qwen.terminal("--yolo", "--input-file", sandbox.write("input.jsonl", ""))
    daemon.wait_for_record("session_started", PATIENCE)
    return terminal


def supervised(sandbox, command):
    return sandbox.run("agentwatchd", "run", "--", *command, check=False)


def nudges_seen(model):
    return [request for request in model.requests if NUDGE in request.prompt and request.step == 0]


def wait_for_hold(daemon, hold):
    wait_for(lambda: [member["hold"] for member in daemon.members()] == [hold], f"the hold {hold}")


def test_a_private_daemon_nudges_once_and_leaves_nothing_behind(sandbox, model, qwen):
    model.script = by_prompt({NUDGE: REPORT_THEN_FINISH, "start": STALL})
    qwen.configure(hooks={"Stop": [{"hooks": [{"type": "command", "command": "echo >> stops"}]}]})
    before = qwen.settings_file.read_bytes()
    run = supervised(sandbox, qwen.headless("start", mode="default"))
    assert (run.returncode, len(nudges_seen(model))) == (0, 1)
    assert model.requests[-1].result_json(2)["accepted"] is True
    assert "All done." in run.output and run.error_output.count("agentwatchd: nudging") == 1
    assert (sandbox.project / "stops").read_text() == "\n\n", "the user's own hook runs once for each stop"
    assert qwen.settings_file.read_bytes() == before

    sandbox.run(*qwen.headless("again", "--continue"))
    assert model.requests[-1].mentions("All done.")


def test_a_storm_under_run_is_halted(sandbox, model, qwen, daemon):
    model.script = storm
    run = supervised(sandbox, qwen.headless("start"))
    assert (run.returncode, len(model.requests)) == (90, 12)


def test_headless_sessions_are_watched_but_not_nudged(sandbox, model, qwen, daemon, receiver):
    leaks = Leaks(daemon, receiver)
    work = steps(LIST, Shell(f"echo {SECRET}"), f"{SECRET}. {HALFWAY}")
    model.script = by_prompt({"start": work, "pay": HttpError(402, SECRET)})
    # With a bare prompt it is headless even at a terminal.
    assert sandbox.terminal("qwen", "--yolo", f"start {SECRET}").wait_for_exit() == 0
    sandbox.run(*qwen.headless("pay"), check=False)
    wait_for(lambda: len(daemon.records("session_ended", outcome="closed")) == 2, "both to end")
    assert [record["headless"] for record in daemon.records("session_started")] == [True, True]
    assert [record["outcome"] for record in daemon.records("turn_settled")] == ["completed", "fatal"]
    assert not daemon.records("nudge")
    assert leaks.of(SECRET) == []


def test_an_idle_terminal_is_woken_then_doctor_and_disconnect(sandbox, model, qwen, daemon, terminal):
    model.script = by_prompt({NUDGE: REPORT_THEN_FINISH, "start": STALL})
    terminal.submit("start")
    terminal.wait_for("All done.")
    [nudge] = nudges_seen(model)
    assert TITLE in nudge.prompt
    assert len(daemon.records("accept")) == len(daemon.records("delivery", outcome="delivered")) == 1
    assert [record["origin"] for record in daemon.records("turn_started")] == ["person", "nudge"]
    adapter = daemon.get("/v1/hosts")["hosts"]["qwen"]
    assert adapter["skipped"] == adapter["unknown_fields"] == 0

    terminal.submit("/quit")
    daemon.wait_for_record("session_ended", outcome="closed")
    checks = json.loads(sandbox.run("agentwatchd", "doctor", "--json").output)["checks"]
    assert {check["status"] for check in checks if check["host"]} == {"ok"}
    sandbox.run("agentwatchd", "disconnect", "qwen", "--yes")
    assert qwen.settings_file.read_bytes() == qwen.settings_before


def test_a_wake_up_runs_nothing_in_shell_mode(sandbox, model, daemon, terminal):
    model.script = steps(LIST, last := Hang(HALFWAY))
    terminal.submit("start")
    model.wait_for(lambda request: request.reply is last)
    terminal.type("!")
    terminal.wait_for("shell mode")
    last.release()
    terminal.wait_for("command not found")
    assert not (sandbox.project / "ran").exists()
    assert not daemon.records("delivery", outcome="delivered")


def test_esc_a_dialog_and_a_question_are_never_nudged(model, qwen, daemon, terminal):
    options = [{"label": label, "description": label} for label in ("JSON", "YAML")]
    question = {"question": "Which format?", "header": "Format", "options": options, "multiSelect": False}
    model.script = by_prompt(
        {
            "think": steps(LIST, Hang()),
            "build": Shell("tail -f /dev/null"),
            "choose": steps(ExactCall("ask_user_question", questions=[question]), "Shall I go on?"),
        }
    )
    for prompt, is_under_way in [
        ("think", lambda: isinstance(model.requests[-1].reply, Hang)),
        ("build", lambda: daemon.records("tool_started", tool="run_shell_command")),
    ]:
        terminal.press("C-u")
        terminal.submit(prompt)
        model.wait_for(prompt)
        wait_for(is_under_way, prompt)
        qwen.interrupt(terminal)
        wait_for_hold(daemon, "interrupted")
        time.sleep(1.5)  # A nudge would have come.
    terminal.press("C-u")
    terminal.submit("choose")
    wait_for_hold(daemon, "waiting_on_human")
    terminal.wait_for("YAML")
    terminal.press("Enter")
    wait_for_hold(daemon, "asked")
    time.sleep(1.5)
    assert not daemon.records("nudge")


def test_a_plan_waits_for_its_approval_and_a_refusal_holds(sandbox, model, qwen, daemon):
    model.script = steps(LIST, ExactCall("exit_plan_mode", plan="Write it."), "Planned.")
    terminal = qwen.terminal("--approval-mode=plan", "--input-file", sandbox.write("input.jsonl", ""))
    terminal.submit("plan")
    wait_for_hold(daemon, "waiting_on_human")
    terminal.wait_for("Would you like to proceed?")
    qwen.interrupt(terminal)
    wait_for_hold(daemon, "interrupted")
    assert not daemon.records("nudge")


def test_a_subagent_in_the_background_is_waited_for(model, daemon, terminal):
    helper = {"description": "Help", "prompt": "assist", "subagent_type": "general-purpose"}
    work = steps(LIST, Call("agent", helper, run_in_background=True), "It is under way.")
    helping = Hang("Helped.")
    model.script = by_prompt({"task-notification": "Shall I go on?", "assist": helping, "start": work})
    terminal.submit("start")
    wait_for_hold(daemon, "background_work")
    helping.release()
    wait_for_hold(daemon, "asked")
    assert [record["origin"] for record in daemon.records("turn_started")] == ["person", "host"]
    assert not daemon.records("nudge")


def test_a_storm_at_a_terminal_is_halted_until_it_is_reset(sandbox, model, daemon, terminal):
    model.script = by_prompt({"start": storm}, "Back at work.")
    terminal.submit("start")
    terminal.wait_for("agentwatchd halted this session")
    assert len(model.requests) == 12
    [member] = daemon.members()
    sandbox.run("agentwatchd", "reset", "{team}/{member}".format(**member))
    assert not daemon.records("turn_settled", outcome="interrupted")
    terminal.submit("again")
    terminal.wait_for("Back at work.")


def test_errors_subagents_and_a_turn_that_ends_while_the_daemon_is_down(model, daemon, terminal):
    delegate = Call("agent", description="Help", prompt="assist", subagent_type="general-purpose")
    last = Hang("Which one?")
    scripts = {"pay": HttpError(402), "assist": STALL, "split": steps(delegate, last)}
    model.script = by_prompt(scripts)
    terminal.submit("pay")
    daemon.wait_for_record("turn_settled", PATIENCE, outcome="fatal")
    terminal.submit("split")
    model.wait_for(lambda request: request.reply is last)
    assert not daemon.records("todos_replaced"), "a subagent's list is its own"
    daemon.stop()
    last.release()
    terminal.wait_for("Which one?")
    time.sleep(1)  # Its hooks find nobody.
    daemon.start()
    wait_for_hold(daemon, "asked")
    assert not daemon.records("turn_settled", outcome="interrupted")
