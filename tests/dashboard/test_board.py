import re

from playwright.sync_api import expect

from tests.dashboard.browsing import at_both_widths, fits, press, region
from tests.support.events import event, stalled, task


def card(page, task_id):
    return page.locator(".card").filter(has=page.locator(".id", has_text=re.compile(f"^#{task_id}$")))


def change(page, task_id, verb, typed=None):
    card(page, task_id).get_by_role("button", name=verb, exact=True).click()
    dialog = page.get_by_role("dialog")
    if typed is not None:
        dialog.locator("input").fill(typed)
    dialog.get_by_role("button", name=verb, exact=True).click()


@at_both_widths
def test_the_board_names_what_holds_the_team_up_and_a_person_mends_it(start_daemon, page, visit, result):
    daemon = start_daemon(policy={"board_stuck_after": "200ms"})
    daemon.post(
        *(event("turn_started", name) for name in ("ana", "bo", "cy")),
        task("1", owner="bo"),
        task("7", owner="cy"),
        task("8", "pending", blocked_by=["1", "7"]),
        *(task(str(number), "pending", blocked_by=["7"]) for number in range(10, 21)),
        task("21", "pending", blocked_by=["20"]),
        task("30", "pending", blocked_by=["31"]),
        task("31", "pending", blocked_by=["30"]),
        task("40", "pending", "nobody-here"),
    )
    visit(daemon, team="t")
    hold_ups = page.get_by_role("list", name="What holds the team up")
    expect(hold_ups.get_by_role("listitem").first).to_contain_text("#7, with cy, holds up 13")
    expect(card(page, 8)).to_contain_text("Blocked by #7 (cy), #1 (bo)")
    expect(card(page, 21)).to_contain_text("Blocked by #20; held up by #7 (cy)")
    stuck = page.locator(".card").filter(has_text="Stuck:")
    expect(stuck).to_have_count(3)
    assert fits(page)

    change(page, 30, "Unblock")
    expect(stuck.locator(".id")).to_have_text(["#40"])
    change(page, 40, "Assign", "bo")
    expect(stuck).to_have_count(0)
    change(page, 7, "Block", "#21")
    expect(page.get_by_role("dialog")).to_contain_text("would wait for itself")
    press(page, "Cancel")
    change(page, 40, "Block", "#1 #30")
    expect(result).to_contain_text("is with bo, and waits for #1, #30")
    change(page, 7, "Finish")
    expect(hold_ups).not_to_contain_text("#7")

    press(page, "Add task…")
    page.get_by_label("Subject").fill("<b>Ship</b> it")
    page.get_by_role("dialog").get_by_label("Owner").fill("cy")
    page.get_by_label("Waits for").fill("1")
    press(page, "Add")
    expect(region(page, "Pending")).to_contain_text(re.compile(r"<b>Ship</b> it#\d+cyBlocked by #1 \(bo\)"))


def test_a_board_that_is_a_copy_has_no_buttons(daemon, page, visit):
    daemon.post(*stalled())
    visit(daemon, team="t")
    expect(region(page, "Board").get_by_role("button")).to_have_count(4)
    daemon.post(event("board_mirrored", None, source="/home/tasks"))
    expect(region(page, "Board").get_by_role("button")).to_have_count(0)
