"""How a turn ended decides whether it is nudged, and a person's word overrules that."""

import pytest

from tests.conformance.drivers import every_host, hosts_with_a_terminal
from tests.conformance.drivers.base import HALFWAY

OFFER = "The parser is written. Shall I continue with the tests?"
ENDINGS = {
    HALFWAY: "announces",
    "All three steps are finished, and the tests pass.": "done",
    "The migration drops a table. Please confirm before I run it.": "needs_person",
}


def keep_going(session):
    seat = {key: session.member()[key] for key in ("team", "member")}
    assert session.daemon.http.post("/v1/keep-going", json=seat).json()["outcome"] == "kept_going"


def is_left_alone(session):
    planned = session.member()["next"]
    return not session.decisions("nudge") and not (planned and planned["action"] == "nudge")


@every_host
@pytest.mark.parametrize("run", ["", "run-1"])
@pytest.mark.parametrize(("words", "ending"), ENDINGS.items(), ids=ENDINGS.values())
def test_the_last_message_alone_gives_the_ending(open_session, run, words, ending):
    session = open_session(run=run)
    session.prompt()
    session.tool(saying="Which file is it? Let me look.")
    session.stop(words)
    assert session.wait_for("turn_settled")["ending"] == ending


@hosts_with_a_terminal
def test_an_announced_step_is_nudged_without_a_list(quick):
    quick.prompt()
    quick.tool()
    quick.stop(HALFWAY)
    quick.wait_for_decision("nudge")


@hosts_with_a_terminal
def test_a_list_that_is_left_over_is_not_nudged(session):
    session.prompt()
    session.todos({"Parse": "in_progress"})
    session.stop("The parser is written, and all tests pass.")
    session.wait_for("turn_settled")
    assert is_left_alone(session)


@hosts_with_a_terminal
def test_an_offer_waits_for_the_person_unless_the_session_is_pushed(quick):
    def offer():
        quick.prompt("Write the parser and its tests")
        quick.todos({"Parser": "completed", "Tests": "pending"})
        quick.stop(OFFER)

    offer()
    quick.wait_for_hold("asked")
    assert is_left_alone(quick)
    quick.prompt()
    keep_going(quick)
    offer()
    quick.wait_for_decision("nudge")


@hosts_with_a_terminal
def test_an_agent_that_was_told_to_stop_is_held_until_the_next_prompt(quick):
    quick.prompt("Stop here for today. Do not deploy until I say so.")
    keep_going(quick)
    quick.todos({"Deploy": "pending"})
    assert quick.stop(HALFWAY) is None
    quick.wait_for_hold("told_to_stop")
    assert is_left_alone(quick)
    quick.prompt("Deploy it")
    quick.stop(HALFWAY)
    quick.wait_for_decision("nudge")


@hosts_with_a_terminal
def test_plan_mode_holds_even_a_pushed_session(session):
    session.finish_a_turn()
    keep_going(session)
    session.plan()
    session.prompt()
    assert session.stop(HALFWAY) is None
    session.wait_for_hold("plan_mode")
    assert is_left_alone(session)


@hosts_with_a_terminal
def test_a_session_that_is_reopened_is_left_alone(open_session):
    first = open_session()
    first.prompt()
    first.todos({"Parse": "pending"})
    first.delay = 2.5  # So that no nudge rides on the reply.
    first.stop(HALFWAY)
    first.delay = 0
    first.wait_for("turn_settled")
    first.exit()
    first.wait_for("session_ended")
    reopened = open_session(session=first.id)
    reopened.wait_for_hold("reopened")
    assert is_left_alone(reopened)


@hosts_with_a_terminal
@pytest.mark.parametrize("status", [529, 429])
def test_a_providers_error_is_resumed_without_a_list(quick, status):
    quick.prompt()
    quick.fail(status)
    assert quick.wait_for_decision("nudge")["reason"] == "resume_after_error"


@hosts_with_a_terminal
def test_an_error_that_waiting_cannot_mend_is_escalated_with_its_cause(quick):
    quick.prompt()
    quick.fail(402)
    assert quick.wait_for_decision("escalate", reason="host_error")["detail"] == "billing"
    assert is_left_alone(quick)


@every_host
def test_a_kill_in_mid_turn_is_escalated_with_the_command_that_resumes_it(session):
    session.prompt()
    session.tool()
    session.kill()
    command = session.wait_for_decision("escalate", reason="session_lost")["detail"]
    assert session.host in command and session.id in command
