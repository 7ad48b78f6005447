"""What needs a person, and what counts as resolved."""

import pytest

from agentwatchd.core.present.attention import attention, in_order
from agentwatchd.core.present.status import is_finished
from tests.support.events import event, stalled, storm
from tests.support.story import Story

START = event("turn_started")


def calls(story, now):
    story.until(now)
    return in_order(attention(story.world.team("t")))


@pytest.mark.parametrize(
    ("reason", "events"),
    [
        ("member_blocked", [*stalled(), event("report", state="blocked", note="No key")]),
        ("rate_limited", [START, event("turn_settled", outcome="rate_limited", retry_at=9e5)]),
        ("work_sync_suppressed_no_accepted_report", stalled()),
    ],
)
def test_an_agent_that_works_again_needs_nobody(reason, events):
    story = Story(nudges_per_fingerprint=1).at(0, *events)
    if "suppressed" in reason:
        story.at(100, START, event("turn_settled"))
    assert reason in story.at(4000).member().escalations
    assert calls(story, 4000)
    assert calls(story.at(4001, START), 4002) == []


def test_a_crash_needs_a_person_until_it_is_dismissed():
    story = Story().at(0, event("session_started", host="claude", solo=True), START)
    story.at(1, event("session_ended", outcome="lost"))
    assert [each["label"] for each in calls(story, 2)] == ["Crashed"]
    assert not is_finished(story.world.team("t"), 2)
    assert calls(story.at(3, event("dismissed", reason="session_lost")), 4) == []
    assert is_finished(story.world.team("t"), 4)
    assert story.view()["escalations"][0]["dismissed"]


def test_a_new_halt_comes_first_and_one_loop_takes_one_place():
    story = Story(trips_to_latch=1).at(0, *(event("turn_started", f"m{number}") for number in range(6)))
    story.at(700, *storm(700, "old")).at(800, *storm(800)).at(801, event("turn_started", "late"))
    assert [each["member"] for each in calls(story, 1500)][:4] == ["ana", "old", "late", "m0"]
    first, *others = calls(story.at(1501, event("step", "old")), 1502)
    assert (first["member"], first["reason"], first["also"]) == ("old", "halt_failed", ["Halted"])
    assert len(others) == 8
