"""The real Claude Code, connected to the real daemon."""

import os
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.hosts.claude_helpers import (
    NUDGE,
    PATIENT,
    QUIET,
    REPORTING,
    STALLED,
    STALLING,
    approve,
    delegate,
    nudges,
    origins,
    record,
    starter,
    still_working,
    wait_for_hold,
)
from tests.hosts.harness.claude import create_task, member, spawn_teammate, update_task
from tests.hosts.harness.leaks import Leaks
from tests.hosts.harness.script import Call, ExactCall, Hang, HttpError, Reply, Shell, by_prompt, steps
from tests.hosts.harness.waiting import wait_for
from tests.support.daemon import QUICK

start = pytest.fixture(starter)


@pytest.mark.parametrize("scope", [(), ("--project",)], ids=["user", "project"])
def test_an_idle_session_is_woken_once_and_reports(start, sandbox, claude, model, scope):
    claude.configure(theme="dark")
    before = claude.settings_file.read_text()
    daemon = start(*scope)
    model.script = by_prompt({"Begin": STALLING, NUDGE: REPORTING})
    terminal = claude.terminal()
    terminal.submit("Begin")
    assert record(daemon, "accept")["state"] == "still_working"
    terminal.wait_for("Reported.")
    assert record(daemon, "delivery")["outcome"] == "delivered"
    time.sleep(QUIET)
    assert len(nudges(model)) == 1
    assert "Write the parser" in nudges(model)[0].prompt
    assert origins(daemon) == ["person", "nudge"]
    checks = sandbox.run("agentwatchd", "doctor", "claude").output
    assert "wake-up" in checks

    terminal.submit("/exit")
    assert record(daemon, "session_ended")["outcome"] == "closed"
    terminal.wait_for_exit()
    sandbox.run("agentwatchd", "disconnect", "claude", "--yes", *scope)
    assert claude.settings_file.read_text() == before
    assert "agentwatchd" not in (sandbox.home / ".claude.json").read_text()
    assert not (sandbox.project / ".claude").exists()


def test_a_person_is_not_overridden(start, claude, model):
    """Esc, a permission prompt, a question, background work and a crash, in one session."""
    daemon = start()
    model.script = by_prompt(
        {
            "Think": steps(create_task("Write the parser"), Hang()),
            "Write": steps(Shell("touch made; sleep 2"), "Which of the two do you want?"),
            "Serve": steps(Call("Bash", command="sleep 600", run_in_background=True), STALLED),
        }
    )
    terminal = claude.terminal(allow=())

    def stays(hold):
        assert wait_for_hold(daemon, hold)
        time.sleep(QUIET)
        assert wait_for_hold(daemon, hold)
        assert not daemon.records("nudge")

    terminal.submit("Think")
    model.wait_for(lambda request: isinstance(request.reply, Hang))
    terminal.press("Escape")
    stays("interrupted")
    terminal.press("C-u")

    terminal.submit("Write it")
    stays("waiting_on_human")
    terminal.press("Escape")
    wait_for_hold(daemon, "interrupted")

    terminal.submit("Write it now")
    wait_for_hold(daemon, "waiting_on_human")
    approve(terminal)
    stays("asked")

    terminal.submit("Serve")
    stays("background_work")
    assert origins(daemon) == ["person"] * 4

    [status] = claude.config_dir.glob("sessions/*.json")
    os.kill(int(status.stem), signal.SIGKILL)
    assert record(daemon, "session_ended")["outcome"] == "lost"


def test_an_esc_is_not_undone_by_a_subagent_that_wakes_its_parent(start, claude, model):
    daemon = start()
    child = Hang()
    parent = steps(create_task("Write the parser"), delegate("Look around"), Hang())
    work = by_prompt({"Begin": parent, "Look around": child})
    model.script = lambda request: "Noted." if request.mentions("<task-notification>") else work
    terminal = claude.terminal()
    terminal.submit("Begin")
    wait_for(lambda: sum(isinstance(request.reply, Hang) for request in model.requests) == 2)
    terminal.press("Escape")
    time.sleep(1)
    child.release()
    wait_for_hold(daemon, "interrupted")
    time.sleep(QUIET)
    assert not daemon.records("nudge")


def test_a_loop_is_halted_and_parallel_calls_are_not(start, sandbox, claude, model):
    daemon = start(storm_window="60s", **PATIENT)
    files = [sandbox.write(sandbox.project / f"{number}.txt", "text") for number in range(40)]
    child = Hang()
    model.script = by_prompt(
        {
            "Read all": steps([Call("Read", file_path=str(file)) for file in files], "All read."),
            "Spin": steps(delegate("Look around"), lambda request: Shell(f"echo {request.step}")),
            "Look around": child,
        },
        default="Going on.",
    )
    terminal = claude.terminal()
    terminal.submit("Read all")
    record(daemon, "turn_settled")
    assert len(daemon.records("step")) == 1
    assert not daemon.records("trip")

    terminal.submit("Spin")
    trip = record(daemon, "trip", reason="step_storm")
    terminal.wait_for("agentwatchd halted this session")
    asked = len(model.requests)
    assert sum("Spin" in request.prompt for request in model.requests) <= 32
    child.release()
    record(daemon, "turn_started", origin="host", session=trip["session"])
    terminal.submit("Carry on")
    time.sleep(QUIET)
    assert len(model.requests) == asked

    sandbox.run("agentwatchd", "reset", f"{trip['team']}/{trip['member']}")
    terminal.submit("Carry on now")
    terminal.wait_for("Going on.")


@pytest.mark.parametrize("mode", [None, "in-process", "tmux"], ids=["subagent", "in-process", "tmux"])
def test_a_looping_agent_is_halted_alone(start, claude, model, mode):
    daemon = start(**PATIENT)
    begin = steps(spawn_teammate("alice", "Spin.") if mode else delegate("Spin."), "Started.")
    model.script = by_prompt({"Begin": begin, "Spin.": Shell("echo again"), "Hello": "Still here."})
    terminal = claude.team(mode) if mode else claude.terminal()
    terminal.submit("Begin")
    trip = record(daemon, "trip", reason="repetition", member="alice" if mode else "claude")
    assert trip["session"] != daemon.records("session_started")[0]["session"]
    terminal.submit("Hello")
    model.wait_for(lambda request: request.reply == "Still here.")
    time.sleep(QUIET)
    assert sum(isinstance(request.reply, Shell) for request in model.requests) == 13


def test_a_dead_daemon_is_harmless_and_catches_up(start, claude, model):
    daemon = start(**PATIENT)
    model.script = by_prompt(
        {
            "Begin": STALLING,
            "Think": Hang(),
            "Proceed": steps(Shell("echo hi"), f"Went on. {STALLED}"),
            NUDGE: REPORTING,
        }
    )
    terminal = claude.terminal()
    terminal.submit("Begin")
    record(daemon, "turn_settled")
    daemon.kill()
    terminal.submit("Think")
    model.wait_for("Think")
    terminal.press("Escape")
    time.sleep(1)
    terminal.press("C-u")
    daemon.configure({"policy": QUICK})
    daemon.start()
    wait_for_hold(daemon, "interrupted")
    time.sleep(QUIET)
    assert not nudges(model)

    daemon.kill()
    terminal.submit("Proceed")
    terminal.wait_for("Went on.")
    wait_for(lambda: "hook" not in terminal.screen.lower(), "a screen with no notice of a failed hook")
    daemon.start()
    record(daemon, "accept")
    assert len(nudges(model)) == 1


def test_a_hung_daemon_delays_a_turn_and_breaks_nothing(start, claude, model):
    daemon = start(storm_steps=2, storm_window="500ms")
    model.script = by_prompt(
        {"Begin": steps(create_task("Write"), *[ExactCall("None")] * 3, STALLED), NUDGE: REPORTING}
    )
    terminal = claude.terminal()
    terminal.submit("Hello")
    record(daemon, "turn_settled")
    daemon.process.send_signal(signal.SIGSTOP)
    terminal.submit("Begin")
    terminal.wait_for(STALLED)
    time.sleep(1)
    daemon.process.send_signal(signal.SIGCONT)
    record(daemon, "accept")
    assert not daemon.records("trip")
    wait_for(lambda: "hook" not in terminal.screen.lower(), "a screen with no notice of a failed hook")


@pytest.mark.parametrize("mode", ["in-process", "tmux"])
def test_only_the_stalled_teammate_is_nudged(start, claude, model, mode):
    daemon = start()
    slow = Hang(update_task(2, status="completed"))
    lead = steps(
        create_task("Write the parser"),
        create_task("Write the manual"),
        spawn_teammate("alice", "Parse."),
        spawn_teammate("bob", "Document."),
        "Spawned.",
    )
    model.script = by_prompt(
        {
            NUDGE: REPORTING,
            "Form a team": lead,
            "Add more": steps(create_task("Test it"), update_task(3, owner="team-lead"), "Added."),
            "Hand out": steps(create_task("Ship it"), update_task(4, owner="alice"), "Handed out."),
            "Parse.": steps(update_task(1, status="in_progress", owner="alice"), "Pausing."),
            "Document.": steps(update_task(2, status="in_progress", owner="bob"), slow, "Finished."),
        }
    )
    terminal = claude.team(mode)
    terminal.submit("Form a team")
    record(daemon, "accept", member="alice")
    record(daemon, "delivery", member="alice", outcome="delivered")
    wait_for_hold(daemon, "busy", "bob")
    slow.release()
    record(daemon, "turn_settled", member="bob")
    time.sleep(QUIET)
    assert [member(request) for request in nudges(model)] == ["alice"]
    assert origins(daemon, member="alice").count("nudge") == 1
    [team] = claude.teams()
    assert {(each["team"], each["member"]) for each in daemon.members()} == {
        (team["name"], name) for name in ("team-lead", "alice", "bob")
    }

    terminal.submit("/clear")
    wait_for(lambda: len(sessions_of(daemon, "team-lead")) == 2)
    terminal.submit("Add more")
    record(daemon, "accept", member="team-lead", team=team["name"])

    terminal.submit("Hand out")
    wait_for(lambda: len(daemon.records("accept", member="alice", team=team["name"])) == 2)
    assert len(sessions_of(daemon, "team-lead")) == 2


@pytest.mark.parametrize("mode", ["in-process", "tmux"])
def test_a_team_at_a_permission_prompt_and_after_esc(start, claude, model, mode):
    daemon = start()
    hang = Hang()
    model.script = by_prompt(
        {
            "Form a team": steps(create_task("Parse"), spawn_teammate("alice", "Parse."), "Spawned."),
            "Parse.": steps(update_task(1, status="in_progress", owner="alice"), Shell("touch made"), hang),
            "Take one": steps(create_task("Test"), update_task(2, owner="team-lead"), Hang()),
        }
    )
    terminal = claude.team(mode, allow=())
    terminal.submit("Form a team")
    wait_for_hold(daemon, "waiting_on_human", "alice")
    approve(terminal)
    wait_for_hold(daemon, "busy", "alice")

    terminal.submit("Take one")
    model.wait_for(lambda request: "Take one" in request.prompt and request.step == 2)
    terminal.press("Escape")
    wait_for_hold(daemon, "interrupted", "team-lead")
    time.sleep(QUIET)
    assert not nudges(model)


def test_a_pane_teammate_is_found_after_a_restart_and_its_crash_noticed(start, claude, model):
    daemon = start(**PATIENT)
    model.script = by_prompt({"Form a team": steps(spawn_teammate("alice", "Rest."), "Spawned.")}, "Resting.")
    claude.team("tmux").submit("Form a team")
    record(daemon, "turn_settled", member="alice")
    daemon.kill()
    daemon.start()
    time.sleep(QUIET)
    assert not daemon.records("session_ended")
    [alice] = [each for each in psutil.Process().children(recursive=True) if is_pane_teammate(each)]
    alice.kill()
    assert record(daemon, "session_ended", member="alice")["outcome"] == "lost"


def sessions_of(daemon, name):
    return {each["session"] for each in daemon.records("session_started", member=name)}


def is_pane_teammate(process):
    with suppress(psutil.Error):
        return "--agent-name" in process.cmdline()


@pytest.mark.parametrize("case", ["accepted", "lead"])
def test_bypassing_permissions_with_a_better_way_in_than_the_waiter(start, claude, model, case):
    claude.configure(skipDangerousModePermissionPrompt=True)
    if case == "accepted":
        claude.configure(crossSessionInbound="accept")
    daemon = start()
    leading = steps(
        create_task("Plan"), update_task(1, owner="team-lead"), spawn_teammate("bob", "Rest."), "Led."
    )
    model.script = by_prompt({NUDGE: REPORTING, "Begin": leading if case == "lead" else STALLING})
    claude.give_up_root()
    options = {"mode": "bypassPermissions"}
    terminal = claude.team("in-process", **options) if case == "lead" else claude.terminal(**options)
    terminal.submit("Begin")
    record(daemon, "accept")
    record(daemon, "delivery", outcome="delivered")
    assert len(nudges(model)) == 1
    assert "Woken by" not in terminal.screen


def test_a_headless_run_is_left_alone_outside_run(start, sandbox, claude, model):
    daemon = start()
    model.script = by_prompt({"Begin": steps(create_task("Write"), Reply(STALLED, delay=1))})
    assert sandbox.run(*claude.headless("Begin")).output == f"{STALLED}\n"
    record(daemon, "session_ended")
    assert daemon.records("session_started", headless=True)
    assert not daemon.records("nudge")


@pytest.mark.parametrize("daemon_state", ["connected", "running", "none"])
def test_run_nudges_at_the_stop_hook(start, sandbox, claude, model, daemon_state):
    daemon = start(connect=daemon_state == "connected")
    if daemon_state == "none":
        daemon.stop()
    finishing = steps(Call("sync_status"), still_working, update_task(1, status="completed"), "Finished.")
    model.script = by_prompt({"Begin": STALLING, NUDGE: finishing})
    done = sandbox.run("agentwatchd", "run", "--", "claude", "--permission-mode=manual", "-p", "Begin")
    assert done.output == "Finished.\n"
    assert len(nudges(model)) == 1
    assert model.requests[-1].result_json(1)["accepted"]
    assert claude.settings_file.exists() == (daemon_state == "connected")


def test_run_refuses_the_terminal_app(sandbox, claude):
    terminal = sandbox.terminal("agentwatchd", "run", "--", "claude", "Begin")
    assert terminal.wait_for_exit() == 125
    assert "agentwatchd connect claude" in terminal.screen


def test_run_halts_a_loop(sandbox, claude, model):
    model.script = steps(Shell("echo again"))
    done = sandbox.run("agentwatchd", "run", "--", *claude.headless("Spin"), check=False)
    assert done.returncode == 90
    assert "repetition" in done.error_output
    assert len(model.requests) == 13


def test_no_content_is_kept(start, sandbox, claude, model, receiver):
    daemon, secret = start(), "hunter2-planted-secret"
    leaks = Leaks(daemon, receiver)
    failure = HttpError(400, f"Refused: {secret}")
    calls = [Shell(f"echo {secret}"), Shell(f"ls /{secret}"), ExactCall("Unknown", key=secret)]
    model.script = steps(
        ExactCall("TaskCreate", subject="Write", description=secret), Reply(secret, calls), failure
    )
    claude.terminal().submit(f"The key is {secret}")
    record(daemon, "turn_settled", outcome="failed")
    assert sum(secret in result for result in model.requests[2].results) == 2
    record(daemon, "delivery")
    assert leaks.of(secret) == []
