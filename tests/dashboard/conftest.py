import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import DESKTOP, chromium, sign_in_url

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def width():
    """`at_both_widths` overrides it."""
    return DESKTOP


@pytest.fixture
def page(browser, width):
    """Fails its test on any error in a script, and on anything that the page's own policy had to block."""
    context, faults = browser.new_context(viewport={"width": width, "height": 860}), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def daemon(start_daemon, receiver):
    return start_daemon(policy={"settle": "50ms"}, delivery={"webhook": receiver.url})


@pytest.fixture
def visit(page):
    """`visit(daemon, team="t")` signs in and waits for that page."""

    def visit(daemon, **names):
        page.goto(sign_in_url(daemon, **names))
        expect(page.get_by_text("Live", exact=True)).to_be_visible()

    return visit


@pytest.fixture
def result(page):
    return page.get_by_role("status")
