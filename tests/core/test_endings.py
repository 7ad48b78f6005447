"""What each ending of a turn calls for, and the person's word."""

import pytest

from tests.support.events import event, task
from tests.support.story import Story

HOUR = 3600
TYPED = event("turn_started", origin="person")
NUDGED = event("turn_started", origin="nudge")
LIST = event("todos_replaced", todos=[{"text": "Deploy", "status": "pending"}])
PUSHERS = {
    "job": [event("keep_going", terms={"duration": 12 * HOUR})],
    "teammate": [event("session_started", teammate=True)],
}


def ends(ending, **fields):
    return event("turn_settled", ending=ending, **fields)


def first_nudge(*events, **policy):
    nudges = Story(**policy).at(0, *events).until(4 * HOUR, "nudge")
    return nudges[0][0] if nudges else None


@pytest.mark.parametrize(
    ("ending", "without_list", "with_list"),
    [
        ("announces", 90, 90),
        ("progress", None, 600),
        ("offers", None, None),
        ("unclear", None, None),
        ("done", None, None),
        ("needs_person", None, None),
        ("degenerate", None, None),
    ],
)
def test_in_a_conversation(ending, without_list, with_list):
    assert first_nudge(TYPED, ends(ending)) == without_list
    assert first_nudge(TYPED, LIST, ends(ending)) == with_list


@pytest.mark.parametrize("pusher", PUSHERS)
@pytest.mark.parametrize(
    ("ending", "without_list", "with_list"),
    [
        ("announces", 90, 90),
        ("progress", 90, 90),
        ("offers", 90, 90),
        ("unclear", None, 90),
        ("done", None, None),
        ("needs_person", None, None),
        ("degenerate", None, None),
    ],
)
def test_when_pushed(pusher, ending, without_list, with_list):
    assert first_nudge(*PUSHERS[pusher], TYPED, ends(ending)) == without_list
    assert first_nudge(*PUSHERS[pusher], TYPED, LIST, ends(ending)) == with_list


@pytest.mark.parametrize(("earlier", "last"), [([], "done"), ([ends("done"), TYPED], "progress")])
def test_a_leftover_list_brings_no_nudge_and_no_alert(earlier, last):
    assert Story().at(0, TYPED, LIST, *earlier, ends(last)).until(9 * HOUR) == []


def test_a_task_on_a_board_is_nudged_unless_a_person_was_asked():
    assert first_nudge(task(), TYPED, ends("done")) == 600
    assert first_nudge(task(), TYPED, ends("offers")) is None
    teammate = Story().at(0, *PUSHERS["teammate"], task(), TYPED, ends("needs_person"))
    assert teammate.until(100) == [(90, "nudge", "targeted_recovery")]


def test_a_teammates_question_is_reported_since_nobody_reads_it():
    story = Story().at(0, *PUSHERS["teammate"], TYPED, LIST, ends("needs_person"))
    assert story.until(HOUR) == [(600, "escalate", "waiting_on_human")]


@pytest.mark.parametrize(
    "word",
    [
        [TYPED | {"stops": True}, ends("announces")],
        [TYPED, event("mode_changed", planning=True), ends("announces")],
        [TYPED, event("mode_changed", goal="paused"), ends("announces")],
        [TYPED, ends("announces"), event("session_ended"), event("session_started", resumed=True)],
        [TYPED | {"stops": True}, event("turn_settled", outcome="failed", cause="outage")],
    ],
)
def test_the_persons_word_holds_until_their_next_prompt_even_when_pushed(word):
    story = Story(keep_going=True).at(0, *word)
    story.at(10, event("turn_started", origin="host"), ends("announces"))
    assert story.until(9 * HOUR) == []
    story.at(9 * HOUR, TYPED, event("mode_changed", planning=False), ends("announces"))
    assert story.until(9 * HOUR + 100) == [(9 * HOUR + 90, "nudge", "announced_work")]


def test_a_blocked_report_ends_a_conversations_nudges_with_one_alert():
    story = Story().at(0, TYPED, LIST, ends("progress"))
    story.at(601, NUDGED, event("report", state="blocked", note="Told to stop"), ends("needs_person"))
    assert [kind for _, kind, _ in story.until(9 * HOUR)] == ["nudge", "escalate"]
    story.at(9 * HOUR, event("nudge_requested"))
    assert story.until(9 * HOUR + 5)[-1][1:] == ("nudge", "manual_retry")


@pytest.mark.parametrize(("digest", "nudges"), [("new-{}", 12), ("same", 5)])
def test_only_a_new_change_refills_the_budgets(digest, nudges):
    story = Story().at(0, TYPED, ends("announces"))
    for turn in range(1, 12):
        if len(story.until(turn * 500, "nudge")) == turn:
            edit = event("tool_finished", kind="change", digest=digest.format(turn))
            story.at(turn * 500, NUDGED, edit, ends("announces"))
    assert len(story.until(9000, "nudge")) == nudges


def test_a_nudge_without_a_board_is_four_lines_and_asks_for_no_tool():
    story = Story().at(0, TYPED, LIST, ends("announces"))
    story.until(100)
    (text,) = [each.text for each in story.decisions if each.type == "nudge"]
    assert len(text.splitlines()) == 4
    assert (
        '"Deploy"' in text and "unless the user asked you to stop" in text and "member_work_sync" not in text
    )


@pytest.mark.parametrize(("last", "told"), [([], [(5, "escalate", "session_lost")]), ([ends("done")], [])])
def test_only_a_session_lost_in_mid_turn_is_escalated(last, told):
    story = Story().at(0, event("session_started", host="claude"), TYPED, LIST, *last)
    assert story.at(5, event("session_ended", outcome="lost")).until(9 * HOUR) == told


BLOCKED = event("report", state="blocked", note="No access")


def test_a_blocked_conversation_stays_told_when_it_rewords_its_list():
    reworded = event("todos_replaced", todos=[{"text": "Deploy (blocked)", "status": "pending"}])
    story = Story().at(0, TYPED, ends("progress"), TYPED, LIST, BLOCKED).at(1, reworded, ends("progress"))
    assert story.until(9 * HOUR) == [(0, "escalate", "member_blocked")]


def test_a_blocked_member_is_nudged_again_once_the_board_gives_it_other_work():
    story = Story().at(0, TYPED, ends("done"), TYPED, LIST, BLOCKED, ends("progress")).at(HOUR, task())
    assert story.until(2 * HOUR, "nudge")


def test_a_persons_prompt_overtakes_an_operators_nudge_that_still_waits():
    story = Story().at(0, event("session_started", host="claude"), TYPED, event("nudge_requested"))
    story.at(5, TYPED, event("mode_changed", planning=True), ends("progress"))
    assert story.until(HOUR) == []


@pytest.mark.parametrize(("ending", "at"), [("offers", 90), ("announces", 1800)])
def test_a_job_in_the_background_does_not_hold_an_offer_to_go_on(ending, at):
    assert first_nudge(TYPED, ends(ending, background=1), keep_going=True) == at
