"""`codex exec`, which is seen only through hooks."""

import signal

import pytest

from tests.hosts.harness.codex import CODE_MODE_MODEL, REPORT, script_code_mode
from tests.hosts.harness.script import Call, Hang, Shell, Todos, by_prompt, steps
from tests.support.daemon import DaemonProcess

HALFWAY = "Step one is done. Now I will do step two."
STALL = steps(Todos({"Write it": "in_progress"}), HALFWAY)
TRIPPED, UNFINISHED = 90, 91


@pytest.fixture
def daemon(sandbox, codex):
    codex.configure(sandbox_mode="danger-full-access")
    with DaemonProcess(sandbox.root / "daemon", {}, sandbox.env) as daemon:
        yield daemon


def run(sandbox, codex, *arguments):
    return sandbox.run("agentwatchd", "run", "--", *codex.headless(*arguments), check=False)


@pytest.mark.parametrize("setup", ["never connected", "untrusted", "trusted"])
def test_a_stall_gets_one_nudge_and_the_report_is_accepted(setup, daemon, sandbox, model, codex):
    if setup != "never connected":
        sandbox.run("agentwatchd", "connect", "codex", "--yes")
    if setup == "trusted":
        codex.trust_hooks()
    model.script = by_prompt({"[agentwatchd": REPORT, "start": STALL})
    result = run(sandbox, codex, "start")
    assert (result.returncode, result.output) == (UNFINISHED, "Reported.\n")
    assert len(daemon.records("nudge")) == len(daemon.records("accept")) == 1
    assert len(daemon.records("step")) == len(model.requests) == 5


def test_a_private_daemon_leaves_settings_and_other_hooks_trust_alone(sandbox, model, codex):
    def hook(name):
        return {"hooks": [{"type": "command", "command": f"touch {sandbox.root / name}"}]}

    sandbox.write(".codex/hooks.json", {"hooks": {"Stop": [hook("trusted")]}})
    DaemonProcess(sandbox.root / "daemon", {}, sandbox.env)  # Never started.
    sandbox.run("agentwatchd", "connect", "codex", "--yes")
    codex.trust_hooks()
    sandbox.merge(".codex/hooks.json", {"hooks": {"Stop": [hook("untrusted")]}})
    files = [codex.settings_file, codex.config_dir / "hooks.json"]
    before = [file.read_bytes() for file in files]
    finish = steps(Call("member_work_sync_status"), Todos({"Write it": "completed"}), "Finished.")
    model.script = by_prompt({"[agentwatchd": finish, "start": STALL})

    result = run(sandbox, codex, "start")
    assert (result.returncode, result.output) == (0, "Finished.\n")
    assert model.requests[3].result_json()["state"] == "needs_sync"
    assert [file.read_bytes() for file in files] == before
    assert [(sandbox.root / name).exists() for name in ("trusted", "untrusted")] == [True, False]


def test_a_loop_is_halted(daemon, sandbox, model, codex):
    model.script = Shell("echo again")
    assert run(sandbox, codex, "start").returncode == TRIPPED
    assert daemon.records("trip", reason="repetition")
    assert len(model.requests) < 25


def test_a_scripts_loop_is_halted(daemon, sandbox, model, codex, monkeypatch):
    script_code_mode(monkeypatch, model, {"endless": "while (true) await tools.exec_command({cmd: 'true'})"})
    assert run(sandbox, codex, "endless", "-m", CODE_MODE_MODEL).returncode == TRIPPED


def test_parallel_calls_and_a_subagent_are_work(daemon, sandbox, model, codex):
    def wait(request):
        return Call("wait_agent", targets=[request.result_json()["agent_id"]])

    parent = steps([Shell("echo same")] * 40, Call("spawn_agent", message="child"), wait, "Done.")
    model.script = by_prompt({"child": steps(Shell("echo hi"), "Child done."), "start": parent}, "Done.")
    assert run(sandbox, codex, "start").returncode == 0
    [root, child] = daemon.records("session_started")
    assert child["parent"] == root["session"]
    assert len(daemon.records("tool_finished", tool="Bash", session=root["session"])) == 40
    told = [each["type"] for each in daemon.records(session=child["session"])]
    assert told.count("usage") == 2
    assert [each for each in told[1:] if each not in ("stall", "usage")] == [
        "turn_started",
        "step",
        "tool_started",
        "tool_finished",
        "step",
        "turn_settled",
        "session_ended",
    ]


def test_outside_run_it_is_observed_and_never_nudged(daemon, sandbox, model, codex):
    sandbox.run("agentwatchd", "connect", "codex", "--yes")
    codex.trust_hooks()
    model.script = by_prompt({"[agentwatchd": REPORT, "start": STALL, "hang": Hang()})
    assert sandbox.run(*codex.headless("start")).output == f"{HALFWAY}\n"
    assert daemon.records("todos_replaced") and daemon.records("session_ended")
    assert not daemon.records("nudge")

    resumed = sandbox.run(
        "agentwatchd", "run", "--", "codex", "exec", "resume", "--last", "start", check=False
    )
    assert (resumed.returncode, resumed.output) == (UNFINISHED, "Reported.\n")

    hanging = sandbox.start(*codex.headless("hang"))
    thread = model.wait_for("hang").session
    hanging.stop(signal.SIGINT)
    daemon.wait_for_record("session_ended", session=thread)


def test_outside_run_a_killed_process_is_lost(daemon, sandbox, model, codex):
    sandbox.run("agentwatchd", "connect", "codex", "--yes")
    codex.trust_hooks()
    model.script = Hang()
    hanging = sandbox.start(*codex.headless("hang"))
    thread = model.wait_for("hang").session
    daemon.wait_for_record("turn_started", session=thread)
    hanging.stop(signal.SIGKILL)
    assert daemon.wait_for_record("session_ended", session=thread)["outcome"] == "lost"


@pytest.mark.parametrize("arguments", [[], ["exec", "--remote", "unix://", "start"]])
def test_run_refuses_what_it_cannot_supervise(arguments, daemon, sandbox, model):
    result = sandbox.run("agentwatchd", "run", "--", "codex", *arguments, check=False)
    assert result.returncode and "supervise" in result.error_output
    assert not model.requests
