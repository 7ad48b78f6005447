"""The Codex terminal app on its shared app-server, supervised by the real daemon."""

import os
import signal
import time
from pathlib import Path

import pytest

from tests.hosts.harness.codex import CODE_MODE_MODEL, REPORT, script_code_mode
from tests.hosts.harness.leaks import Leaks
from tests.hosts.harness.script import Call, Hang, HttpError, Shell, Todos, by_prompt, steps
from tests.hosts.harness.waiting import wait_for
from tests.support.daemon import QUICK, DaemonProcess

PLAN = Todos({"Write it": "in_progress", "Test it": "pending"})
GOING_ON = "The design is settled. Now I will write it."
STALL = steps(PLAN, GOING_ON)
SILENCE = 1.5  # Several times what a nudge takes under QUICK.
SECRET = "hunter2-c0ffee"


@pytest.fixture
def daemon(sandbox, codex):
    codex.configure(sandbox_mode="danger-full-access", thread_unload_delay_secs=2)
    with DaemonProcess(sandbox.root / "daemon", {"policy": QUICK}, sandbox.env) as daemon:
        yield daemon


@pytest.fixture
def connected(sandbox, codex, daemon):
    sandbox.run("agentwatchd", "connect", "codex", "--yes")
    codex.trust_hooks()


def hold(daemon):
    [member] = daemon.members()
    return daemon.member(member["team"], member["member"])["hold"]


def wait_for_hold(daemon, name):
    wait_for(lambda: daemon.members() and hold(daemon) == name, f"the hold {name}")


def assert_no_nudge(model):
    time.sleep(SILENCE)
    assert not [request for request in model.requests if "[agentwatchd" in request.prompt]


def assert_model_is_left_alone(model):
    def settled():
        before = len(model.requests)
        time.sleep(0.7)
        return len(model.requests) == before

    wait_for(settled, "the requests to stop", 15)


def test_an_idle_thread_is_woken_once_and_its_report_accepted(connected, daemon, model, codex, sandbox):
    model.script = by_prompt({"[agentwatchd": REPORT, "start": STALL})
    terminal = codex.terminal()
    terminal.submit("start")
    terminal.wait_for("Reported.")
    daemon.wait_for_record("accept", state="still_working")
    wait_for(lambda: len(daemon.records("turn_settled")) == 2)
    time.sleep(SILENCE)

    assert [turn["origin"] for turn in daemon.records("turn_started")] == ["person", "nudge"]
    assert [each["outcome"] for each in daemon.records("delivery")] == ["delivered"]
    assert len(daemon.records("session_started")) == len(daemon.records("todos_replaced")) == 1
    assert len(daemon.records("step")) == len(model.requests) == 5
    assert "Write it" in model.requests[-1].prompt
    assert [used["input"] for used in daemon.records("usage")] == [100] * 5
    host = daemon.get("/v1/hosts")["hosts"]["codex"]
    assert (host["feed_up"], host["skipped"], host["unknown_fields"], host["crashes"]) == (True, 0, 0, 0)
    assert sandbox.run("agentwatchd", "doctor").output.count("attached to the shared app-server") == 1


def test_no_nudge_after_a_question_or_esc_even_if_the_daemon_missed_it(connected, daemon, model, codex):
    model.script = by_prompt({"ask": steps(PLAN, "Which database?"), "hang": steps(PLAN, Hang())})
    terminal = codex.terminal()
    terminal.submit("ask")
    wait_for_hold(daemon, "asked")

    def hang_and_press_esc(prompt, meanwhile=lambda: None):
        terminal.submit(prompt)
        model.wait_for(lambda request: request.prompt == prompt and request.step == 1)
        meanwhile()
        terminal.press("Escape")

    hang_and_press_esc("hang 1")
    wait_for_hold(daemon, "interrupted")
    assert_no_nudge(model)

    hang_and_press_esc("hang 2", meanwhile=daemon.kill)
    wait_for(lambda: terminal.screen.count("interrupted") == 2)
    daemon.start()
    daemon.wait_for_record("feed_restored")
    assert hold(daemon) == "interrupted"
    assert_no_nudge(model)
    assert len(daemon.records("turn_started")) == 3


def test_a_permission_prompt_is_left_to_the_person(connected, daemon, model, codex):
    codex.configure(sandbox_mode="read-only")
    asking = Call(
        "exec_command", cmd="echo ok", sandbox_permissions="require_escalated", justification="May I"
    )
    model.script = by_prompt({"[agentwatchd": REPORT, "start": steps(PLAN, asking, GOING_ON)})
    terminal = codex.terminal()
    terminal.submit("start")
    terminal.wait_for("May I")
    wait_for_hold(daemon, "waiting_on_human")
    assert_no_nudge(model)
    assert len(model.requests) == 2

    terminal.press("Enter")
    terminal.wait_for("Reported.")
    assert "ok" in model.requests[2].results[-1]


def test_a_loop_is_halted_with_its_command_subagent_and_goal(connected, daemon, model, codex, sandbox):
    pid_file = sandbox.project / "pid"
    loop = steps(
        Call("create_goal", objective="Spin"),
        Call("exec_command", cmd=f"echo $$ > {pid_file}; exec sleep 600", yield_time_ms=250),
        Call("spawn_agent", message="child"),
        Shell("echo again"),
    )
    model.script = by_prompt({"child": Hang(), "start": loop}, default=Shell("echo again"))
    terminal = codex.terminal()
    terminal.submit("start")
    trip = daemon.wait_for_record("trip", timeout=60, reason="repetition")
    terminal.wait_for("interrupted")
    wait_for(lambda: not Path("/proc", pid_file.read_text().strip()).exists(), "the command to end")
    child = daemon.wait_for_record("session_started", parent=trip["session"])
    daemon.wait_for_record("turn_settled", session=child["session"], outcome="interrupted")
    terminal.wait_for("Goal paused")
    assert_model_is_left_alone(model)

    terminal.submit("once more")
    terminal.wait_for(f"agentwatchd reset {trip['team']}/codex")
    assert not any(request.mentions("once more") for request in model.requests)

    model.script = "Back again."
    sandbox.run("agentwatchd", "reset", f"{trip['team']}/codex")
    terminal.submit("go on")
    terminal.wait_for("Back again.")


def test_without_trusted_hooks_a_storm_is_halted_and_stays_so(daemon, model, codex, sandbox):
    terminal = codex.terminal()
    sandbox.run("agentwatchd", "connect", "codex", "--yes")
    wait_for(lambda: daemon.members(), "the open thread to be found")
    model.script = lambda request: Call("update_goal", status=f"no such status {len(model.requests)}")
    terminal.submit("start")
    daemon.wait_for_record("trip", timeout=60, reason="step_storm")
    assert_model_is_left_alone(model)

    model.script = Hang()
    terminal.submit("once more")
    wait_for(lambda: terminal.screen.count("interrupted") == 2, "the new turn to be interrupted")
    doctor = sandbox.run("agentwatchd", "doctor", check=False)
    assert doctor.returncode and "Hooks need review" in " ".join(doctor.output.split())


def test_forty_parallel_calls_and_a_goals_turns_are_work(connected, daemon, model, codex):
    goal = iter(["Not yet.", Call("update_goal", status="complete"), "Goal met."])
    first = steps([Shell("echo same")] * 40, Call("create_goal", objective="Finish"), "Begun.")
    model.script = lambda request: first if len(model.requests) <= 3 else next(goal)
    terminal = codex.terminal()
    terminal.submit("start")
    terminal.wait_for("Goal met.")
    wait_for(lambda: len(daemon.records("turn_settled")) == 3)
    assert len(daemon.records("tool_finished", tool="commandExecution")) == 40
    assert [turn["origin"] for turn in daemon.records("turn_started")] == ["person", "host", "host"]
    assert not daemon.records("trip")


def test_a_scripts_loop_is_halted_and_its_real_work_is_not(connected, daemon, model, codex, monkeypatch):
    sources = {
        "parallel": "await Promise.all(Array(40).fill().map(() => tools.exec_command({cmd: 'echo x'})))",
        "serial": "for (let i = 0; i < 40; i++) await tools.exec_command({cmd: `echo n${i}`})",
        "endless": "while (true) await tools.exec_command({cmd: 'true'})",
    }
    script_code_mode(monkeypatch, model, sources)
    terminal = codex.terminal("-m", CODE_MODE_MODEL)
    for prompt in ("parallel", "serial"):
        terminal.submit(prompt)
        terminal.wait_for(f"Ran {prompt}.")
    wait_for(lambda: len(daemon.records("tool_finished")) == 80)
    assert not daemon.records("trip")

    terminal.submit("endless")
    daemon.wait_for_record("trip", timeout=60, reason="repetition")
    terminal.wait_for("interrupted")


@pytest.mark.parametrize("another_terminal", [False, True])
def test_a_closed_terminals_thread_is_let_go(another_terminal, connected, daemon, model, codex):
    pause = Hang(GOING_ON)
    model.script = steps(PLAN, pause)
    if another_terminal:
        codex.terminal()
    terminal = codex.terminal()
    terminal.submit("start")
    thread = model.wait_for(lambda request: request.step == 1).session
    codex.close(terminal)
    pause.release()

    daemon.wait_for_record("session_ended", timeout=60, session=thread, outcome="closed")
    assert daemon.records("nudge"), "one fell due while the thread was still loaded"
    assert_no_nudge(model)


@pytest.mark.parametrize("leave", ["close", "/new"])
def test_a_thread_that_is_left_after_its_turn_is_not_woken(leave, connected, daemon, model, codex):
    codex.configure(thread_unload_delay_secs=4)
    model.script = steps(
        Call("exec_command", cmd="while sleep 0.1; do date; done", yield_time_ms=250), PLAN, "Bye."
    )
    codex.terminal()
    terminal = codex.terminal()
    terminal.submit("start")
    settled = daemon.wait_for_record("turn_settled", background=1)
    time.sleep(SILENCE)  # The turn has been read, and we have let go of the thread.
    if leave == "close":
        codex.close(terminal)
    else:
        terminal.submit("/new")
        terminal.wait_for("Use current Git worktree")
        terminal.press("Enter")
        wait_for(lambda: len(daemon.records("session_started")) == 3, "the new thread")
    daemon.post({"type": "nudge_requested", "team": settled["team"], "member": "codex"})
    daemon.wait_for_record("session_ended", timeout=60, session=settled["session"])
    assert daemon.records("nudge")
    assert_no_nudge(model)


@pytest.mark.parametrize("still_loaded", [False, True])
def test_a_thread_that_is_left_for_an_earlier_one_is_not_woken(still_loaded, connected, daemon, model, codex):
    codex.configure(thread_unload_delay_secs=8)
    model.script = by_prompt({"first": "Hello.", "second": "Bye."})
    terminal = codex.terminal()
    terminal.submit("first")
    earlier = daemon.wait_for_record("turn_settled")["session"]
    terminal.submit("/new")
    terminal.wait_for("Use current Git worktree")
    terminal.press("Enter")
    wait_for(lambda: len(daemon.records("session_started")) == 2, "the new thread")
    left = daemon.records("session_started")[-1]
    terminal.submit("second")
    terminal.wait_for("Bye.")
    if not still_loaded:
        daemon.wait_for_record("session_ended", timeout=60, session=earlier)
    terminal.submit(f"/resume {earlier}")
    wait_for(lambda: len(daemon.records("session_started", session=earlier)) == 2, "the earlier thread")
    seat = {"team": left["team"], "member": "codex"}
    todos = [{"text": "Write it", "status": "pending"}]
    daemon.post({"type": "todos_replaced", "todos": todos, **seat}, {"type": "nudge_requested", **seat})
    daemon.wait_for_record("session_ended", timeout=60, session=left["session"])
    assert daemon.records("nudge")
    assert_no_nudge(model)


def test_a_subagent_is_followed_across_a_restart_and_halted_alone(connected, daemon, model, codex):
    pause = Hang(Shell("echo again"))
    child = steps(pause, Shell("echo again"))
    parent = steps(Call("spawn_agent", message="child"), Hang())
    model.script = by_prompt({"child": child, "start": parent}, default=Shell("echo again"))
    codex.terminal().submit("start")
    thread = model.wait_for("child").session
    daemon.kill()
    daemon.start()
    daemon.wait_for_record("feed_restored")
    pause.release()
    daemon.wait_for_record("trip", timeout=60, session=thread)
    assert_model_is_left_alone(model)
    assert hold(daemon) == "busy"
    assert len(daemon.records("usage", session=thread)) >= 12


def test_errors_are_classed_and_no_secret_is_kept(connected, daemon, model, codex, sandbox, receiver):
    leaks = Leaks(daemon, receiver)
    resets_at = int(time.time()) + 3000
    limit = {"x-codex-primary-used-percent": 100, "x-codex-primary-reset-at": resets_at}
    echo = Shell(f"echo {SECRET}; echo {SECRET[::-1]} | rev")
    model.script = by_prompt({
        "crash": steps(echo, HttpError(500, SECRET)),
        "limit": HttpError(429, SECRET, limit, code="usage_limit_reached"),
        "key": HttpError(401, SECRET),
        "credit": HttpError(429, SECRET, code="insufficient_quota"),
    }, default=HttpError(500, SECRET))  # fmt: skip
    terminal = codex.terminal()
    causes = {"key": "login", "credit": "billing", "limit": "usage_limit", "crash": "outage"}
    for prompt, cause in causes.items():
        sandbox.run(*codex.headless(f"{prompt} {SECRET}"), check=False)
        terminal.submit(f"{prompt} {SECRET}")
        wait_for(lambda cause=cause: len(daemon.records("turn_settled", cause=cause)) >= 2, cause)
    outcomes = [each["outcome"] for each in daemon.records("turn_settled")[:8]]
    assert outcomes == ["fatal"] * 4 + ["rate_limited"] * 2 + ["failed"] * 2
    assert [each["retry_at"] for each in daemon.records("turn_settled", outcome="rate_limited")] == [
        resets_at
    ] * 2
    assert [
        nudge["seq"]
        for nudge in daemon.records("nudge")
        if nudge["seq"] < daemon.records("turn_settled")[7]["seq"]
    ] == []

    assert any(SECRET in result for request in model.requests for result in request.results)
    assert leaks.of(SECRET) == []


def test_a_backlog_is_no_storm_and_a_dead_server_ends_its_threads(daemon, model, codex, sandbox):
    daemon.configure({"policy": QUICK | {"storm_steps": 5, "storm_window": "500ms"}})
    daemon.stop()
    daemon.start()
    terminal = codex.terminal()
    sandbox.run("agentwatchd", "connect", "codex", "--yes")
    pause = Hang(Shell("echo first"))
    model.script = steps(pause, *(Shell(f"sleep 0.2; echo {n}") for n in range(8)), "Done.")
    terminal.submit("start")
    daemon.wait_for_record("turn_started")
    daemon.process.send_signal(signal.SIGSTOP)
    pause.release()
    terminal.wait_for("Done.")
    daemon.process.send_signal(signal.SIGCONT)
    daemon.wait_for_record("turn_settled")
    assert len(daemon.records("step")) == 10
    assert not daemon.records("trip")

    codex.close(terminal)
    sandbox.run("codex", "app-server", "daemon", "stop")
    daemon.wait_for_record("session_ended")
    wait_for_hold(daemon, "offline")
    assert daemon.get("/v1/hosts")["hosts"]["codex"]["feed_up"] is False


def test_the_server_is_noticed_when_it_starts_and_starts_again(daemon, codex, sandbox):
    sandbox.run("agentwatchd", "connect", "codex", "--yes")

    def becomes(up):
        wait_for(lambda: daemon.get("/v1/hosts")["hosts"]["codex"]["feed_up"] is up, f"feed_up {up}", 30)
        time.sleep(0.5)  # Past the quick retries that follow a lost connection.

    for signum in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        server = sandbox.start("codex", "app-server", "--listen", "unix://")
        becomes(True)
        server.stop(signum)
        becomes(False)


def test_a_project_is_supervised_alone(daemon, model, codex, sandbox):
    elsewhere = sandbox.root / "elsewhere"
    sandbox.run("git", "init", "--quiet", elsewhere)
    codex.configure(projects={str(elsewhere): {"trust_level": "trusted"}})
    sandbox.run("agentwatchd", "connect", "codex", "--project", "--yes")
    codex.trust_hooks()
    model.script = by_prompt({"[agentwatchd": REPORT, "start": STALL}, default="Unwatched.")
    outside = codex.terminal(cwd=elsewhere)
    outside.submit("hello")
    outside.wait_for("Unwatched.")
    sandbox.run(*codex.headless("hello"), cwd=elsewhere)
    inside = codex.terminal()
    inside.submit("start")
    inside.wait_for("Reported.")
    assert [each["cwd"] for each in daemon.records("session_started")] == [str(sandbox.project)]
    assert daemon.host_token not in (sandbox.project / ".codex/config.toml").read_text()


@pytest.mark.parametrize("variable", [False, True])
def test_doctor_sees_trust_in_a_linked_home_with_an_odd_state_directory(variable, codex, sandbox):
    codex.config_dir.rename(real := sandbox.home / "dot files")
    codex.config_dir.symlink_to(real)
    sandbox.env |= {"CODEX_HOME": str(codex.config_dir)} if variable else {}
    DaemonProcess(sandbox.root / "état d'été", {}, sandbox.env)  # Its settings are enough.
    sandbox.run("agentwatchd", "connect", "codex", "--yes")
    codex.trust_hooks()
    assert "Codex trusts our hooks" in sandbox.run("agentwatchd", "doctor", check=False).output


def test_a_dead_daemon_is_harmless_and_disconnect_restores_the_settings(daemon, model, codex, sandbox):
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    files = [sandbox.write(".codex/hooks.json", theirs), codex.settings_file]
    codex.settings_file.write_text("# Mine\n" + codex.settings_file.read_text())
    before = [file.read_bytes() for file in files]
    assert "trust" in sandbox.run("agentwatchd", "connect", "codex", "--yes").output
    assert "trusted_hash" not in codex.settings_file.read_text()
    sandbox.run("agentwatchd", "disconnect", "codex", "--yes")
    assert [file.read_bytes() for file in files] == before

    sandbox.run("agentwatchd", "connect", "codex", "--yes")
    codex.trust_hooks()
    daemon.kill()
    model.script = steps(PLAN, Shell("echo hi"), "All done.")
    terminal = codex.terminal()
    terminal.submit("start")
    terminal.wait_for("All done.")
    assert "hook" not in terminal.screen.lower()
    headless = sandbox.run(*codex.headless("start"))
    assert headless.output == "All done.\n"
    assert "Failed" not in headless.error_output


def test_a_stop_plan_mode_and_a_spent_goal_hold(connected, daemon, model, codex):
    goal = Call("create_goal", objective="Finish", token_budget=50)
    scripts = {
        "Stop here": steps(PLAN, f"Agreed. {GOING_ON}"),
        "think": f"Thought. {GOING_ON}",
        "spend": steps(goal, Shell("true"), "Spent."),
    }
    model.script = by_prompt(scripts, default=GOING_ON)
    terminal = codex.terminal()
    terminal.submit("Stop here for today. Do not deploy until I say so.")
    wait_for_hold(daemon, "told_to_stop")
    terminal.press("BTab")
    terminal.submit("think")
    wait_for_hold(daemon, "plan_mode")
    terminal.press("BTab")
    terminal.submit("spend")
    wait_for_hold(daemon, "goal_out_of_budget")
    assert_no_nudge(model)
    terminal.submit("/goal clear")
    model.wait_for("[agentwatchd")


def test_an_outage_is_outlived_though_it_blocks_the_goal_and_a_blocked_goal_holds(
    connected, daemon, model, codex
):
    outage = iter([HttpError(529)] * 2)
    gives_up = steps(Call("get_goal"), Call("update_goal", status="blocked"), GOING_ON)
    scripts = {
        "[agentwatchd": lambda _: next(outage, "Back again."),
        "overnight": steps(Call("create_goal", objective="Finish"), HttpError(529)),
    }
    model.script = by_prompt(scripts, default=gives_up)
    terminal = codex.terminal()
    terminal.submit("overnight")
    terminal.wait_for("Back again.")
    assert len(daemon.records("turn_settled", cause="outage")) >= 2
    terminal.submit("/goal resume")
    wait_for_hold(daemon, "goal_blocked")


def test_a_late_daemon_judges_the_last_turn_and_leaves_a_reopened_thread_alone(
    connected, daemon, model, codex
):
    daemon.stop()
    model.script = by_prompt({"[agentwatchd": f"Woken. {GOING_ON}", "start": GOING_ON})
    terminal = codex.terminal()
    terminal.submit("start")
    terminal.wait_for(GOING_ON)
    daemon.start()
    thread = model.wait_for("[agentwatchd").session
    daemon.post({"type": "paused", "team": (team := daemon.wait_for_record("nudge")["team"])})
    terminal.wait_for("Woken.")
    terminal.submit("/rename Parser work")
    daemon.wait_for_record("session_started", session=thread, title="Parser work")
    codex.close(terminal)
    daemon.wait_for_record("session_ended", timeout=60, session=thread)

    terminal = codex.terminal("resume", thread)
    daemon.post({"type": "resumed", "team": team})
    wait_for_hold(daemon, "reopened")


def test_off_the_server_hooks_warn_and_tell_failures_plan_mode_and_a_kill(
    connected, daemon, model, codex, sandbox
):
    scripts = {"limit": HttpError(429, code="usage_limit_reached"), "think": GOING_ON, "hang": Hang()}
    scripts = {"[agentwatchd": "All done.", "stall": GOING_ON, **scripts}
    scripts["loop"] = lambda request: (
        "Heeded." if request.mentions("[agentwatchd warning") else Shell("false")
    )
    model.script = by_prompt(scripts)
    terminal = codex.terminal("--no-daemon")
    terminal.submit("loop")
    terminal.wait_for("Heeded.")
    assert not daemon.records("trip")
    assert any(call.get("failure") for call in daemon.records("tool_finished"))
    sandbox.run("agentwatchd", "keep-going")
    terminal.submit("stall")
    terminal.wait_for("All done.")
    terminal.submit("limit")
    wait_for_hold(daemon, "rate_limited")
    terminal.press("BTab")
    terminal.submit("think")
    wait_for_hold(daemon, "plan_mode")
    terminal.submit("hang")
    model.wait_for("hang")
    started = daemon.wait_for_record("session_started", wakeable=False)
    os.kill(started["process"]["pid"], signal.SIGKILL)
    daemon.wait_for_record("escalate", reason="session_lost")


def test_a_poll_goes_on_a_warning_is_read_and_a_cap_halts(connected, daemon, model, codex, sandbox):
    daemon.stop()
    daemon.configure({"policy": QUICK | {"repeats": 3, "compactions": 2}})
    daemon.start()
    wait = Shell("true || sleep 10; echo pending")
    scripts = {
        "[agentwatchd warning": "Heeded.",
        "poll": steps(*[wait] * 6, "It is green."),
        "loop": steps(*[Shell("date +%T.%N; false")] * 3, Hang()),
        "spend": steps(Shell("echo 1"), Shell("echo 2"), Shell("echo 3"), Hang()),
    }
    model.script = by_prompt(scripts)
    terminal = codex.terminal()
    terminal.submit("poll")
    terminal.wait_for("It is green.")
    terminal.submit("loop")
    terminal.wait_for("Heeded.")
    for count in (1, 2):
        terminal.submit("/compact")
        wait_for(lambda count=count: len(daemon.records("turn_settled")) == 2 + count)
    team = daemon.wait_for_record("escalate", reason="compaction_loop")["team"]
    assert not daemon.records("trip")

    sandbox.run("agentwatchd", "keep-going", f"{team}/codex", "--max-tokens", "300")
    terminal.submit("spend")
    daemon.wait_for_record("trip", reason="spend")
    terminal.wait_for("interrupted")
    assert len([request for request in model.requests if request.prompt == "spend"]) <= 4
