"""Loops that hide behind noise are caught, and honest waiting is not."""

from tests.conformance.drivers import every_host
from tests.support.waiting import wait_for


@every_host
def test_times_and_process_ids_do_not_hide_a_loop(session):
    session.prompt()
    for n in range(14):
        session.tool("make test", output=f"12:00:{n:02} pid {4000 + n}: 1 failed in 0.{n}s")
    assert session.wait_for("trip")["reason"] == "repetition"


@every_host
def test_a_rising_count_and_a_poll_that_sleeps_are_no_loop(session):
    session.prompt()
    for _ in range(14):
        session.tool("sleep 10; sh ci.sh", output="pending")
    for n in range(14):
        session.tool("cat progress", output=f"{n} of 90 files")
    assert len(session.records("tool_finished")) == 28
    assert not session.records("trip") and not session.records("warn")


@every_host
def test_an_agent_is_warned_once_and_not_halted_if_it_heeds_that(session):
    session.prompt()
    for _ in range(11):
        session.tool("sh ci.sh", output="pending")
    [warning] = wait_for(lambda: session.warnings, what="a warning")
    assert "sleep" in warning
    for _ in range(5):
        session.tool("sleep 10; sh ci.sh", output="pending")
    assert not session.records("trip")


@every_host
def test_calls_that_fail_alike_are_escalated_whatever_their_input(session):
    session.prompt()
    for n in range(15):
        session.tool(f"deploy --try {n}", output="permission denied", failed=True)
    session.wait_for_decision("escalate", reason="same_failure")
    assert not session.records("trip")
