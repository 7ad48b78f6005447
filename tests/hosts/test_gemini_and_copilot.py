"""The real Gemini CLI and Copilot CLI, under `agentwatchd run` and at a terminal."""

import json
import signal
import time
from functools import partial
from types import SimpleNamespace

import pytest
import tomlkit

from tests.hosts.harness.leaks import Leaks
from tests.hosts.harness.script import Call, Hang, HttpError, Shell, Todos, by_prompt, steps
from tests.hosts.harness.terminal import submit_at
from tests.hosts.harness.waiting import PATIENCE, wait_for
from tests.support.daemon import DaemonProcess

NUDGE = "[agentwatchd "
SECRET = "s3cr3t-canary"
HALFWAY = "Step one is done. Now I will do step two."
STALL = steps(Todos({"Write the parser": "in_progress"}), HALFWAY)
# No names are given, so the report is accepted only if the daemon can tell who is calling.
REPORT_THEN_FINISH = steps(
    Call("member_work_sync_status"),
    lambda request: Call(
        "member_work_sync_report",
        state="still_working",
        **{key: request.result_json()[key] for key in ("agendaFingerprint", "reportToken")},
    ),
    Todos({"Write the parser": "completed"}),
    "All done.",
)


def storm(request):
    return Shell(f"echo {request.step}")


@pytest.fixture(params=["gemini", "copilot"])
def host(request):
    driver = request.getfixturevalue(request.param)
    driver.name = request.param
    return driver


@pytest.fixture
def daemon(sandbox):
    # A loaded machine does not reach 30 steps in 10 s.
    config = {"policy": {"storm_steps": 12, "storm_window": "60s"}, "alerts": {"desktop": False}}
    config["hosts"] = {name: {"nudge_at_stop": True} for name in ("gemini", "copilot")}
    with DaemonProcess(sandbox.root / "daemon", config, sandbox.env) as daemon:
        yield daemon


def supervised(sandbox, command, **options):
    return sandbox.run("agentwatchd", "run", "--", *command, check=False, **options)


def connect(sandbox, host, *options):
    sandbox.run("agentwatchd", "connect", host.name, "--yes", *options)


def settings_of(host):
    files = [host.config_dir / name for name in ("settings.json", "mcp-config.json", "trustedFolders.json")]
    return {file: file.read_bytes() for file in (*files, *host.config_dir.glob("hooks/*")) if file.exists()}


def nudges_seen(model):
    return [request for request in model.requests if NUDGE in request.prompt and request.step == 0]


def test_a_private_daemon_nudges_once_and_leaves_nothing_behind(sandbox, model, host):
    model.script = by_prompt({NUDGE: REPORT_THEN_FINISH, "start": STALL})
    before = settings_of(host)
    run = supervised(sandbox, host.headless("start"))
    assert run.returncode == 0
    assert len(nudges_seen(model)) == 1
    assert model.requests[-1].result_json(1)["accepted"] is True
    assert "All done." in run.output
    assert "agentwatchd:" not in run.output
    assert run.error_output.count("agentwatchd:") == run.error_output.count("agentwatchd: nudging") == 1
    assert settings_of(host) == before
    assert not list((sandbox.root / "tmp").glob("agentwatchd-*"))

    sandbox.run(*host.headless("again", "--continue" if host.name == "copilot" else "--resume=latest"))
    assert model.requests[-1].mentions("All done.")


def test_connected_stall_nudge_report_doctor_and_disconnect(sandbox, model, host, daemon):
    model.script = by_prompt({NUDGE: REPORT_THEN_FINISH, "start": STALL})
    before = settings_of(host)
    connect(sandbox, host)

    sandbox.run(*host.headless("start"))
    assert daemon.records("stall")
    assert not daemon.records("nudge"), "a script's output must not change outside `run`"

    # Without leave to use every tool; and in CI, where Gemini strips a hook's environment.
    if host.name == "gemini":
        cautious = host.headless("start", "--allowed-tools=write_todos", mode="default")
    else:
        cautious = host.headless("start", allow_all=False)
    run = supervised(sandbox, cautious, env={"GITHUB_SHA": "0"})
    assert run.returncode == 0
    [nudge] = daemon.records("nudge")
    assert len(daemon.records("accept", team=nudge["team"])) == len(nudges_seen(model)) == 1
    assert len(daemon.records("tool_started", team=nudge["team"])) == 4, "each hook fires once"
    assert daemon.member(nudge["team"], nudge["member"])["hold"] == "offline"
    adapter = daemon.get("/v1/hosts")["hosts"][host.name]
    assert adapter["skipped"] == adapter["unknown_fields"] == 0

    checks = json.loads(sandbox.run("agentwatchd", "doctor", "--json").output)["checks"]
    assert {check["status"] for check in checks if check["host"]} == {"ok"}
    sandbox.run("agentwatchd", "disconnect", host.name, "--yes")
    assert settings_of(host) == before


def test_an_agent_that_ignores_nudges_exits_as_unfinished(sandbox, model, host, daemon):
    model.script = by_prompt({NUDGE: HALFWAY, "start": STALL})
    connect(sandbox, host, "--project")
    elsewhere = sandbox.project.with_name("elsewhere")
    elsewhere.mkdir()
    trust = {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    run = supervised(sandbox, host.headless("start"), cwd=elsewhere, env=trust)
    assert run.returncode == 91
    assert len(nudges_seen(model)) == 4
    assert len(daemon.records("tool_started")) == 1
    assert 'left work unfinished: "Write the parser"' in run.error_output


def test_a_storm_is_halted_by_hooks_alone(sandbox, model, host, daemon):
    model.script = storm
    connect(sandbox, host)
    sandbox.run(*host.headless("start"), check=False)
    assert [trip["reason"] for trip in daemon.records("trip")] == ["step_storm"]
    assert len(model.requests) <= 13


def test_a_loop_of_the_same_commands_is_halted(sandbox, model, host):
    # Seven in turn, which Gemini's own detector lets through.
    model.script = lambda request: Shell(f"echo {request.step % 7}")
    run = supervised(sandbox, host.headless("start"))
    assert run.returncode == 90
    assert "(repetition)" in run.error_output
    assert len(model.requests) <= 20


def test_parallel_calls_and_subagents_are_no_storm(sandbox, model, host, daemon):
    def delegate(number):
        if host.name == "gemini":
            return Call("invoke_agent", agent_name="generalist", prompt=f"assist {number}")
        return Call(
            "task", agent_type="general-purpose", name="aide", description="Aid", prompt=f"assist {number}"
        )

    finish = Call("complete_task", result={"response": "Assisted."}) if host.name == "gemini" else "Assisted."
    model.script = by_prompt(
        {
            "assist": lambda request: storm(request) if request.step < 4 else finish,
            "start": steps(
                [Shell(f"echo {n}") for n in range(40)], [delegate(n) for n in range(4)], "Finished."
            ),
        },
        default=finish,
    )
    run = supervised(sandbox, host.headless("start"))
    assert (run.returncode, daemon.records("trip")) == (0, [])
    assert "Finished." in run.output
    assert len(daemon.records("tool_finished")) >= 44 + 4
    [member] = daemon.members()
    assert all(session["ended"] for session in daemon.member(member["team"], member["member"])["sessions"])


def test_a_dead_daemon_is_harmless(sandbox, model, host, daemon):
    hang = Hang(then=Shell("echo worked > proof"))
    model.script = steps(Todos({"Write the parser": "pending"}), hang, "Finished.")
    connect(sandbox, host)
    run = sandbox.start("agentwatchd", "run", "--", *host.headless("start"))
    model.wait_for(lambda request: request.reply is hang)
    daemon.kill()
    hang.release()
    assert run.wait(90) == 0
    assert (sandbox.project / "proof").read_text() == "worked\n"
    assert "the daemon was lost" in run.error_output

    model.script = "Still fine."
    assert sandbox.run(*host.headless("again")).output.strip() == "Still fine."

    model.script = by_prompt({NUDGE: REPORT_THEN_FINISH, "start": STALL})
    assert supervised(sandbox, host.headless("start")).returncode == 0
    assert model.requests[-1].result_json(1)["accepted"] is True, "the private daemon's MCP entry wins"


def test_no_content_is_kept(sandbox, model, host, daemon, receiver):
    leaks = Leaks(daemon, receiver)
    (sandbox.project / "notes").write_text(SECRET)
    model.script = steps(Shell(f"echo {SECRET}"), Shell("cat notes"), HttpError(400, SECRET))
    command = host.headless(f"The password is {SECRET}")
    run = sandbox.run("agentwatchd", "run", "--for", "1s", "--", *command, check=False)  # So not resumed.
    assert run.returncode == 1
    assert SECRET in model.requests[-1].results[-1]
    assert len(daemon.records("tool_finished")) == 2
    assert leaks.of(SECRET) == []


def test_at_a_terminal(sandbox, model, host, daemon):
    gemini = host.name == "gemini"
    model.script = by_prompt(
        {
            NUDGE: REPORT_THEN_FINISH,
            "question": steps(Todos({"Write the parser": "pending"}), "Which grammar do you want?"),
            "ponder": Hang(),
            "permit": steps(Shell("touch file"), "Touched."),
            "refuse": HttpError(400),
            "start": STALL,
            "spin": lambda request: Call("glob", pattern=f"*.{request.step}") if gemini else storm(request),
        }
    )
    connect(sandbox, host)
    terminal = host.terminal(
        *(["--allowed-tools=write_todos"] if gemini else ["--allow-tool=agentwatchd,shell(echo)"])
    )

    def hold_is(hold):
        wait_for(lambda: [member["hold"] for member in daemon.members()] == [hold], f"the hold {hold}", 40)

    submit = partial(submit_at, terminal, daemon)
    submit("question")
    hold_is("asked")
    submit("ponder")
    model.wait_for("ponder")
    host.interrupt(terminal)
    hold_is("interrupted")
    submit("permit")
    hold_is("waiting_on_human")
    terminal.wait_for("Allow once" if gemini else "Do you want to")
    time.sleep(1)  # A dialog ignores keys at first.
    terminal.press("Escape")
    hold_is("interrupted")
    submit("refuse")
    daemon.wait_for_record("turn_settled", outcome="failed")
    assert not daemon.records("nudge")

    submit("start")
    terminal.wait_for("All done.")
    assert len(daemon.records("nudge")) == len(daemon.records("accept")) == 1

    submit("spin")
    hold_is("breaker_open")
    terminal.wait_for("agentwatchd reset")


def test_an_approved_command_is_no_wait_for_a_person(sandbox, model, host, daemon):
    model.script = steps(Shell("touch begun && sleep 600"), "Slept.")
    connect(sandbox, host)
    terminal = host.terminal()
    submit_at(terminal, daemon, "start")
    daemon.wait_for_record("input_requested", PATIENCE)
    terminal.wait_for("Allow once" if host.name == "gemini" else "Do you want to")
    time.sleep(4)  # The daemon looks twice meanwhile.
    assert not daemon.records("input_resolved")
    terminal.press("Enter")
    daemon.wait_for_record("input_resolved", PATIENCE)
    wait_for((sandbox.project / "begun").exists, "the command")
    assert not daemon.records("tool_finished")


def test_copilot_does_not_take_the_last_turns_end_for_this_ones(sandbox, model, copilot, daemon):
    slow = {"type": "command", "bash": "sleep 4"}
    connect(sandbox, SimpleNamespace(name="copilot"))
    for name in ("a", "z"):  # One of the two runs after ours.
        sandbox.write(f".copilot/hooks/{name}.json", {"version": 1, "hooks": {"UserPromptSubmit": [slow]}})
    model.script = by_prompt({"ponder": Hang(), "greet": "Hello there."})
    terminal = copilot.terminal()
    submit_at(terminal, daemon, "ponder")
    model.wait_for("ponder")
    copilot.interrupt(terminal)
    daemon.wait_for_record("turn_settled", PATIENCE)
    submit_at(terminal, daemon, "greet")
    daemon.wait_for_record("turn_settled", PATIENCE, outcome="completed")
    assert [each["outcome"] for each in daemon.records("turn_settled")] == ["interrupted", "completed"]


def test_copilot_in_a_loop_of_reads_is_signalled(sandbox, model, copilot):
    model.script = Call("view", path=str(sandbox.project))
    run = supervised(sandbox, copilot.headless("start"))
    assert run.returncode == 90
    assert "agentwatchd halted this session" in model.requests[-1].results[-1]
    assert not sandbox.run("pgrep", "-f", str(sandbox.root / "tmp"), check=False).output


def test_copilot_in_a_loop_of_writes_is_halted_by_hooks(sandbox, model, copilot, daemon):
    model.script = lambda request: Call("create", path=f"{sandbox.project}/{request.step}.txt", file_text="x")
    connect(sandbox, SimpleNamespace(name="copilot"))
    sandbox.run(*copilot.headless("start"), check=False)
    assert len(list(sandbox.project.glob("*.txt"))) == 12


def test_gemini_3_keeps_its_agenda_in_the_tracker(sandbox, model, gemini):
    gemini.configure(model={"name": "gemini-3-pro-preview"})
    create = Call("tracker_create_task", title="Write the parser", description="All of it", type="task")
    model.script = by_prompt({NUDGE: HALFWAY, "start": steps(create, HALFWAY)})
    assert supervised(sandbox, gemini.headless("start", mode="default")).returncode == 91
    assert "Write the parser" in nudges_seen(model)[0].prompt


def test_gemini_under_run_keeps_the_users_policies_hooks_and_memory(sandbox, model, gemini):
    rule = {"toolName": "run_shell_command", "commandPrefix": "touch", "decision": "deny", "priority": 900}
    sandbox.write(".gemini/policies/mine.toml", tomlkit.dumps({"rule": [rule]}))
    sandbox.write(".gemini/GEMINI.md", "Remember the parsnips.")
    gemini.configure(hooks={"SessionStart": [{"hooks": [{"type": "command", "command": "echo >> mine"}]}]})
    model.script = steps(Shell("touch forbidden"), "Finished.")
    assert supervised(sandbox, gemini.headless("start")).returncode == 0
    assert not (sandbox.project / "forbidden").exists()
    assert (sandbox.project / "mine").read_text() == "\n"
    assert "parsnips" in json.dumps(model.requests[0].body)


def test_sigterm_ends_a_run_and_its_session(sandbox, model, host, daemon):
    model.script = Hang()
    run = sandbox.start("agentwatchd", "run", "--", *host.headless("start"))
    model.wait_for("start")
    run.send_signal(signal.SIGTERM)
    run.wait(30)
    assert [member["hold"] for member in daemon.members()] == ["offline"]
