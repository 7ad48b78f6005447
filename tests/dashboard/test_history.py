"""A night of over 5,000 records."""

import re
import time

from playwright.sync_api import expect

from tests.dashboard.browsing import at_both_widths, fits, press, region
from tests.dashboard.scenes import long_night
from tests.support.events import event, stalled


def clock(at):
    return time.strftime("%H:%M:%S", time.localtime(at))


@at_both_widths
def test_a_members_log_and_chart_cover_the_night_and_zoom(daemon, page, visit):
    start = long_night(daemon)
    assert daemon.get("/v1/journal", limit=1)["last_seq"] > 5000
    visit(daemon, team="t", member="ana")
    log, bars = region(page, "Event log"), page.locator("rect.span title")
    lines = log.get_by_role("listitem")
    expect(lines.last).to_have_text(re.compile(f"^{clock(start)}Session started"))
    expect(lines.filter(has_text="Turn hit a rate limit")).to_contain_text(clock(start + 3600))
    expect(bars.filter(has_text="Rate-limited")).to_have_text(f"Rate-limited: 2h from {clock(start + 3600)}")
    expect(bars.filter(has_text="WebFetch")).to_have_text(re.compile("^WebFetch . 2,500"))
    expect(bars.filter(has_text="Bash")).to_have_count(1)
    assert fits(page)

    lane = page.locator("svg.lane").first
    lane.scroll_into_view_if_needed()
    box = lane.bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 5)
    page.mouse.up()
    expect(bars.filter(has_text="WebFetch")).to_have_count(0)
    expect(lines.first).to_contain_text("Turn hit a rate limit")
    press(page, "Zoom out")
    press(page, "Later")
    expect(bars.filter(has_text="WebFetch")).to_have_count(1)

    press(page, "All")
    log.get_by_label("Show steps and tools").check()
    log.get_by_role("button", name="Show more").click()
    expect(lines).to_have_count(230)


@at_both_widths
def test_a_teams_feed_reaches_past_its_stall_marks_and_its_first_page(start_daemon, receiver, page, visit):
    daemon = start_daemon(policy={"settle": "0s"}, delivery={"webhook": receiver.url})
    daemon.post(*stalled(), event("nudge_requested"))
    daemon.wait_for_record("delivery")
    daemon.post(*(each for number in range(400) for each in stalled(f"m{number}")))
    daemon.wait_for_record("stall", member="m399")
    visit(daemon, team="t")
    feed = region(page, "Feed")
    expect(feed).to_contain_text(re.compile("Nudged.*ana.*Delivered"))

    daemon.post(*(event("report", f"m{number}", state="still_working") for number in range(320)))
    page.reload()
    for shown in (40, 140, 240):
        expect(feed.get_by_role("listitem")).to_have_count(shown)
        press(page, "Show older")
    expect(feed.get_by_role("listitem")).to_have_count(321)
    expect(feed.get_by_role("listitem").last).to_contain_text("Nudged")
