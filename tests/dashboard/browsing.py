"""Headless Chromium, from PATH."""

import json
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import sync_playwright

DESKTOP, PHONE = 1360, 390
at_both_widths = pytest.mark.parametrize("width", [DESKTOP, PHONE], ids=["desktop", "phone"])
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the dashboard's tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


def sign_in_url(daemon, **page):
    code = daemon.http.post("/v1/sign-in-codes").json()["code"]
    return f"{daemon.url}/#{urlencode({'code': code, **page})}"


@contextmanager
def page_updates(daemon, **query):
    """What a page's stream carries, without a browser."""
    with daemon.http.stream("GET", "/dashboard/api/page", params=query) as reply:
        yield (json.loads(line[6:]) for line in reply.iter_lines() if line.startswith("data: "))


def row(page, member):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=member, exact=True))


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def pause_for(page, duration):
    page.get_by_label("Other duration").fill(duration)
    page.keyboard.press("Enter")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
