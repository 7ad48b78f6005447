"""Each plain state, from a story that leads to it."""

import time

import pytest

from agentwatchd.core.present.explain import explain
from agentwatchd.core.present.status import STATUS_NAMES, is_finished
from agentwatchd.core.present.views import team_summary
from tests.support.events import event, stalled, storm, task
from tests.support.story import Story

SOLO = event("session_started", host="claude", solo=True, cwd="/src/shop")
START, CLOSE = event("turn_started", origin="person"), event("session_ended")
LOSE = event("session_ended", outcome="lost")
TODOS = event("todos_replaced", todos=[{"text": "Ship it", "status": "pending"}])
CHECKED = event("keep_going", terms={"duration": 3600, "check": "make test"})


def turn(*during, **how):
    return [SOLO, START, *during, event("turn_settled", **how)]


STORIES = {
    "left": ("left", [SOLO, event("member_left")]),
    "spins": ("halted", [SOLO, *storm(0)]),
    "lost in mid-turn": ("crashed", [SOLO, START, LOSE]),
    "lost with its terminal": ("closed", [*turn(ending="done"), LOSE]),
    "closed with todos open": ("closed", [*turn(TODOS, ending="progress"), CLOSE]),
    "closed with a task": ("no_session", [*stalled(), CLOSE]),
    "only joined": ("not_started", [event("member_joined")]),
    "fatal error": ("failed", turn(outcome="fatal", cause="login")),
    "a script's fatal error": (
        "failed",
        [SOLO | {"headless": True}, START, event("turn_settled", outcome="fatal", cause="login"), CLOSE],
    ),
    "feed lost": ("unknown", [SOLO, START, event("feed_lost")]),
    "permission": ("waiting", [SOLO, START, event("input_requested")]),
    "question": ("waiting", turn(ending="needs_person")),
    "offer": ("waiting", turn(ending="offers")),
    "plan": ("waiting", turn(event("mode_changed", planning=True), ending="announces")),
    "usage limit": ("rate_limited", turn(outcome="rate_limited", cause="usage_limit", retry_at=7200)),
    "limit within a turn": ("rate_limited", [SOLO, START, event("provider_waiting", cause="usage_limit")]),
    "host backs off": ("retrying", [SOLO, START, event("provider_waiting", retry_at=30)]),
    "hung": ("silent", [SOLO, START]),
    "turn open": ("working", [SOLO, START]),
    "degenerate": ("garbled", turn(ending="degenerate")),
    "escape": ("stopped", turn(TODOS, outcome="interrupted")),
    "overload": ("provider_error", turn(outcome="failed", cause="overloaded")),
    "says blocked": ("blocked", [*stalled(), event("report", state="blocked", note="No key")]),
    "background job": ("background", turn(ending="done", background=1)),
    "check due": ("checking", turn(CHECKED, ending="done")),
    "says working": ("reported_working", [*stalled(), event("report", state="still_working")]),
    "announces": ("stalled", turn(ending="announces")),
    "halfway": ("stalled", turn(TODOS, ending="progress")),
    "given a task": ("has_work", [event("session_started"), task()]),
    "all tasks blocked": ("held_up", [SOLO, task("0", owner="bo"), task(blocked_by=["0"])]),
    "finished": ("done", turn(ending="done")),
    "finished, list left over": ("done", turn(TODOS, ending="done")),
    "worked off its board": ("done", [*stalled(), task("task-of-ana", "completed")]),
    "just opened": ("idle", [SOLO]),
    "said nothing clear": ("idle", turn(ending="unclear")),
}


def played(name, **policy):
    story = Story(**policy).at(0, *STORIES[name][1])
    story.until(700 if name == "hung" else 1)
    return story


def said(story):
    return " ".join(each["text"] for each in explain(story.member(), story.world.now))


@pytest.mark.parametrize("name", STORIES)
def test_the_state_is_true_and_only_a_session_that_is_over_is_finished(name):
    story = played(name)
    view = story.view()
    assert view["status_name"] == STORIES[name][0]
    assert said(story).startswith(f"{view['status']}. ")
    assert "_" not in said(story), "code names are for scripts"
    assert is_finished(story.world.team("t"), 1) == (view["status_name"] in ("closed", "left"))


def test_every_state_has_a_story():
    assert {status for status, _ in STORIES.values()} == set(STATUS_NAMES)


def test_a_rate_limit_gives_its_end_only_if_that_is_known():
    view = played("usage limit").view()
    assert view["status"] == f"Rate-limited until {time.strftime('%H:%M', time.localtime(7260))}"
    assert view["status_until"] == "1970-01-01T02:01:00.000Z"
    assert played("limit within a turn").view()["status"] == "Rate-limited"


@pytest.mark.parametrize("name", ["usage limit", "overload", "announces"])
def test_work_left_without_a_list_is_not_caught_up(name):
    assert played(name).view()["state"] == "needs_sync"
    assert played("finished").view()["state"] == "caught_up"


def test_leftover_todos_are_shown_as_such():
    story = played("finished, list left over")
    assert (story.view()["leftover"], played("halfway").view()["leftover"]) == (1, 0)
    assert said(story).startswith("Done. It has 1 item left over from a request that is finished.")


@pytest.mark.parametrize("name", ["permission", "limit within a turn", "hung"])
def test_a_turn_that_stands_still_is_not_also_working(name):
    assert "working" not in said(played(name))


def test_in_shadow_mode_it_was_not_nudged():
    story = played("announces", mode="shadow")
    assert story.until(200) == [(90, "nudge", "announced_work")]
    assert "was nudged" not in said(story) and "recorded for it, and not sent" in said(story)


def test_a_view_says_where_it_is_and_what_it_waits_for():
    story = Story().at(
        0, SOLO | {"session": "s1", "title": "Fix login", "pane": "%3", "wakeable": False}, START
    )
    story.at(1, event("tool_started", call="1", tool="Bash"), event("tool_started", call="2", tool="Read"))
    view = story.at(2, event("tool_finished", call="2")).view()
    assert view["place"] == {
        "session": "s1",
        "directory": "/src/shop",
        "branch": None,
        "title": "Fix login",
        "pane": "%3",
        "resume": "cd /src/shop && claude --resume s1",
    }
    assert (view["pending_tool"]["name"], view["wakeable"]) == ("Bash", False)
    assert 'call to "Bash"' in said(story) and "cannot be woken" in said(story)
    view = story.at(3, CLOSE).view()
    assert (view["pending_tool"], view["place"]["pane"]) == (None, None)


def test_spend_is_given_by_session_member_and_team_and_marked_where_estimated():
    story = Story().at(0, SOLO, event("session_started", session="child", parent="main"))
    assert story.view()["spend"] is None
    story.at(1, event("usage", input=1000, cost=1), CHECKED | {"terms": {"duration": 60, "max_cost": 20}})
    story.at(2, event("usage", session="child", output=500, cost=0.5, estimated=True))
    view = story.at(3, event("session_started", "bo"), event("usage", "bo", input=500, cost=2)).view()
    assert [each["spend"]["tokens"] for each in view["sessions"]] == [1500, 500]
    assert view["spend"]["text"] == "1.5k tokens, about $1.50"
    assert story.view("bo")["spend"]["text"] == "500 tokens, $2.00"
    assert team_summary(story.world.team("t"), 3)["spend"]["text"] == "2k tokens, about $3.50"
    assert (view["job"]["max_cost"], view["job"]["spent"]["cost"]) == (20, 0.5)
    assert "more, within $20.00. The job has used 500 tokens, about $0.50." in said(story)
