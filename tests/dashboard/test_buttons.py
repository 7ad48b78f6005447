import re
import signal
import time

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import PHONE, at_both_widths, pause_for, press, region, row
from tests.support.events import event, stalled, storm, task


@at_both_widths
def test_a_nudge_is_sent_once_however_hard_it_is_pressed(daemon, page, visit, receiver, result):
    daemon.post(*stalled())
    visit(daemon, team="t", member="ana")
    presses = []
    page.on("request", lambda request: "/actions" in request.url and presses.append(request))
    nudge = page.get_by_role("button", name="Nudge now")
    daemon.process.send_signal(signal.SIGSTOP)
    nudge.dblclick()
    page.keyboard.press("Space")
    expect(nudge).to_have_attribute("aria-busy", "true")
    daemon.process.send_signal(signal.SIGCONT)
    expect(result).to_contain_text("Nudged t/ana.")
    assert receiver.wait_for()[0].body["reason"] == "manual_retry"
    expect(region(page, "Event log")).to_contain_text("Delivered")
    expect(nudge).to_be_enabled()
    assert len(presses) == len(daemon.records("nudge_requested")) == 1

    daemon.post(event("paused"))
    page.get_by_role("button", name="Resume", exact=True).focus()
    page.keyboard.down("Enter")
    expect(page.get_by_role("button", name="Pause…")).to_be_focused()
    for _ in range(10):
        page.keyboard.down("Enter")  # The key is still held.
    page.keyboard.up("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert len(presses) == 2


@at_both_widths
def test_a_nudge_that_reaches_nobody_is_not_shown_as_sent(start_daemon, page, visit, result):
    daemon = start_daemon(policy={"settle": "50ms"})
    daemon.post(*stalled())
    visit(daemon, team="t", member="ana")
    press(page, "Nudge now")
    expect(result).to_contain_text(re.compile("t/ana was not nudged.*nothing reaches its session"))


@at_both_widths
def test_a_nudge_waits_for_a_turn_to_end(daemon, page, visit, receiver, result):
    daemon.post(task(), event("turn_started"))
    visit(daemon, team="t", member="ana")
    press(page, "Nudge now")
    expect(result).to_contain_text(re.compile("The nudge for t/ana has to wait.*It is working"))
    expect(page.locator(".heading .tag")).to_have_text("Nudge queued")
    expect(page.locator("rect.span title").filter(has_text="Nudge queued")).to_have_count(1)
    assert not daemon.records("nudge")
    daemon.post(event("turn_settled"))
    assert receiver.wait_for()[0].body["reason"] == "manual_retry"


def test_a_nudge_is_dropped_when_nothing_is_open(daemon, page, visit, result):
    daemon.post(event("session_started"))
    visit(daemon, team="t", member="ana")
    press(page, "Nudge now")
    expect(result).to_contain_text(re.compile("t/ana was not nudged.*It has no open item"))


@at_both_widths
def test_a_pause_takes_a_duration_and_keeps_it_through_updates(daemon, page, visit, result):
    daemon.post(*stalled())
    visit(daemon, team="t", member="ana")
    press(page, "Pause…")
    for typed, complaint in (
        ("soon", "is not a duration such as"),
        ("30", "as in 30m or 30h"),
        (" ", "Give a"),
    ):
        pause_for(page, typed)
        expect(page.get_by_role("dialog")).to_contain_text(complaint)
    assert not daemon.records("paused")
    page.get_by_label("Other duration").fill("1h")
    daemon.post(event("turn_started"))
    expect(page.get_by_text("Working", exact=True)).to_be_visible()
    page.keyboard.type(" 30 min\n")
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
    page.mouse.move(0, 0)
    expect(region(page, "Needs a person")).to_be_hidden()
    assert daemon.member("t", "ana")["breakers"] == []


@at_both_widths
def test_a_second_click_never_lands_on_another_agent(daemon, page, visit, result):
    def halted():
        return sorted(each["member"] for each in daemon.members() if each["breakers"])

    def halt(name):
        daemon.post(*storm(time.time(), name))
        expect(entries.first).to_contain_text(f"t / {name}")

    visit(daemon)
    entries = region(page, "Needs a person").get_by_role("listitem")
    for name in ("ana", "bo", "cy"):
        halt(name)
    box = entries.first.get_by_role("button", name="Reset breaker").bounding_box()
    spot = box["x"] + 20, box["y"] + 10
    page.mouse.click(*spot)
    expect(entries.first).to_contain_text("No longer needs you")
    page.mouse.click(*spot)
    page.mouse.move(0, 0)
    expect(entries).to_have_count(2)
    assert halted() == ["ana", "bo"]

    page.mouse.move(*spot)
    halt("di")
    page.mouse.click(*spot)
    expect(result).to_contain_text("had just moved under the pointer")
    assert halted() == ["ana", "bo", "di"]
    page.mouse.move(0, 0)
    page.mouse.click(*spot)
    expect(result).to_contain_text("Reset the breaker of t/di")


@at_both_widths
def test_everything_is_paused_from_the_overview(daemon, page, visit):
    daemon.post(*stalled())
    visit(daemon)
    press(page, "Pause all…")
    press(page, "Cancel")
    assert not daemon.records("all_paused")
    press(page, "Pause all…")
    press(page, "Pause")
    expect(page.get_by_text(re.compile("Everything is paused for"))).to_be_visible()
    daemon.post(*stalled("bo", "later"))
    for name in ("ana", "bo"):
        expect(row(page, name)).to_contain_text("Paused")
    press(page, "Resume all")
    expect(row(page, "bo")).to_contain_text("Nudge in")
    expect(page.get_by_text("Everything is paused")).to_be_hidden()

    daemon.http.post("/v1/actions", json={"action": "ignore", "directory": "/src/private"})
    expect(page.get_by_text("Ignored: /src/private")).to_be_visible()


@at_both_widths
def test_keep_going_is_turned_on_capped_and_turned_off(daemon, page, visit, result):
    daemon.post(event("session_started", cwd="/src/shop"), event("turn_started"))
    visit(daemon, team="t", member="ana")
    facts = region(page, "Where it is, and what it spends")
    press(page, "Keep going…")
    page.get_by_label("Cost cap").fill("20")
    page.get_by_label("For at most").fill("8")
    press(page, "Keep going")
    expect(page.get_by_role("dialog")).to_contain_text("as in 8m or 8h")
    page.get_by_label("For at most").fill("8h")
    press(page, "Keep going")
    expect(result).to_contain_text("kept going until it says it is done, for at most 8h")
    expect(facts).to_contain_text("$20.00")

    daemon.cli("keep-going", "t/ana", "--until", "make test")
    expect(facts).to_contain_text("make test")
    press(page, "Change caps…")
    page.get_by_label("Cost cap").fill("")
    page.get_by_label("Token cap").fill("50M")
    press(page, "Change")
    expect(facts).to_contain_text("50,000,000 tokens")
    job = daemon.member("t", "ana")["job"]
    assert (job["check"], job["max_cost"], job["max_tokens"]) == ("make test", None, 50_000_000)

    press(page, "Close")
    press(page, "Stop pushing")
    expect(result).to_contain_text("Ended the job of t/ana")
    assert daemon.member("t", "ana")["job"] is None
    with_command = {"team": "t", "member": "ana", "check": "true"}
    assert daemon.http.post("/dashboard/api/keep-going", json=with_command).status_code == 422


def test_a_frozen_daemon_is_noticed_and_a_press_that_was_given_up_is_not_carried_out(daemon, page, visit):
    daemon.post(*stalled())
    visit(daemon, team="t", member="ana")
    press(page, "Pause…")
    daemon.process.send_signal(signal.SIGSTOP)
    frozen_at = time.time()
    press(page, "Pause")
    expect(page.get_by_role("button", name="Waiting for the daemon…")).to_be_disabled()
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_visible()

    banner = page.locator(".lost")
    expect(banner).to_be_visible(timeout=15_000)
    countdowns = page.locator("main time").all_inner_texts()
    told = re.search(r"stood at (\S+)\.", banner.inner_text())[1]
    assert told in [time.strftime("%H:%M:%S", time.localtime(frozen_at - ago)) for ago in range(11)]
    expect(page.get_by_role("dialog")).to_contain_text("The daemon did not answer")
    press(page, "Cancel")
    page.set_viewport_size({"width": PHONE, "height": 800})
    expect(banner).to_be_in_viewport()
    assert page.locator("main time").all_inner_texts() == countdowns

    daemon.process.send_signal(signal.SIGCONT)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    assert not daemon.records("paused")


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
