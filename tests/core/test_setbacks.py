"""A provider's error is work left."""

from itertools import pairwise

import pytest

from tests.support.events import event
from tests.support.story import Story

HOUR = 3600
TYPED, NUDGED = event("turn_started", origin="person"), event("turn_started", origin="nudge")
FAILED = event("turn_settled", outcome="failed", cause="outage")
LIMITED = event("turn_settled", outcome="rate_limited", cause="usage_limit")


def answering(story, answer, until):
    """Answers each nudge with a turn that ends so. Returns the nudges' times."""
    answered = 0
    for now in range(0, until, 5):
        if len(story.until(now, "nudge")) > answered:
            answered += 1
            story.at(now, NUDGED, *answer)
    return [at for at, _, _ in story.until(until, "nudge")]


@pytest.mark.parametrize("error", [FAILED, LIMITED])
def test_resumes_slow_down_and_spend_only_the_daily_limit(error):
    story = Story().at(0, TYPED, error)
    times = answering(story, [error], 4 * HOUR)
    pauses = [later - earlier for earlier, later in pairwise([0, *times])]
    for pause, least in zip(pauses, [90, 180, 360, 720, 1440, *[1800] * 9], strict=False):
        assert least <= pause <= 1.1 * least + 5
    assert len(times) >= 10
    assert [reason for _, _, reason in story.until(4 * HOUR, "escalate")] == [
        "provider_down" if error is FAILED else "rate_limited"
    ]


def test_the_provider_is_back_once_the_agent_calls_a_tool():
    story = Story().at(0, TYPED, FAILED)
    answering(story, [FAILED], 2000)
    story.at(2000, NUDGED, event("tool_started"))
    assert story.until(2001, "resolve") == [(2000, "resolve", "provider_down")]
    story.at(2010, FAILED)
    assert 2100 <= story.until(2200, "nudge")[-1][0] < 2110


@pytest.mark.parametrize(("host_resumes", "at"), [(False, 5060), (True, 5180)])
def test_a_limit_is_waited_out_and_a_host_that_goes_on_by_itself_goes_first(host_resumes, at):
    story = Story().at(0, TYPED, LIMITED | {"retry_at": 5000, "host_resumes": host_resumes})
    assert story.until(5200, "nudge") == [(at, "nudge", "resume_after_error")]


def test_a_reset_time_that_is_past_is_no_reason_to_hurry():
    times = answering(Story().at(0, TYPED, LIMITED), [LIMITED | {"retry_at": -100}], 1000)
    assert len(times) == 3


def test_an_esc_during_the_wait_ends_it():
    story = Story().at(0, TYPED, LIMITED | {"retry_at": 5000})
    assert story.at(2, event("turn_settled", outcome="interrupted")).until(9 * HOUR) == []
    assert story.view()["hold"] == "interrupted"


def test_a_400_is_tried_once_more():
    bad = FAILED | {"cause": "bad_request"}
    story = Story().at(0, TYPED, bad)
    assert len(answering(story, [bad], HOUR)) == 1
    assert story.member().escalations["host_error"].detail == "bad_request"


def test_a_limit_that_the_host_waits_out_in_its_turn_is_no_hang():
    story = Story().at(0, TYPED, event("provider_waiting", retry_at=5 * HOUR, cause="rate_limit"))
    assert story.until(4 * HOUR) == [(HOUR, "escalate", "rate_limited")]
    assert story.view()["hold"] == "rate_limited"


def test_an_error_without_a_cause_is_judged_by_the_agenda_alone():
    assert Story().at(0, TYPED, event("turn_settled", outcome="failed")).until(9 * HOUR) == []


def test_a_limit_that_keeps_naming_a_near_reset_still_slows_the_resumes_down():
    story, answered = Story().at(0, TYPED, LIMITED | {"retry_at": 30}), 0
    for now in range(0, 2 * HOUR, 5):
        if len(story.until(now, "nudge")) > answered:
            answered += 1
            story.at(now, NUDGED, LIMITED | {"retry_at": now + 30})
    assert 6 <= answered <= 8


def test_a_turn_that_fails_is_no_longer_waiting_out_a_limit():
    story = Story().at(0, TYPED, event("provider_waiting", cause="rate_limit")).at(10, FAILED)
    assert [reason for _, _, reason in story.until(120)] == ["resume_after_error"]


def test_work_that_was_to_end_in_a_stop_is_resumed_and_then_held():
    story = Story().at(0, TYPED | {"stops": True}, event("tool_finished"), FAILED)
    assert len(answering(story, [FAILED], 400)) == 2
    story.at(400, NUDGED, event("turn_settled", ending="announces"))
    assert len(story.until(9 * HOUR)) == 2 and story.view()["hold"] == "told_to_stop"


def test_a_stop_that_is_typed_into_the_work_holds_after_an_error():
    assert Story().at(0, TYPED, event("tool_finished"), TYPED | {"stops": True}, FAILED).until(HOUR) == []


def test_hours_lost_to_a_limit_do_not_make_it_overdue():
    todos = event("todos_replaced", todos=[{"text": "Deploy", "status": "pending"}])
    story = Story().at(0, TYPED, todos, LIMITED | {"retry_at": 4 * HOUR})
    story.at(4 * HOUR + 65, NUDGED, event("tool_started"))
    assert story.until(4 * HOUR + 600, "escalate") == [(HOUR, "escalate", "rate_limited")]


def test_a_schedules_turns_do_not_resolve_a_fatal_error_until_one_gets_through():
    fatal, scheduled = event("turn_settled", outcome="fatal", cause="login"), TYPED | {"origin": "host"}
    story = Story().at(0, TYPED, fatal).at(300, scheduled).at(301, fatal).at(600, scheduled)
    assert story.at(605, event("tool_started")).until(700, "escalate", "resolve") == [
        (0, "escalate", "host_error"),
        (605, "resolve", "host_error"),
    ]
