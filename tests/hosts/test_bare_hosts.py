"""Endings, errors, jobs, spend and loops on the real Gemini CLI, Copilot CLI and Qwen Code."""

import os
import signal
import time
from functools import partial

import pytest

from tests.hosts.harness.dialects import INPUT_TOKENS, OUTPUT_TOKENS
from tests.hosts.harness.script import Call, ExactCall, Hang, HttpError, Shell, Todos, by_prompt, steps
from tests.hosts.harness.terminal import submit_at
from tests.hosts.harness.waiting import PATIENCE, wait_for
from tests.support.daemon import QUICK, DaemonProcess

NUDGE, WARNING = "[agentwatchd ", "[agentwatchd warning]"
HALFWAY, DONE = "Step one is done. Now I will do step two.", "Both steps are finished, and the tests pass."
PER_CALL = INPUT_TOKENS + OUTPUT_TOKENS
QUOTA = HttpError(
    429, "Quota exceeded. Please retry in 7200s.", {"retry-after": "7200"}, "RESOURCE_EXHAUSTED"
)
ALLOW_ALL = {"gemini": "--yolo", "copilot": "--allow-all", "qwen": "--yolo"}


def on(*names):
    return pytest.mark.parametrize("host", names, indirect=True)


every_host = on("gemini", "copilot", "qwen")


@pytest.fixture
def host(request):
    host = request.getfixturevalue(request.param)
    host.name = request.param
    return host


@pytest.fixture
def policy():
    return {}


@pytest.fixture
def daemon(sandbox, host, policy):
    config = {"policy": QUICK | policy, "delivery": {"attempts": 1}, "alerts": {"desktop": False}}
    with DaemonProcess(sandbox.root / "daemon", config, sandbox.env) as daemon:
        sandbox.run("agentwatchd", "connect", host.name, "--yes")
        yield daemon


def wait_for_hold(daemon, hold):
    wait_for(lambda: [member["hold"] for member in daemon.members()] == [hold], f"the hold {hold}")


def take_turn(terminal, daemon, prompt):
    """Gives the record of its end."""
    before = len(daemon.records("turn_settled"))
    submit_at(terminal, daemon, prompt)
    return wait_for(lambda: daemon.records("turn_settled")[before:], f"the end of {prompt!r}")[0]


def alerts(daemon):
    return [record["reason"] for record in daemon.records("escalate")]


def enter_plan_mode(host, terminal):
    if host.name == "copilot":
        terminal.press("BTab")
    else:
        terminal.submit("/plan")
    time.sleep(1)


@every_host
@pytest.mark.parametrize("policy", [{"cooldown": "1s"}])
def test_the_persons_word_a_job_and_a_crash_at_a_terminal(sandbox, model, host, daemon):
    model.script = by_prompt(
        {
            "no file yet": steps(Shell("touch made"), DONE),
            NUDGE: DONE,
            "Stop here": steps(Todos({"Deploy to production": "pending"}), HALFWAY),
            "ponder": Hang(),
        },
        default=HALFWAY,
    )
    terminal = host.terminal(ALLOW_ALL[host.name])
    turn = partial(take_turn, terminal, daemon)

    assert turn("begin")["ending"] == "announces"
    daemon.wait_for_record("escalate", PATIENCE, reason="undeliverable")
    assert daemon.records("session_started")[-1]["wakeable"] is False

    if host.name != "gemini":  # It has no name for a session.
        terminal.submit("/rename Parser: #2")
        time.sleep(1)
    turn("Stop here for today. Do not deploy until I say so.")
    wait_for_hold(daemon, "told_to_stop")
    assert daemon.records("session_started")[-1].get("title") == (
        None if host.name == "gemini" else "Parser: #2"
    )

    # It is nudged on, claims success too early, and is sent back by a check that outlasts a usual hook.
    sandbox.run(
        "agentwatchd", "keep-going", "--until", "test -e made || ! { sleep 6; echo no file $(echo yet); }"
    )
    turn("carry on")
    daemon.wait_for_record("news", PATIENCE, reason="job_done")
    wait_for(lambda: len(daemon.records("delivery", outcome="delivered")) == 2, "both nudges to be confirmed")

    enter_plan_mode(host, terminal)
    turn("sketch it")
    wait_for_hold(daemon, "plan_mode")
    assert (alerts(daemon), len(daemon.records("nudge"))) == (["undeliverable"], 3)

    submit_at(terminal, daemon, "ponder")
    model.wait_for("ponder")
    started = daemon.records("session_started")[-1]
    os.kill(started["process"]["pid"], signal.SIGKILL)
    assert started["session"] in daemon.wait_for_record("escalate", PATIENCE, reason="session_lost")["detail"]

    if host.name != "copilot":  # It fires no hook until something is typed.
        host.terminal("--resume", started["session"])
        wait_for_hold(daemon, "reopened")
        assert len(daemon.records("nudge")) == 3


@every_host
@pytest.mark.parametrize("policy", [{"repeats": 6, "same_failures": 4, "storm_steps": 100}])
def test_a_warning_failures_subagents_usage_and_a_rate_limit_when_headless(sandbox, model, host, daemon):
    delegate = {
        "gemini": Call("invoke_agent", agent_name="generalist", prompt="assist"),
        "copilot": Call(
            "task", agent_type="general-purpose", name="aide", description="Aid", prompt="assist"
        ),
        "qwen": Call("agent", description="Aid", prompt="assist", subagent_type="general-purpose"),
    }[host.name]
    finish = Call("complete_task", result={"response": "Assisted."}) if host.name == "gemini" else "Assisted."
    # Two in turn, which the hosts' own detectors let through.
    polls = [Shell(f"echo {n % 2} took 0.$$s") for n in range(6)]
    failures = [Shell(f"sh -c 'echo denied; exit 3' {n}") for n in range(4)]
    error = QUOTA if host.name != "qwen" else HttpError(402)  # Qwen Code would wait a 429 out.
    model.script = by_prompt(
        {"assist": steps(Shell("echo aid"), finish), "begin": steps(*polls, *failures, delegate, error)}
    )
    sandbox.run(*host.headless("begin"), check=False)
    daemon.wait_for_record("session_ended", PATIENCE, session=daemon.records("session_started")[0]["session"])

    assert sum(WARNING in text for text in (each.text for each in model.requests[-1].messages)) == 1
    assert "same_failure" in alerts(daemon) and not daemon.records("trip")
    [settled] = daemon.records("turn_settled")
    assert settled["outcome"] == ("fatal" if host.name == "qwen" else "rate_limited")
    assert host.name == "qwen" or settled["retry_at"]
    answered = [each for each in model.requests + model.side_requests if each.reply is not error]
    wait_for(lambda: len(daemon.records("usage")) >= len(answered), "every call's usage")
    assert [each["input"] + each["output"] for each in daemon.records("usage")] == [PER_CALL] * len(answered)


@every_host
@pytest.mark.parametrize("policy", [{"max_tokens": 3 * PER_CALL}])
def test_a_cap_halts_within_one_model_call(sandbox, model, host, daemon):
    model.script, model.pace = lambda request: Shell(f"echo {request.step}"), 0.5
    sandbox.run(*host.headless("begin"), check=False)
    assert [trip["reason"] for trip in daemon.records("trip")] == ["spend"]
    assert len(model.requests) in (3, 4)


@on("gemini", "qwen")
@pytest.mark.parametrize("policy", [{"idle_turns": 5}])
def test_another_tools_stop_hook_cannot_spin_it_for_ever(model, host, daemon):
    event, decision = ("AfterAgent", "deny") if host.name == "gemini" else ("Stop", "block")
    command = f"""echo '{{"decision": "{decision}", "reason": "Again."}}'"""
    host.configure(hooks={event: [{"hooks": [{"type": "command", "command": command}]}]})
    model.script = lambda _request: f"Round {len(model.requests)} is finished."
    submit_at(terminal := host.terminal(), daemon, "begin")
    terminal.wait_for("agentwatchd halted this session (idle_turns)")
    assert len(model.requests) == 6


@on("gemini")
def test_geminis_error_is_resumed_in_a_job_and_its_quota_is_a_rate_limit(sandbox, model, host, daemon):
    model.script = by_prompt({NUDGE: DONE, "begin": HttpError(400), "again": QUOTA})
    sandbox.run("agentwatchd", "keep-going")
    submit_at(terminal := host.terminal(), daemon, "begin")
    daemon.wait_for_record("news", PATIENCE, reason="job_done")
    submit_at(terminal, daemon, "again")
    terminal.wait_for("Stop")
    time.sleep(1)  # A dialog ignores keys at first.
    terminal.press("Up", "Enter")
    assert daemon.wait_for_record("turn_settled", PATIENCE, outcome="rate_limited")["retry_at"]
    assert [nudge["reason"] for nudge in daemon.records("nudge")] == ["resume_after_error"]


@on("copilot")
@pytest.mark.parametrize(
    "policy", [{"nudges_per_fingerprint": 20, "nudges_without_progress": 20, "cooldown": "1s"}]
)
def test_copilot_is_adopted_late_takes_eight_nudges_and_waits_for_its_plan(sandbox, model, host, daemon):
    model.script = by_prompt({"sketch": ExactCall("exit_plan_mode", summary="Write it.")}, default=HALFWAY)
    daemon.stop()
    terminal = host.terminal()
    terminal.submit("begin")
    wait_for(
        lambda: any("agentStop" in each.read_text() for each in host.config_dir.rglob("events.jsonl")), "Stop"
    )
    daemon.start()
    assert daemon.wait_for_record("turn_settled", PATIENCE)["ending"] == "announces"
    daemon.wait_for_record("escalate", PATIENCE, reason="undeliverable")

    sandbox.run("agentwatchd", "keep-going")
    submit_at(terminal, daemon, "carry on")
    wait_for(lambda: alerts(daemon) == ["undeliverable"] * 2, "the ninth nudge to be escalated")
    nudged = [request for request in model.requests if NUDGE in request.prompt]
    assert len(daemon.records("delivery", outcome="delivered")) == len(nudged) == 8

    enter_plan_mode(host, terminal)
    submit_at(terminal, daemon, "sketch it")
    wait_for_hold(daemon, "waiting_on_human")


@on("qwen")
def test_qwens_background_shell_holds_nudges_only_if_it_still_runs(sandbox, model, host, daemon):
    serve = Call("run_shell_command", command="while [ ! -e over ]; do sleep 0.2; done", is_background=True)
    finish = Shell("touch over; timeout 2 tail -f /dev/null")
    model.script = by_prompt({NUDGE: DONE, "serve": steps(serve, HALFWAY), "finish": steps(finish, HALFWAY)})
    terminal = host.terminal("--yolo", "--input-file", sandbox.write("input.jsonl", ""))
    take_turn(terminal, daemon, "serve")
    wait_for_hold(daemon, "background_work")
    assert daemon.records("session_started")[-1]["wakeable"] is True
    take_turn(terminal, daemon, "finish")
    terminal.wait_for(DONE)
