"""The real Claude Code, left alone: permissions bypassed, a cap on spend, a daemon that starts late."""

import os
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.hosts.claude_helpers import (
    NUDGE,
    QUIET,
    STALLED,
    delegate,
    nudges,
    origins,
    record,
    starter,
    take_turn,
    wait_for_hold,
)
from tests.hosts.harness.dialects import INPUT_TOKENS, OUTPUT_TOKENS
from tests.hosts.harness.script import Hang, HttpError, Reply, Shell, by_prompt, steps
from tests.hosts.harness.waiting import wait_for

start = pytest.fixture(starter)
PER_CALL = INPUT_TOKENS + OUTPUT_TOKENS


def waiters(sandbox):
    def is_waiter(process):
        with suppress(psutil.Error):
            return any(word.startswith(str(sandbox.root)) and "waiter" in word for word in process.cmdline())

    return list(filter(is_waiter, psutil.Process().children(recursive=True)))


def test_a_session_that_bypasses_permissions_is_woken(start, sandbox, claude, model):
    """After a stall, a failed turn, a restart and an Esc, with one waiter that goes when its session does."""
    sandbox.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    claude.configure(skipDangerousModePermissionPrompt=True)
    daemon = start()
    model.script = by_prompt(
        {
            NUDGE: "All done.",
            "Begin": steps(Shell("claude -p Nested"), STALLED),
            "Fail": HttpError(529),
            "Think": Hang(),
        }
    )
    claude.give_up_root()
    terminal = claude.terminal("--dangerously-skip-permissions", mode="bypassPermissions")
    session = record(daemon, "session_started")

    def was_woken(times):
        wait_for(lambda: len(daemon.records("delivery", outcome="delivered")) == times, "a delivery")
        wait_for(lambda: len(nudges(model)) == times and claude.status()["status"] == "idle")
        wait_for(lambda: len(waiters(sandbox)) == 1, "one waiter")
        assert "Held" not in terminal.screen

    terminal.submit("Begin")
    was_woken(1)
    assert model.wait_for(lambda request: request.results).results == ["OK."]
    assert daemon.records("nudge")[0]["text"] in nudges(model)[0].prompt
    assert origins(daemon, session=session["session"]) == ["person", "nudge"]

    daemon.kill()
    daemon.start()
    terminal.submit("Fail")
    was_woken(2)

    terminal.submit("Think")
    model.wait_for("Think")
    terminal.press("Escape")
    wait_for_hold(daemon, "interrupted")
    sandbox.run("agentwatchd", "nudge", f"{session['team']}/{session['member']}")
    was_woken(3)
    assert not daemon.records("escalate")
    assert not daemon.records("session_started", wakeable=False)

    os.kill(claude.status()["pid"], signal.SIGKILL)
    wait_for(lambda: not waiters(sandbox), "the waiter to go")


def test_a_stall_from_before_the_daemon_is_found_and_spend_is_capped(start, sandbox, claude, model):
    daemon = start()
    daemon.stop()
    work = Reply("Working.", [Shell("echo $RANDOM"), Shell("true")], delay=0.3)
    model.script = by_prompt(
        {NUDGE: "All done.", "Begin": STALLED, "Delegate": steps(delegate("Look"), "Started."), "Work": work},
        default=steps(Shell("true"), "Looked."),
    )
    terminal = claude.terminal("--name=parser")
    terminal.submit("Begin")
    terminal.wait_for(STALLED)
    daemon.start()
    record(daemon, "delivery", outcome="delivered")
    session = record(daemon, "session_started")
    assert (session["title"], session["pane"]) == ("parser", terminal.id)

    def counted_once():
        wait_for(lambda: len(daemon.records("usage")) >= len(model.requests), "every call to be counted")
        time.sleep(QUIET)
        usage = daemon.records("usage")
        assert sum(each["input"] + each["output"] for each in usage) == PER_CALL * len(model.requests)

    wait_for(lambda: len(daemon.records("turn_settled")) == 2)
    take_turn(daemon, terminal, "Delegate")
    record(daemon, "session_ended")
    assert record(daemon, "session_started", parent=session["session"])["title"] == "general-purpose"
    wait_for(lambda: origins(daemon, session=session["session"])[-1] == "host")
    wait_for(lambda: claude.status()["status"] == "idle")
    daemon.kill()
    daemon.start()
    counted_once()

    before = len(model.requests)
    sandbox.run("agentwatchd", "keep-going", "--max-tokens", 4 * PER_CALL)
    terminal.submit("Work")
    record(daemon, "trip", reason="spend")
    counted_once()
    assert len(model.requests) - before in (4, 5)
