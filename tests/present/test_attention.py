"""What needs a person, and what counts as resolved."""

import pytest

from agentwatchd.core.model.decisions import Delivery
from agentwatchd.core.present.attention import call_for, in_order, stuck_now
from agentwatchd.core.present.status import is_finished
from tests.support.events import event, stalled, storm, task
from tests.support.story import Story

START = event("turn_started")


def calls(story, now):
    story.until(now)
    team = story.world.team("t")
    return in_order(filter(None, map(call_for, (team, *team.members.values()))))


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


def test_a_mended_task_is_no_longer_stuck_and_the_last_sessions_end_mends_nothing():
    story = Story().at(0, event("session_started"), task("1", owner="gone"), task("2", owner="gone"))
    story.at(400, task("1", "completed"))
    (call,) = calls(story, 410)
    assert 'task "2"' in call["what"] and 'task "1"' not in call["what"]
    assert story.at(420, event("session_ended")).until(5000, "resolve") == []
    assert [each["task"] for each in stuck_now(story.world.team("t"))] == ["2"]
    assert story.at(5001, task("2", "completed")).until(5010, "resolve") == [(5003, "resolve", "board_stuck")]


def test_another_task_does_not_resolve_an_offline_member():
    story = Story().at(0, event("session_started", "bo"), event("member_joined"), task()).at(700, task("2"))
    assert story.until(2000, "escalate", "resolve") == [(600, "escalate", "member_offline")]


def test_an_undelivered_nudge_is_resolved_only_by_one_that_arrives():
    story = Story().at(0, *stalled())
    world = story.world

    def end_delivery(now, outcome):
        world.advance(now)
        nudge = next(each for each in reversed(world.decided) if each.type == "nudge")
        world.record(Delivery.of(nudge, now, outcome))
        world.advance(now + 1)
        return [
            each.type for each in (*story.decisions, *world.decided) if each.type in ("escalate", "resolve")
        ]

    assert end_delivery(91, "undeliverable") == ["escalate"]
    world.decided[:] = [each for each in world.decided if each.type != "nudge"]
    story.at(100, event("nudge_requested"))
    assert end_delivery(105, "undeliverable") == ["escalate"]
    world.decided[:] = [each for each in world.decided if each.type != "nudge"]
    story.at(110, event("nudge_requested"))
    assert end_delivery(115, "delivered") == ["escalate", "resolve"]


def test_a_cap_is_not_called_a_loop():
    story = Story(max_cost=1).at(0, START, event("usage", input=1, cost=2))
    (call,) = calls(story, 1)
    assert "cap ends with it" in call["remedy"] and "loop" not in call["remedy"]
