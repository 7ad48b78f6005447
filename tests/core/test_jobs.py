"""Keep going: checks, caps, and how a job ends."""

import pytest

from agentwatchd.core.model.decisions import Checked
from tests.support.events import event
from tests.support.story import Story

TYPED, NUDGED = event("turn_started", origin="person"), event("turn_started", origin="nudge")
DONE = event("turn_settled", ending="done")
KINDS = ("nudge", "check", "news", "trip", "escalate")


def job(**terms):
    return event("keep_going", terms={"duration": 1000, **terms})


def checked(story, at, outcome):
    story.until(at)
    story.world.record(Checked(at=at, team="t", member="ana", id=story.member().check.id, outcome=outcome))
    return story


def test_done_with_the_tests_red_is_nudged_until_they_pass():
    story = checked(Story().at(0, job(check="make test"), TYPED, DONE), 10, "failed")
    checked(story.at(20, NUDGED, DONE), 30, "passed")
    assert story.until(9000, *KINDS[:1], *KINDS[2:]) == [
        (10, "nudge", "check_failed"),
        (30, "news", "job_done"),
    ]
    assert (story.decisions[-1].check, story.member().job) == ("passed", None)


def test_a_check_that_cannot_start_is_an_escalation():
    story = checked(Story().at(0, job(check="mkae test"), TYPED, DONE), 10, "unstartable")
    assert story.until(900) == [(10, "escalate", "check_error")]


def test_a_check_of_an_earlier_turn_says_nothing_of_this_one():
    story = Story().at(0, job(check="make test"), TYPED, DONE)
    story.until(5)
    stale = Checked(at=6, team="t", member="ana", id=story.member().check.id, outcome="passed")
    story.at(6, TYPED).world.record(stale)
    assert story.until(100, "news") == []


@pytest.mark.parametrize(
    ("events", "news"),
    [
        ([TYPED, DONE], (12, "job_done")),
        ([TYPED, DONE | {"background": 1}], (1000, "job_time_up")),
        ([TYPED, event("turn_settled", ending="unclear")], (12, "job_idle")),
        ([TYPED, event("turn_settled", ending="needs_person")], (1000, "job_time_up")),
        ([TYPED, event("session_ended")], (100, "job_closed")),
        ([], (1000, "job_time_up")),
    ],
)
def test_a_person_is_told_once_how_a_job_ended(events, news):
    story = Story().at(-5, TYPED, DONE).at(0, job()).at(10, *events)
    assert [(at, reason) for at, _, reason in story.until(9000, "news")] == [news]


def test_a_cap_warns_then_halts_every_working_session_until_a_reset():
    child = [event("session_started", session="a", parent="main"), event("step", session="a")]
    story = Story().at(0, job(max_cost=10), TYPED, *child)
    for at in range(1, 6):
        story.at(at, event("usage", session="a", output=100, cost=2))
    assert story.until(9000, *KINDS) == [
        (4, "news", "spend_warning"),
        (5, "trip", "spend"),
        (5, "trip", "spend"),
        (5, "news", "job_capped"),
    ]
    assert story.member().root.spend.output == story.member().spend.output == 500
    assert story.at(9000, TYPED).view()["hold"] == "breaker_open"
    assert story.at(9001, event("breaker_reset"), TYPED, event("usage", cost=2)).view()["hold"] == "busy"


def test_a_cost_cap_is_not_ignored_for_a_model_with_no_price():
    story = Story(keep_going=True, max_cost=5).at(0, TYPED, event("usage", output=5))
    assert story.at(1, event("turn_settled", ending="progress")).until(900, *KINDS) == [
        (0, "news", "no_price")
    ]


def test_a_reserved_job_goes_to_the_next_terminal_in_its_directory():
    story = Story().at(0, {"type": "job_reserved", "cwd": "/shop", "terms": {"duration": 1000}})
    starts = {
        "far": {"cwd": "/shop2"},
        "script": {"cwd": "/shop", "headless": True},
        "ana": {"cwd": "/shop/ui"},
    }
    for name, where in (starts | {"bo": {"cwd": "/shop"}}).items():
        story.at(1, event("session_started", name, **where))
    assert [member.name for member in story.world.members() if member.job] == ["ana"]


def test_pausing_everything_covers_teams_that_come_later():
    story = Story().at(0, {"type": "all_paused"}).at(1, TYPED, event("turn_settled", ending="announces"))
    assert story.at(500, {"type": "all_paused", "until": 0}).until(501) == [(500, "nudge", "announced_work")]
