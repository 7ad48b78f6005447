"""Supervision must not lapse, or claim a resolution, without a word."""

from dataclasses import replace

from agentwatchd.core.apply import tasks
from agentwatchd.core.forgetting import aged
from agentwatchd.core.model.decisions import Delivery, Woke
from agentwatchd.core.model.events import NudgeRequested
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.rules.activation import notice_at
from agentwatchd.core.world import World
from tests.support.events import event, stalled, storm, task
from tests.support.saving import saved
from tests.support.story import Story

DAY = 86400


def test_what_stalled_or_failed_in_shadow_is_dealt_with_once_the_team_is_active():
    story = Story("shadow").at(
        0, *stalled(), event("turn_settled", "bo", outcome="fatal"), task("9", owner="gone")
    )
    story.until(1000)
    story.decisions.clear()
    story.world.use_rules(replace(story.world.rules, mode="active"))
    assert {each[1:] for each in story.until(1100)} == {
        ("nudge", "native_stale_in_progress"),
        ("escalate", "host_error"),
        ("escalate", "board_stuck"),
    }
    assert not any(getattr(each, "shadow", False) for each in story.decisions)


def test_downtime_forgets_no_live_session_and_no_latched_breaker():
    story = Story(trips_to_latch=1).at(0, event("session_started", solo=True), *storm(0))
    story.at(0, event("session_started", team="quiet", solo=True)).world.record(
        Woke(at=8 * DAY, away=8 * DAY)
    )
    assert list(aged(story.world, DAY, 8 * DAY)) == []
    assert [each.team for each in aged(story.world, 9 * DAY, 16 * DAY)] == ["quiet"]


def test_a_session_id_that_two_members_share_is_restored_as_it_was():
    story = Story().at(0, event("member_joined", team="first"), event("member_joined", team="second"))
    for team in ("second", "first"):
        story.at(1, event("session_started", team=team, session="s", host="codex"))
    restored = World(story.world.rules)
    for key, state in saved(story.world).items():
        restored.load(key, state)
    assert (
        restored.member_of_session("s").team.name == story.world.member_of_session("s").team.name == "first"
    )


def test_a_stuck_board_is_not_resolved_by_its_last_session_ending():
    story = Story().at(0, event("session_started"), task("9", owner="gone")).at(400, event("session_ended"))
    assert story.until(2000, "escalate", "resolve") == [(360, "escalate", "board_stuck")]
    assert story.at(2000, task("9", "completed")).until(2010, "resolve") == [(2002, "resolve", "board_stuck")]


def test_an_offline_member_is_not_resolved_by_another_task():
    story = Story().at(0, *stalled(), event("session_ended", outcome="lost")).at(700, task("2"))
    assert story.until(3000, "escalate", "resolve") == [(600, "escalate", "member_offline")]


def test_an_undeliverable_nudge_is_not_resolved_by_asking_again():
    story = Story().at(0, *stalled())
    world = story.world
    for at in (90, 200):
        world.advance(at)
        world.decide(
            Delivery.of([each for each in world.decided if each.type == "nudge"][-1], at, "undeliverable")
        )
        world.advance(at + 10)
        world.ingest(NudgeRequested(team="t", member="ana"), at + 10)
    assert [each.type for each in world.decided if each.type in ("escalate", "resolve")] == ["escalate"]


def test_completing_shared_dependencies_re_evaluates_each_dependent_once(monkeypatch):
    first = [str(number) for number in range(100)]
    story = Story().at(
        0, *map(task, first), *(task(f"w{n}", "pending", "bo", blocked_by=first) for n in first)
    )
    story.at(0, event("session_started", "bo"))
    looks = []
    monkeypatch.setattr(
        tasks, "item_for", lambda *given, real=tasks.item_for: looks.append(1) or real(*given)
    )
    story.at(1, *(task(each, "completed") for each in first))
    assert (story.member("bo").agenda.size, len(looks)) == (100, 100)


def test_a_request_for_a_nudge_does_not_let_a_notice_into_plan_mode():
    story = Story().at(
        0,
        event("member_joined", "lead", lead=True),
        *stalled("lead"),
        event("mode_changed", "lead", planning=True),
        task("2", "pending", "nobody"),
    )
    assert story.until(1000, "escalate")[0][2] == "board_stuck"
    lead = story.at(1000, event("nudge_requested", "lead")).member("lead")
    assert lead.team.untold and notice_at(lead, 1000) == FOREVER
    assert story.until(1100, "nudge", "notice") == [(1000, "nudge", "manual_retry")]
