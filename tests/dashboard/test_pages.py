import re
import time

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import press, region, row
from tests.dashboard.scenes import SCENE_POLICY, crowd, small_company
from tests.support.events import event, stalled, storm, task

MARKUP = '<img src=x onerror="document.title=1"><b>&amp;</b>'


def test_the_empty_page_says_how_to_connect_and_then_follows_a_member(daemon, page, visit):
    visit(daemon)
    expect(page.get_by_text("agentwatchd setup")).to_be_visible()

    daemon.post(task(), event("turn_started"))
    expect(row(page, "ana")).to_contain_text(re.compile("Working.*Write the parser.*Left alone"))
    daemon.post(event("turn_settled"))
    expect(row(page, "ana")).to_contain_text(re.compile("Stalled.*Nudge in"))
    before = row(page, "ana").locator("time").inner_text()
    expect(row(page, "ana").locator("time")).not_to_have_text(before)

    daemon.post(event("report", state="blocked", note="No access to staging"))
    expect(region(page, "Needs a person")).to_contain_text('blocked: "No access to staging"')
    expect(page).to_have_title("(1) Overview · agentwatchd")
    daemon.post(task(status="completed"))
    expect(page.get_by_role("heading", name="Nobody needs you")).to_be_visible()
    expect(row(page, "ana")).to_contain_text("Done")


def test_the_board_has_owners_blockers_and_stall_marks_and_the_feed_has_the_exact_text(
    daemon, page, visit, receiver
):
    review = {"id": "r", "reviewer": "cy", "state": "requested"}
    daemon.post(
        *stalled(),
        task("2", "pending", "bo", subject="Use it", blocked_by=["task-of-ana"]),
        task("3", "completed", "bo", subject="Lexer", review=review),
        task("4", "completed", "bo", subject="Grammar"),
    )
    visit(daemon, team="t")
    expect(region(page, "Pending")).to_contain_text(
        re.compile(r"Use it.*bo.*Blocked by #task-of-ana \(ana\)")
    )
    expect(region(page, "In progress")).to_contain_text("ana: Stalled")
    expect(region(page, "Review")).to_contain_text(re.compile("Lexer.*Review waits for cy"))
    expect(region(page, "Done")).to_contain_text("Grammar")

    daemon.post(event("nudge_requested"))
    feed = region(page, "Feed")
    expect(feed).to_contain_text(re.compile("Nudged.*ana.*Delivered.*Because an operator asked for it"))
    feed.get_by_text("Exact text").click()
    assert feed.locator("pre").text_content() == receiver.wait_for()[0].body["text"]

    daemon.post(event("turn_started"))
    expect(region(page, "In progress")).not_to_contain_text("Stalled")
    daemon.post(task("task-of-ana", "completed"), event("task_deleted", None, task_id="4"))
    expect(region(page, "Done").get_by_role("listitem")).to_have_text([re.compile("Write the parser")])
    expect(region(page, "Pending")).not_to_contain_text("Blocked")


def test_a_members_page_draws_what_it_did(daemon, page, visit):
    now = time.time()
    daemon.post(
        task(),
        event("session_started", transcript="/logs/ana.jsonl", at=now - 100),
        event("turn_started", at=now - 100),
        event("tool_started", call="a", tool="Bash", at=now - 90),
        event("tool_finished", call="a", tool="Bash", at=now - 60),
        event("input_requested", at=now - 50),
        event("input_resolved", at=now - 30),
    )
    visit(daemon, team="t", member="ana")
    expect(page.locator("rect.span title")).to_contain_text(["Turn", "Bash: 30s", "a permission: 20s"])
    expect(region(page, "Agenda")).to_contain_text("Write the parser")
    expect(region(page, "Sessions")).to_contain_text("/logs/ana.jsonl")

    daemon.post(*storm(now - 10))
    expect(page.get_by_role("img", name="Step rate: at most 31 steps in 10s")).to_be_visible()
    expect(page.get_by_role("img", name="Alarms: 1")).to_be_visible()
    expect(region(page, "Why, and what happens next")).to_contain_text("halted for taking steps faster")
    page.get_by_label("Show steps and tools").check()
    press(page, "Show more (8 left)")
    expect(region(page, "Event log").get_by_text("Step", exact=True)).to_have_count(31)


def test_markup_stays_text_on_every_page(daemon, page, visit):
    team, member = f"a/b?c#d&e {MARKUP}", f"../日本 {MARKUP}"
    daemon.post(
        task(MARKUP, owner=member, team=team, subject=f"title {MARKUP}", note=MARKUP),
        event("session_started", member, team, transcript=MARKUP, cwd=MARKUP, title=MARKUP, pane=MARKUP),
        event("report", member, team, state="blocked", note=f"note {MARKUP}"),
    )
    visit(daemon)
    for link, shown in ((None, team), (team, f"note {MARKUP}"), (member, f"note {MARKUP}")):
        if link:
            page.get_by_role("link", name=link, exact=True).first.click()
            expect(page.get_by_role("heading", level=1)).to_have_text(link)
        expect(page.get_by_text(f"title {MARKUP}", exact=True).first).to_be_visible()
        expect(page.get_by_text(shown, exact=True).first).to_be_visible()
        assert page.locator("main img").count() == 0
    page.goto(f"{daemon.url}/#report")
    expect(region(page, "Agents")).to_contain_text(member)
    assert page.locator("main img").count() == 0


def test_a_restart_is_shown_and_survived(daemon, page, visit):
    daemon.post(*stalled())
    visit(daemon, team="t", member="ana")
    daemon.kill()
    expect(page.get_by_role("alert")).to_contain_text("The daemon is not answering")
    press(page, "Nudge now")
    expect(page.get_by_role("status")).to_contain_text("The daemon did not answer")

    daemon.start().post(event("turn_started"))
    expect(page.get_by_text("Working", exact=True)).to_be_visible()
    expect(page.get_by_text("The daemon is not answering")).to_be_hidden()
    expect(region(page, "Event log").get_by_text("Turn started")).to_have_count(2)


def test_focus_scroll_and_typed_text_survive_updates(daemon, page, visit):
    daemon.post(*stalled(), *(task(str(number), "pending", "bo", subject="Chore") for number in range(40)))
    visit(daemon, team="t")
    cards = region(page, "Pending").get_by_role("list")
    cards.evaluate("list => list.scrollTop = 300")
    row(page, "ana").get_by_role("link").focus()
    daemon.post(event("turn_started", "bo"), event("report", state="blocked", note="Stuck"))
    expect(region(page, "Needs a person")).to_be_visible()
    expect(row(page, "ana").get_by_role("link")).to_be_focused()
    assert cards.evaluate("list => list.scrollTop") == 300

    page.keyboard.type("/pars")
    expect(region(page, "Pending")).not_to_contain_text("Chore")
    daemon.post(event("turn_started", "cy"))
    expect(row(page, "cy")).to_be_visible()
    page.keyboard.type("er")
    expect(page.get_by_role("searchbox")).to_have_value("parser")


def test_shadow_decisions_are_labelled(start_daemon, page, visit):
    daemon = start_daemon(mode="shadow", policy={"settle": "50ms"})
    daemon.post(*stalled(), event("turn_started", "bo"), *storm(time.time(), "bo"))
    visit(daemon, team="t", member="ana")
    press(page, "Nudge now")
    expect(page.get_by_role("status")).to_contain_text("recorded but not sent")
    page.get_by_role("link", name="t", exact=True).click()
    expect(region(page, "Feed").get_by_role("listitem")).to_contain_text(
        [re.compile("Would have nudged.*ana.*Shadow"), re.compile("Would have halted.*bo.*Shadow")]
    )


def test_finished_lone_sessions_are_folded_away(daemon, page, visit):
    daemon.post(*(event("session_started", "claude", team, solo=True) for team in ("old", "new")))
    visit(daemon)
    expect(region(page, "Working alone").get_by_role("link")).to_have_count(2)
    daemon.post(event("session_ended", "claude", "old"))
    expect(region(page, "Working alone").get_by_role("link")).to_have_text(["new / claude"])
    page.get_by_text("1 finished session").click()
    expect(row(page, "old / claude")).to_be_visible()


def test_a_page_waits_for_a_member_that_does_not_exist_yet(daemon, page, visit):
    daemon.post(*stalled("anna"))
    visit(daemon, team="t", member="ana")
    expect(page.get_by_role("main")).to_contain_text('did you mean "anna"?')
    daemon.post(event("turn_started"))
    expect(region(page, "Event log")).to_contain_text("Turn started")


@pytest.mark.parametrize("width", [360, 900, 1100])
def test_no_page_is_wider_than_a_small_screen(start_daemon, receiver, page, visit, width):
    daemon = start_daemon(policy=SCENE_POLICY, delivery={"webhook": receiver.url})
    small_company(daemon)
    daemon.post(*stalled("x" * 150, "payments"))
    visit(daemon)
    for link in ("payments", "x" * 150, None):
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if link:
            page.get_by_role("link", name=link, exact=True).first.click()
            expect(page.get_by_role("heading", level=1)).to_have_text(link)


def test_the_theme_follows_the_system_until_it_is_switched(daemon, page, visit):
    light, dark = "rgb(245, 245, 243)", "rgb(18, 20, 23)"
    visit(daemon)
    expect(page.locator("html")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", dark)
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", light)


def test_a_crowd_is_drawn_in_part_and_searched_in_full(daemon, page, visit):
    crowd(daemon, teams=100, members=1000, tasks=5000)
    visit(daemon)
    expect(page.get_by_text("Watching 1,000 members in 100 teams")).to_be_visible()
    assert page.locator("tbody tr").count() == 150
    page.get_by_role("searchbox").fill("team-99 / member-9")
    expect(page.locator("tbody tr")).to_have_count(1)

    visit(daemon, team="team-0")
    expect(region(page, "Pending").get_by_role("heading")).to_contain_text("2,500")
    region(page, "Pending").get_by_role("button", name="Show more").click()
    expect(region(page, "Pending").locator(".card")).to_have_count(125)
    page.get_by_role("searchbox").fill("MODULE 4997")
    expect(page.locator(".card")).to_have_text([re.compile("Port module 4997")])
