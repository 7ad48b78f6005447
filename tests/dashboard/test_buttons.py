import re
import time

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import press, region, row
from tests.support.events import event, stalled, storm, task


@pytest.fixture
def result(page):
    return page.get_by_role("status")


def test_a_nudge_is_sent(daemon, page, visit, receiver, result):
    daemon.post(*stalled())
    visit(daemon, team="t", member="ana")
    page.get_by_role("button", name="Nudge now").dblclick()
    expect(result).to_contain_text("Nudged t/ana.")
    assert receiver.wait_for()[0].body["reason"] == "manual_retry"
    expect(region(page, "Event log")).to_contain_text("Delivered")
    assert len(daemon.records("nudge_requested")) == 1


def test_a_nudge_that_reaches_nobody_is_not_shown_as_sent(start_daemon, page, visit, result):
    daemon = start_daemon(policy={"settle": "50ms"})
    daemon.post(*stalled())
    visit(daemon, team="t", member="ana")
    press(page, "Nudge now")
    expect(result).to_contain_text(re.compile("t/ana was not nudged.*could not be delivered"))


def test_a_nudge_waits_for_a_turn_to_end(daemon, page, visit, receiver, result):
    daemon.post(task(), event("turn_started"))
    visit(daemon, team="t", member="ana")
    press(page, "Nudge now")
    expect(result).to_contain_text(re.compile("The nudge for t/ana has to wait.*It is working"))
    assert not daemon.records("nudge")
    daemon.post(event("turn_settled"))
    assert receiver.wait_for()[0].body["reason"] == "manual_retry"


def test_a_nudge_is_dropped_when_nothing_is_open(daemon, page, visit, result):
    daemon.post(event("session_started"))
    visit(daemon, team="t", member="ana")
    press(page, "Nudge now")
    expect(result).to_contain_text(re.compile("t/ana was not nudged.*It has nothing to do"))


def test_a_pause_takes_a_duration_and_keeps_it_through_updates(daemon, page, visit, result):
    daemon.post(*stalled())
    visit(daemon, team="t", member="ana")
    press(page, "Pause…")
    page.get_by_label("Other duration").fill("soon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Give a duration such as")
    page.get_by_label("Other duration").fill("1h")
    daemon.post(event("turn_started"))
    expect(page.get_by_text("Working", exact=True)).to_be_visible()
    page.keyboard.type("30m\n")
    expect(result).to_contain_text("Paused t/ana for 1h30m")
    (pause,) = daemon.records("paused")
    assert pause["until"] - pause["received"] == pytest.approx(5400)

    resume = page.get_by_role("button", name="Resume", exact=True)
    expect(resume).to_be_focused()
    page.keyboard.press("Enter")
    expect(result).to_contain_text("Resumed")
    assert daemon.member("t", "ana")["hold"] == "busy"


def test_a_team_is_paused_and_resumed(daemon, page, visit, result):
    daemon.post(*stalled())
    visit(daemon, team="t")
    press(page, "Pause team…")
    page.get_by_label("Until resumed").check()
    press(page, "Pause")
    expect(row(page, "ana")).to_contain_text("Paused")

    daemon.post(event("paused"))
    row(page, "ana").get_by_role("link").click()
    press(page, "Resume")
    expect(result).to_contain_text(re.compile("still paused, because its whole team is"))
    press(page, "Resume team")
    expect(result).to_contain_text("Resumed")
    assert daemon.member("t", "ana")["hold"] is None


def test_resuming_a_team_of_one_resumes_its_member_as_the_command_does(daemon):
    daemon.post(*stalled(), event("paused"))
    reply = daemon.http.post("/dashboard/api/actions", json={"action": "resume", "team": "t"}).json()
    assert (reply["done"], reply["text"]) == (True, "Resumed t.")
    assert daemon.member("t", "ana")["hold"] is None


def test_the_breaker_is_reset_from_the_overview(daemon, page, visit, result):
    daemon.post(task(), *storm(time.time()))
    visit(daemon)
    expect(row(page, "ana")).to_contain_text("Halted")
    press(page, "Reset breaker")
    expect(result).to_contain_text("Reset the breaker of t/ana")
    expect(region(page, "Needs a person")).to_be_hidden()
    assert daemon.member("t", "ana")["breakers"] == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"action": "pause", "team": "gone"}, 404),
        ({"action": "pause", "team": "t", "member": "gone"}, 404),
        ({"action": "pause", "team": "t", "duration": "0s"}, 422),
        ({"action": "nudge", "team": "t"}, 422),
    ],
)
def test_a_bad_press_stores_nothing(daemon, body, status):
    daemon.post(event("session_started"))
    assert daemon.http.post("/dashboard/api/actions", json=body).status_code == status
    assert [record["type"] for record in daemon.records()] == ["session_started"]
