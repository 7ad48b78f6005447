import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import anyio
import pytest
from playwright.sync_api import expect
from starlette.requests import Request

from agentwatchd.settings.tokens import Tokens
from agentwatchd.web.access import PASS_LIFETIME, admit, make_pass
from agentwatchd.web.dashboard import signin
from agentwatchd.web.http import Refusal
from tests.dashboard.browsing import at_both_widths, press, row
from tests.support.events import stalled

PAUSE = {"action": "pause", "team": "t"}


def stored_pass(page):
    return page.evaluate("localStorage.getItem('agentwatchd.pass')")


@pytest.fixture
def other_site():
    """A blank page on another loopback port, which keeps the headers that it is sent."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>Another site")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/", heard=heard)
        server.shutdown()


def test_the_printed_address_signs_in_once_and_leaves_no_trace(daemon, page):
    daemon.post(*stalled())
    page.goto(daemon.url)
    expect(page.get_by_text("agentwatchd open")).to_be_visible()

    url = daemon.cli("open", "--print").stdout.strip()
    page.goto(url)
    expect(row(page, "ana")).to_be_visible()
    assert page.url == f"{daemon.url}/"
    assert daemon.token not in url + stored_pass(page)
    assert stored_pass(page) not in daemon.log()
    assert url.partition("=")[2] not in daemon.log()
    page.reload()
    expect(row(page, "ana")).to_be_visible()

    press(page, "Sign out")
    expect(row(page, "ana")).to_be_hidden()
    page.goto(url)
    expect(page.get_by_text("That address has been used or has expired")).to_be_visible()


@at_both_widths
def test_signing_out_ends_that_pass_at_the_daemon_for_good(daemon, page, visit, result):
    def status(token):
        headers = {"Authorization": f"Bearer {token}"}
        return daemon.http.post("/dashboard/api/actions", json=PAUSE, headers=headers).status_code

    daemon.post(*stalled())
    code = daemon.http.post("/v1/sign-in-codes").json()["code"]
    anothers = daemon.http.post("/dashboard/api/sign-in", json={"code": code}).json()["token"]
    visit(daemon)
    token = stored_pass(page)
    with daemon.http.stream(
        "GET", "/dashboard/api/page", headers={"Authorization": f"Bearer {token}"}
    ) as copy:
        press(page, "Sign out")
        expect(result).to_contain_text("Signed out")
        daemon.post(*stalled("latecomer"))
        assert b"latecomer" not in copy.read()
    assert (status(token), status(anothers)) == (401, 200)
    daemon.kill()
    daemon.start()
    assert (status(token), status(anothers)) == (401, 200)

    visit(daemon)
    daemon.kill()
    press(page, "Sign out")
    expect(result).to_contain_text("The daemon did not end this browser")
    assert stored_pass(page) is None


def test_open_starts_the_users_browser_or_else_prints(daemon, tmp_path):
    address = f"{daemon.url}/#code="
    assert daemon.cli("open").stdout.startswith(address)
    assert json.loads(daemon.cli("open", "--json").stdout)["url"].startswith(address)

    program = tmp_path / "browser"
    program.write_text('#!/bin/sh\necho "$1" > "$0.opened"\n')
    program.chmod(0o755)
    daemon.env["BROWSER"] = str(program)
    assert daemon.cli("open").stdout == f"Opened {daemon.url}/ in your browser.\n"
    assert (tmp_path / "browser.opened").read_text().startswith(address)


def test_a_pass_is_good_for_the_dashboard_only(daemon, page, visit):
    daemon.post(*stalled())
    visit(daemon)

    def status(token, path, body=None):
        return daemon.http.post(path, json=body, headers={"Authorization": f"Bearer {token}"}).status_code

    token = stored_pass(page)
    assert status(token, "/dashboard/api/actions", PAUSE) == 200
    assert status(token, "/v1/sign-in-codes") == status(token, "/v1/events", []) == 401
    assert status(f"9{token}", "/dashboard/api/actions", PAUSE) == 401
    assert status(daemon.host_token, "/dashboard/api/actions", PAUSE) == 403
    assert status(daemon.host_token, "/v1/sign-in-codes") == 403


def test_a_new_operator_token_signs_the_browser_out(daemon, page, visit):
    visit(daemon)
    daemon.stop()
    (daemon.state_dir / "operator.token").unlink()
    daemon.start()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_codes_and_passes_expire(tmp_path):
    def finish(handler, asked):
        with ThreadPoolExecutor(1) as elsewhere:  # The browser's driver has this thread's event loop.
            return json.loads(elsewhere.submit(anyio.run, handler, daemon, asked).result().body)

    def request(token="", body=b""):
        async def receive():
            return {"type": "http.request", "body": body}

        headers = [(b"authorization", f"Bearer {token}".encode())]
        return Request({"type": "http", "raw_path": b"/dashboard/api/page", "headers": headers}, receive)

    now = 1000.0
    engine = SimpleNamespace(
        clock=SimpleNamespace(now=lambda: now), settings=SimpleNamespace(state_dir=tmp_path)
    )
    daemon = SimpleNamespace(key=b"key", tokens=Tokens("operator", "host"), engine=engine)
    code, token = finish(signin.post_code, request()), make_pass(daemon)
    now += signin.CODE_LIFETIME
    with pytest.raises(Refusal, match="expired"):
        finish(signin.post_sign_in, request(body=json.dumps(code).encode()))
    admit(daemon, request(token), "operator")
    now += PASS_LIFETIME
    with pytest.raises(Refusal):
        admit(daemon, request(token), "operator")


def test_another_site_gets_no_credential_no_data_no_frame_and_no_button(daemon, page, visit, other_site):
    daemon.post(*stalled())
    visit(daemon)
    tab = page.context.new_page()
    tab.goto(other_site.url)
    assert stored_pass(tab) is None
    assert not page.context.cookies()
    assert not any(headers["Cookie"] or headers["Authorization"] for headers in other_site.heard)

    attempt = (
        "([url, how]) => fetch(url, {credentials: 'include', ...how}).then(r => r.type, () => 'blocked')"
    )
    assert tab.evaluate(attempt, [f"{daemon.url}/dashboard/api/page", {}]) == "blocked"
    blind_post = {"method": "POST", "mode": "no-cors", "body": json.dumps(PAUSE)}
    assert tab.evaluate(attempt, [f"{daemon.url}/dashboard/api/actions", blind_post]) == "opaque"
    assert not daemon.records("paused")

    with tab.expect_console_message(lambda line: "frame-ancestors" in line.text):
        tab.set_content(f'<iframe src="{daemon.url}/"></iframe>')
    assert tab.frame_locator("iframe").locator("#bar").count() == 0


def test_only_the_pages_own_files_are_served(daemon):
    assert "default-src 'none'" in daemon.http.get("/").headers["Content-Security-Policy"]
    assert daemon.http.get("/dashboard/..%2Fsignin.py").status_code == 404
