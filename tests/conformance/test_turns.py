"""What a turn leaves in the journal."""

import json

import pytest

from agentwatchd.core.present.messages import MARK
from tests.conformance.drivers import every_host, hosts_with_a_terminal

HALF_AN_EMOJI = "\ud83d"  # What is left where a host cuts a text by its UTF-16 length.


@every_host
def test_a_turn_with_a_call_is_journalled_once_and_without_its_words(session):
    session.prompt("SECRET prompt")
    session.tool("echo SECRET", output="SECRET", saying="SECRET")
    session.stop("SECRET reply")
    assert session.wait_for("turn_settled").get("outcome", "completed") == "completed"
    for kind in ("session_started", "turn_started", "tool_started", "tool_finished", "turn_settled"):
        assert len(session.records(kind)) == 1, kind
    assert session.records("step")
    assert "SECRET" not in json.dumps(session.daemon.records())


@hosts_with_a_terminal
def test_what_is_typed_is_a_persons_prompt(session):
    session.prompt()
    assert session.wait_for("turn_started").get("origin") == "person"


@every_host
def test_our_own_message_is_never_a_persons_prompt(session):
    session.finish_a_turn()
    session.prompt(f"{MARK}n1] Automatic message from the supervisor, not from your user.")
    _, ours = session.records("turn_started")
    assert ours.get("origin") == "nudge"


@every_host
def test_only_open_todos_are_on_the_agenda(session):
    session.prompt()
    session.todos({"Parse": "in_progress", "Test": "pending", "Read": "completed"})
    assert session.agenda() == ["Parse", "Test"]


@every_host
@pytest.mark.parametrize("status", ["completed", "cancelled", "skipped"])
def test_a_todo_that_is_over_leaves_the_agenda(session, status):
    session.prompt()
    session.todos({"Parse": "pending", "Test": "pending"})
    session.todos({"Parse": status, "Test": "pending"})
    assert session.agenda() == ["Test"]


@every_host
@pytest.mark.parametrize(
    ("status", "outcome"), [(401, "fatal"), (402, "fatal"), (429, "rate_limited"), (503, "failed")]
)
def test_a_providers_error_has_one_class(session, status, outcome):
    session.prompt()
    session.fail(status)
    assert session.wait_for("turn_settled").get("outcome") == outcome


@every_host
def test_esc_interrupts_the_turn(session):
    session.prompt()
    session.tool()
    session.escape()
    assert session.wait_for("turn_settled").get("outcome") == "interrupted"


@hosts_with_a_terminal
def test_a_closing_question_waits_for_the_person(session):
    session.prompt()
    session.todos({"Parse": "pending"})
    assert session.stop("Which format do you want?") is None
    session.wait_for_hold("asked")


@hosts_with_a_terminal
def test_a_question_in_mid_turn_waits_for_nobody(session):
    session.prompt()
    session.tool(saying="Where is the parser?")
    session.stop("The parser is fixed.")
    assert session.wait_for("turn_settled")["ending"] == "done"


@every_host
def test_half_an_emoji_loses_no_hook(session):
    session.prompt(f"Begin {HALF_AN_EMOJI}")
    session.tool(f"echo {HALF_AN_EMOJI}", output=HALF_AN_EMOJI)
    session.stop(f"Done {HALF_AN_EMOJI}")
    for kind in ("turn_started", "tool_finished", "turn_settled"):
        session.wait_for(kind)


@hosts_with_a_terminal
def test_half_an_emoji_loses_no_question(session):
    session.prompt()
    session.stop(f"The log ends in {HALF_AN_EMOJI}. Shall I delete it?")
    session.wait_for_hold("asked")
