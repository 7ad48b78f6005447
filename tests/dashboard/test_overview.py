"""Back from lunch: who needs me, where is it, and what happened."""

import re
import time

from playwright.sync_api import expect

from tests.dashboard.browsing import at_both_widths, fits, press, region, row
from tests.dashboard.scenes import thirty_sessions
from tests.support.events import event, stalled, storm, task


@at_both_widths
def test_a_session_is_found_by_where_it_is_and_back_returns_to_the_search(daemon, page, visit, tmp_path):
    thirty_sessions(daemon, tmp_path)
    visit(daemon)
    expect(page.get_by_text("Watching 30 sessions", exact=True)).to_be_visible()
    assert fits(page)
    lines, search = page.locator("tbody tr"), page.get_by_role("searchbox")
    expect(row(page, "backend-0007 / claude")).to_contain_text(
        re.compile("/backend-7.*feature/7-x.*%7.*Job 7")
    )
    for words in ("src/backend-7", "FEATURE/7-", "%7", "backend-0007 / claude", "chore-7.", "0007 job"):
        search.fill(words)
        expect(lines.get_by_role("link")).to_have_text(["backend-0007 / claude"])
        search.fill("no such thing")
        expect(lines).to_have_count(0)

    search.fill("backend")
    press(page, "24 working")
    expect(lines).to_have_count(24)
    link = lines.last.get_by_role("link")
    link.scroll_into_view_if_needed()
    scrolled = page.evaluate("new Promise(done => requestAnimationFrame(() => done(scrollY)))")
    assert scrolled > 0
    link.click()
    expect(region(page, "Where it is, and what it spends")).to_contain_text(re.compile("feature/29-x.*%29"))
    page.go_back()
    expect(lines).to_have_count(24)
    expect(search).to_have_value("backend")
    assert page.evaluate("scrollY") == scrolled


@at_both_widths
def test_states_are_plain_and_a_live_session_is_never_folded_away(daemon, page, visit, tmp_path):
    reset_at = thirty_sessions(daemon, tmp_path)
    long_name = f"{'services-' * 12}eu-west"
    daemon.post(*stalled(long_name))
    visit(daemon)
    until = time.strftime("%H:%M", time.localtime(reset_at))
    states = [
        "Waiting for you.*Bash",
        f"Rate-limited until {until}",
        "Background job",
        "Failed",
        "Done",
        "Crashed",
    ]
    for number, state in enumerate(states):
        expect(row(page, f"backend-{number:04} / claude")).to_contain_text(re.compile(state))
    expect(page.get_by_text("finished session")).to_be_hidden()

    link = page.get_by_role("link", name=long_name, exact=True)
    shown, whole = link.bounding_box(), link.locator("bdi").bounding_box()
    assert whole["width"] > shown["width"]
    assert abs(whole["x"] + whole["width"] - shown["x"] - shown["width"]) < 1


@at_both_widths
def test_each_agent_has_one_entry_a_halt_is_never_hidden_and_entries_can_be_dismissed(daemon, page, visit):
    def block(*names):
        for name in names:
            daemon.post(*stalled(name), event("report", name, state="blocked", note="No access"))

    block("ana")
    daemon.post(*storm(time.time()))
    block(*(f"later-{number}" for number in range(8)))
    visit(daemon)
    panel = region(page, "Needs a person")
    entries = panel.get_by_role("listitem")
    expect(page.get_by_role("heading", level=1)).to_have_text("9 things need a person")
    expect(entries).to_have_count(7)
    expect(entries.filter(has_text="t / ana")).to_contain_text(re.compile("halted.*Reset breaker"))

    expect(entries.first).to_contain_text("later-7")
    entries.first.get_by_role("button", name="Dismiss").click()
    daemon.post(event("turn_started", "later-6"))
    page.mouse.move(0, 0)
    expect(page.get_by_role("heading", level=1)).to_have_text("7 things need a person")
    expect(entries.first).to_contain_text("later-5")


@at_both_widths
def test_spend_is_shown_for_each_session_member_and_team_and_in_the_report(daemon, page, visit, receiver):
    def usage(member, session, tokens, cost):
        return event("usage", member, session=session, model="m", input=tokens, cost=cost)

    daemon.post(
        event("session_started", session="first"),
        usage("ana", "first", 1_000_000, 3),
        event("session_ended", session="first"),
        event("session_started", session="second", cwd="/src/shop"),
        usage("ana", "second", 200_000, 0.4),
        *stalled("bo"),
        usage("bo", None, 300_000, 1),
    )
    visit(daemon)
    expect(row(page, "ana")).to_contain_text("1.2M tokens, $3.40")
    expect(region(page, "t")).to_contain_text("1.5M tokens, $4.40")
    row(page, "ana").get_by_role("link").click()
    expect(region(page, "Sessions").get_by_role("listitem")).to_contain_text(
        ["200k tokens, $0.40", "1M tokens, $3.00"]
    )

    daemon.post(event("nudge_requested", "bo"))
    daemon.wait_for_record("delivery")
    daemon.post(
        event("tool_finished", "bo"),
        task("task-of-bo", "completed", "bo"),
        *storm(time.time(), session="second"),
    )
    page.go_back()
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("main")).to_contain_text("1 item finished, 1 nudge, 1 halt, 1.5M tokens, $4.40")
    expect(region(page, "Agents").get_by_role("listitem")).to_contain_text(
        [re.compile("t / ana/src/shop.*Halted"), re.compile("t / bo.*Write the parser.*work followed")]
    )
    assert fits(page)
    with page.expect_request(re.compile("since=7d")):
        press(page, "7 days")
