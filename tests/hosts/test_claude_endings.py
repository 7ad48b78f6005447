"""The real Claude Code: a person's word, and a provider's errors."""

import os
import signal
import time

import pytest

from tests.hosts.claude_helpers import (
    NUDGE,
    QUIET,
    STALLED,
    nudges,
    origins,
    record,
    starter,
    take_turn,
    wait_for_hold,
)
from tests.hosts.harness.claude import create_task, usage_limit
from tests.hosts.harness.script import REFUSAL, Call, Hang, HttpError, Shell, by_prompt, steps
from tests.hosts.harness.waiting import wait_for

start = pytest.fixture(starter)


def report_blocked(request):
    status = request.result_json()
    proof = {key: status[key] for key in ("agendaFingerprint", "reportToken")}
    return Call("sync_report", proof, state="blocked", note="My user told me to stop")


def test_a_persons_word_wins(start, claude, model):
    """Told to stop, also in mid-turn and unheard; a `blocked` report; a reopened session; plan mode."""
    daemon, working = start(), Hang(Shell("true"))
    model.script = by_prompt(
        {
            "Stop here": steps(create_task("Deploy to production"), STALLED),
            "Begin": steps(create_task("Write the parser"), STALLED),
            "Work": steps(working, STALLED),
            NUDGE: steps(Call("sync_status"), report_blocked, STALLED),
        },
        default=STALLED,
    )

    def stays(hold, nudged):
        wait_for_hold(daemon, hold)
        time.sleep(QUIET)
        assert len(daemon.records("nudge")) == len(nudges(model)) == nudged

    terminal = claude.terminal()
    take_turn(daemon, terminal, "Stop here for today. Do not deploy until I say so.")
    stays("told_to_stop", 0)

    terminal.submit("Begin")
    stays("reported_blocked", 1)
    assert len(daemon.records("escalate")) <= 1

    terminal.submit("Work on")
    model.wait_for("Work on")
    wait_for_hold(daemon, "busy")
    daemon.kill()
    terminal.submit("Stop here after this step.")
    working.release()
    wait_for(lambda: claude.status()["status"] == "idle")
    daemon.start()
    stays("told_to_stop", 1)

    daemon.post({"type": "all_paused"})
    take_turn(daemon, terminal, "Go on")
    terminal.submit("/exit")
    terminal.wait_for_exit()
    terminal = claude.terminal("--continue", mode="plan")
    record(daemon, "session_started", resumed=True)
    daemon.post({"type": "all_paused", "until": 1})
    stays("reopened", 1)

    take_turn(daemon, terminal, "Think it through")
    stays("plan_mode", 1)


def test_errors_with_no_list(start, sandbox, claude, model):
    """More 529s than a budget has nudges; errors that no nudge mends; a crash in mid-turn."""
    sandbox.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    daemon = start(max_resume_wait="300ms")
    claude.subscribe()
    overloaded = HttpError(529, "Overloaded", code="overloaded_error")
    model.script = lambda _: overloaded if len(model.requests) <= 6 else "All done."
    terminal = claude.terminal()
    terminal.submit("Begin")
    record(daemon, "turn_settled", outcome="completed")
    assert origins(daemon) == ["person"] + ["nudge"] * 6
    assert not daemon.records("escalate")

    too_long = "prompt is too long: 1200000 tokens > 1000000 maximum"
    capped = "You have reached your specified workspace API usage limits. Raise your spend limit."
    fatal = {
        "context": HttpError(400, too_long, code="invalid_request_error"),
        "refusal": REFUSAL,
        "billing": HttpError(429, capped, {"x-should-retry": "false"}),
    }
    for cause, reply in fatal.items():
        model.script = model.side_script = reply
        ending = take_turn(daemon, terminal, f"Try {cause}")
        assert (ending["outcome"], ending["cause"]) == ("fatal", cause)
        wait_for_hold(daemon, "host_error")
    time.sleep(QUIET)
    assert len(daemon.records("nudge")) == 6
    assert {each["reason"] for each in daemon.records("escalate")} == {"host_error"}

    model.script = Hang()
    terminal.submit("Think")
    wait_for_hold(daemon, "busy")
    status = claude.status()
    os.kill(status["pid"], signal.SIGKILL)
    lost = record(daemon, "escalate", reason="session_lost")
    explained = sandbox.run("agentwatchd", "explain", f"{lost['team']}/{lost['member']}").output
    assert f"claude --resume {status['sessionId']}" in explained


def test_a_usage_limit_is_waited_out_and_the_esc_that_cancels_is_obeyed(start, claude, model):
    daemon = start(reset_margin="100ms", host_resume_wait="2s")
    claude.subscribe()
    terminal = claude.terminal()

    def hit_limit(seconds):
        resets_at = int(time.time()) + seconds
        model.script = lambda _: usage_limit(resets_at) if time.time() < resets_at else "All done."
        terminal.submit("Begin")
        wait_for(lambda: any(each.get("host_resumes") for each in daemon.records("turn_settled")[told:]))
        terminal.wait_for("esc to cancel")
        return resets_at

    told = 0
    resets_at = hit_limit(12)
    wait_for_hold(daemon, "rate_limited")
    terminal.press("Escape")
    wait_for_hold(daemon, "interrupted")
    time.sleep(max(resets_at + 2 - time.time(), 0) + QUIET)
    assert len(model.requests) == 1

    told = len(daemon.records("turn_settled"))
    resets_at = hit_limit(8)
    record(daemon, "turn_settled", outcome="completed")
    assert len(model.requests) == 3
    assert model.requests[-1].time - time.monotonic() + time.time() >= resets_at
