"""The real Claude Code in the loops that people report, and in honest waiting."""

import re
import time

import pytest

from tests.hosts.claude_helpers import NUDGE, PATIENT, QUIET, delegate, record, starter, take_turn
from tests.hosts.harness.claude import create_task, member, spawn_teammate, update_task
from tests.hosts.harness.script import Call, ExactCall, Hang, Shell, by_prompt, steps
from tests.hosts.harness.waiting import wait_for

start = pytest.fixture(starter)
WARNING = "[agentwatchd warning]"


def flip_an_edit(file):
    def script(request):
        old, new = ("one", "two") if request.step % 4 == 1 else ("two", "one")
        if request.step % 2:
            return Call("Edit", file_path=str(file), old_string=old, new_string=new)
        return (
            Shell('echo "1 failed in 0.$RANDOM"s; false')
            if request.step
            else Call("Read", file_path=str(file))
        )

    return script


def create_and_delete(request):
    if request.step % 2 == 0:
        return create_task("Check")
    return update_task(re.search(r"#(\d+)", request.results[-1])[1], status="deleted")


def test_loops_in_disguise_are_halted_and_honest_work_is_not(start, sandbox, claude, model):
    daemon = start(repeats=3, storm_steps=1000, wait_call="200ms", **PATIENT)
    file = sandbox.write(sandbox.project / "code.txt", "one")
    loops = {
        "Flip": flip_an_edit(file),
        "Describe": lambda request: Call("Bash", command="echo same", description=f"Look {request.step}"),
        "Fail slowly": Shell("sleep 0.3; false"),
        "Churn": create_and_delete,
        "Read again": Call("Read", file_path=str(file)),
    }
    honest = {
        "Heed": lambda request: "I am stuck." if request.mentions(WARNING) else Shell("echo again"),
        "Poll": steps(*[Shell("sleep 5; echo pending")] * 4, "CI is green."),
    }
    model.script = by_prompt(loops | honest, default="All done.")
    terminal = claude.terminal(allow=("Bash", "Edit"))
    take_turn(daemon, terminal, "Heed")
    assert len(model.requests) == 4
    take_turn(daemon, terminal, "Poll")
    assert not daemon.records("trip")

    for number, name in enumerate(loops):
        terminal.submit(name)
        trip = wait_for(lambda: daemon.records("trip")[number:], f"a trip for {name!r}")[0]  # noqa: B023
        assert (trip["reason"], trip["evidence"]["count"]) == ("repetition", 3)
        wait_for(lambda: claude.status()["status"] == "idle")
        assert sum(name in request.prompt for request in model.requests) <= 8
        daemon.post({"type": "breaker_reset", "team": trip["team"], "member": trip["member"]})
        model.wait_for(lambda request: NUDGE in request.prompt and name in request.prompts[-2])  # noqa: B023
        wait_for(lambda: claude.status()["status"] == "idle")


def test_another_tools_stop_hook_is_overridden(start, claude, model):
    block = """echo '{"decision": "block", "reason": "Keep at it"}'"""
    claude.configure(hooks={"Stop": [{"hooks": [{"type": "command", "command": block}]}]})
    daemon = start(idle_turns=4, **PATIENT)
    model.script = lambda _: Shell("echo again") if len(model.requests) % 2 else "Nothing is left."
    claude.terminal().submit("Begin")
    record(daemon, "trip", reason="idle_turns")
    time.sleep(QUIET)
    assert len(model.requests) == 2 * 5


def test_teammates_who_thank_each_other_are_halted(start, claude, model):
    daemon = start(idle_turns=4, **PATIENT)

    def script(request):
        if (name := member(request)) == "team-lead":
            spawn = steps([spawn_teammate("alice", "Rest."), spawn_teammate("bob", "Rest.")], "Spawned.")
            return by_prompt({"Begin": spawn}, default="Noted.")
        words = f"Thank you, {len(model.requests)} times"
        other = "bob" if name == "alice" else "alice"
        return steps(ExactCall("SendMessage", to=other, summary="Thanks", message=words), "Sent.")

    def has_gone_quiet():
        return time.monotonic() - model.requests[-1].time > QUIET

    model.script = script
    claude.team("in-process").submit("Begin")
    assert record(daemon, "trip", reason="idle_turns")["member"] in ("alice", "bob")
    wait_for(has_gone_quiet, "the thanks to end")
    assert sum(member(request) != "team-lead" for request in model.requests) <= 30


def test_endless_subagents_and_a_hung_one_are_reported(start, claude, model):
    daemon = start(subagents=5, turn_hung_after="4s", **PATIENT)
    model.script = by_prompt(
        {
            "Begin": steps(delegate("Hang"), delegate("Toil"), *[delegate("Look")] * 3, "Started."),
            "Hang": Hang(),
            "Toil": lambda request: Shell(f"sleep 1; echo {request.step}"),
        }
    )
    claude.terminal().submit("Begin")
    record(daemon, "escalate", reason="subagent_storm")
    hung = record(daemon, "escalate", reason="turn_hung")
    assert "general-purpose" in str(hung)
    assert not daemon.records("trip")
