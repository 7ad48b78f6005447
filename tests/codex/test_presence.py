from types import SimpleNamespace
from unittest.mock import AsyncMock

import anyio
import pytest

from agentwatchd.hosts.codex import presence
from agentwatchd.hosts.codex.wire import ReadState


@pytest.mark.anyio
async def test_an_unload_delay_that_outlasts_an_attempt_does_not_put_a_nudge_off_for_ever(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(anyio, "current_time", lambda: clock.now)
    monkeypatch.setattr(presence, "LONGEST_WAIT", 0)
    monkeypatch.setattr(presence, "connections", AsyncMock(return_value={b"ours", b"terminal"}))
    rpc = SimpleNamespace(call=AsyncMock(return_value={"config": {"thread_unload_delay_secs": 600}}))
    server = SimpleNamespace(socket=None, rpc=rpc)
    thread = SimpleNamespace(
        read=AsyncMock(return_value=SimpleNamespace(read_state=ReadState())),
        shown_at=0,
        clients={b"ours", b"terminal", b"gone"},
        closed=anyio.Event(),
    )
    assert not await presence.is_shown(server, thread)
    clock.now += 600 + presence.UNLOAD_MARGIN
    assert await presence.is_shown(server, thread)
