"""Keep going: checks, caps, and how a job ends."""

import pytest

from agentwatchd.core.model.decisions import Checked
from tests.support.events import event, task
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


STOPS, HOUR = TYPED | {"stops": True}, 3600
NIGHT = 12 * HOUR
ANNOUNCES = event("turn_settled", ending="announces")


@pytest.mark.parametrize(
    "held",
    [
        [STOPS, DONE],
        [TYPED, event("turn_settled", outcome="interrupted")],
        [TYPED, event("mode_changed", planning=True), ANNOUNCES],
        [TYPED, event("mode_changed", goal="out_of_budget"), DONE],
        [TYPED, ANNOUNCES, event("session_ended"), event("session_started", resumed=True)],
        [TYPED, event("turn_settled", ending="needs_person")],
    ],
)
def test_a_job_that_waits_for_its_person_says_so_and_its_end_resolves_nothing(held):
    story = Story().at(0, job(duration=NIGHT), *held)
    assert story.until(2 * NIGHT, *KINDS, "resolve") == [
        (600, "escalate", "waiting_on_human"),
        (NIGHT, "news", "job_time_up"),
    ]
    assert story.at(2 * NIGHT, TYPED).until(2 * NIGHT, "resolve") == [
        (2 * NIGHT, "resolve", "waiting_on_human")
    ]


def test_a_goal_out_of_budget_is_told_where_the_policy_pushes():
    story = Story(keep_going=True).at(0, TYPED, event("mode_changed", goal="out_of_budget"), ANNOUNCES)
    assert story.until(NIGHT) == [(600, "escalate", "waiting_on_human")]


@pytest.mark.parametrize(
    ("outcome", "told"), [("passed", ("news", "job_done")), ("failed", ("escalate", "waiting_on_human"))]
)
def test_work_that_was_to_end_in_a_stop_is_checked_and_never_nudged(outcome, told):
    story = checked(Story().at(0, job(check="make test", duration=NIGHT), STOPS, DONE), 700, outcome)
    assert story.until(HOUR, "nudge", "news", "escalate") == [(700, *told)]


def test_a_nudge_after_a_stop_takes_the_job_up_again():
    story = Story().at(0, job(), STOPS, DONE).at(50, event("nudge_requested"))
    assert story.until(100, *KINDS) == [(50, "nudge", "manual_retry")]
    assert story.at(100, NUDGED, DONE).until(200, "news") == [(102, "news", "job_done")]


@pytest.mark.parametrize("ending", ["done", "unclear", "needs_person"])
def test_a_blocked_job_is_not_done_and_is_told_once(ending):
    todos = event("todos_replaced", todos=[{"text": "Deploy", "status": "pending"}])
    blocked = event("report", state="blocked", note="No access")
    story = Story().at(0, job(duration=NIGHT), TYPED, todos, blocked, event("turn_settled", ending=ending))
    assert story.until(2000, "news", "escalate") == [(0, "escalate", "member_blocked")]


def test_an_error_that_is_told_late_is_no_finished_job():
    story = Story().at(0, job(), TYPED, DONE).at(1, event("turn_settled", outcome="failed", cause="outage"))
    assert [each[1:] for each in story.until(200, *KINDS)] == [("nudge", "resume_after_error")]


def test_a_leads_job_is_not_done_while_its_team_works():
    team = [event("member_joined", lead=True), event("turn_started", "bo"), task(owner="bo")]
    story = Story().at(0, *team, job(), TYPED, DONE).at(300, task(owner="bo", status="completed"))
    assert story.until(400, "news") == [(300, "news", "job_done")]


def test_a_jobs_session_that_dies_between_turns_is_told_at_once():
    story = Story().at(0, job(check="make test"), TYPED, DONE).at(5, event("session_ended", outcome="lost"))
    assert story.until(900) == [(5, "escalate", "session_lost")]


def test_the_end_of_a_job_does_not_resolve_a_check_that_cannot_start():
    story = checked(Story().at(0, job(check="mkae test"), TYPED, DONE), 10, "unstartable")
    assert story.until(2000, "news", "resolve") == [(1000, "news", "job_time_up")]


def test_a_warning_of_the_cap_does_not_take_the_place_of_the_news_that_it_finished():
    work = [TYPED, event("tool_finished"), event("usage", output=90)]
    story = Story(max_tokens=100, alert_when_done=True).at(0, *work).at(5, DONE)
    assert [reason for _, _, reason in story.until(200, "news")] == ["spend_warning", "finished"]


def test_a_cap_holds_for_the_turn_that_is_open_when_the_time_is_up():
    story = Story().at(0, job(max_cost=5), TYPED).at(1100, event("usage", cost=6))
    assert story.until(1200, "trip", "news") == [(1100, "trip", "spend"), (1100, "news", "job_capped")]


@pytest.mark.parametrize("terms", [{}, {"max_cost": 5}])
def test_a_run_is_let_go_when_its_time_is_up_and_the_next_run_is_not(terms):
    start = event("session_started", host="claude", headless=True, run="first")
    stop = ANNOUNCES | {"can_continue": True}
    story = Story().at(0, start, job(**terms), TYPED).at(1100, stop)
    assert [reason for _, _, reason in story.until(1200, "nudge", "news")] == ["job_time_up"]
    story.at(1300, event("session_ended"), start | {"run": "second"}, TYPED, stop)
    assert story.until(1300, "nudge") == [(1300, "nudge", "announced_work")]


def test_nobody_is_taken_to_be_there_when_a_job_is_done():
    story = Story().at(0, job(), TYPED).at(500, DONE)
    assert story.until(510, "news") and story.view()["hold"] is None
