"""The dashboard's buttons, pressed in Chromium, on the real Claude Code."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import chromium, pause_for, press, sign_in_url
from tests.hosts.harness.script import Shell, by_prompt, steps
from tests.hosts.harness.waiting import PATIENCE
from tests.support.daemon import QUICK, DaemonProcess

NUDGE = "[agentwatchd "


@pytest.fixture
def page(sandbox):
    """It is closed before the sandbox, which ends every process that started during its life."""
    expect.set_options(timeout=1000 * PATIENCE)
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(1000 * PATIENCE)
        yield page
        browser.close()


def test_nudge_pause_and_reset_do_what_they_say(sandbox, claude, model, page):
    def nudges():
        return sum(NUDGE in request.prompt and request.step == 0 for request in model.requests)

    policy = QUICK | {"idle_grace": "1h", "attended": "1h", "repeats": 4}
    with DaemonProcess(sandbox.root / "daemon", {"policy": policy}, sandbox.env) as daemon:
        sandbox.run("agentwatchd", "connect", "claude", "--yes")
        model.script = by_prompt(
            {
                NUDGE: "Step two is done. Now I will do step three.",
                "Begin": steps(Shell("true"), "Step one is done. Now I will do step two."),
                "Spin": lambda _request: Shell("echo same"),
            },
            default="Going on.",
        )
        terminal = claude.terminal()
        terminal.submit("Begin")
        daemon.wait_for_record("turn_settled", PATIENCE)
        page.goto(sign_in_url(daemon))
        expect(page.locator("tbody tr")).to_contain_text(str(sandbox.project))
        page.locator("tbody tr").get_by_role("link").click()
        result, state = page.get_by_role("status"), page.locator(".heading .state")

        press(page, "Pause…")
        pause_for(page, "30 min")
        expect(result).to_contain_text("for 30m")
        press(page, "Nudge now")
        expect(result).to_contain_text("paused")
        assert nudges() == 0
        press(page, "Resume")
        terminal.wait_for("Step two is done")
        expect(state).to_have_text("Stalled")
        assert nudges() == 1

        terminal.submit("Spin")
        expect(state).to_have_text("Halted")
        terminal.wait_for("agentwatchd halted this session")
        press(page, "Pause…")  # Or the reset's own nudge would race the prompt below.
        press(page, "Pause")
        press(page, "Reset breaker")
        expect(result).to_contain_text("Reset the breaker")
        terminal.submit("Carry on")
        terminal.wait_for("Going on.")
