"""A session that floods the daemon with hooks is pushed back, and the others get their share."""

from contextlib import ExitStack
from types import SimpleNamespace

import anyio
import httpx2
import pytest

from agentwatchd.config import Config
from agentwatchd.daemon.lifecycle import running
from agentwatchd.web.app import ENDPOINTS, App
from tests.conformance.drivers import hosts_with_hooks

FLOOD, MAX_QUEUED, SHARE = 200, 40, 4


@pytest.mark.anyio
@hosts_with_hooks
async def test_a_flood_gets_429_and_another_session_does_not_wait_for_it(driver, tmp_path, monkeypatch):
    """Without sockets, so that every hook has arrived before the first is stored."""
    monkeypatch.setattr("agentwatchd.journal.engine.MAX_QUEUED", MAX_QUEUED)
    monkeypatch.setattr("agentwatchd.journal.engine.SHARE", SHARE)
    answered = []

    async def prompt(session):
        reply = await http.post(**session.request(session.prompt_hook, prompt="Begin"))
        answered.append((session, reply.status_code))

    async with (
        running(Config(state_dir=tmp_path, alerts={"desktop": False})) as daemon,
        httpx2.AsyncClient(
            transport=httpx2.ASGITransport(App(daemon, ENDPOINTS)), base_url="http://x"
        ) as http,
    ):
        with ExitStack() as stack:
            place = SimpleNamespace(folder=tmp_path, host_token=daemon.tokens.host)
            loud, quiet = driver(place, run="run-1"), driver(place, run="run-2")
            for session in (loud, quiet):
                stack.callback(session.kill)
                await prompt(session)
            answered.clear()
            async with anyio.create_task_group() as forwarders:
                for session in [loud] * FLOOD + [quiet]:
                    forwarders.start_soon(prompt, session)

    assert {status for session, status in answered if session is loud} == {200, 429}
    assert (loud, 200) in answered[answered.index((quiet, 200)) :]
