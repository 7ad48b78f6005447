"""Alerts against receivers, clocks and journals that misbehave."""

import sqlite3

import anyio
import pytest

from agentwatchd.config import Config
from agentwatchd.daemon.lifecycle import running

pytestmark = pytest.mark.anyio


def settings(tmp_path, *urls, **alerts):
    alerts = {"urls": urls, "desktop": False, "group_window": "20ms", **alerts}
    return Config(state_dir=tmp_path, alerts=alerts, delivery={"first_retry": "20ms", "max_retry": "50ms"})


def url(receiver, rest=""):
    return f"json://127.0.0.1:{receiver.port}/{rest}"


async def until(condition):
    with anyio.fail_after(20):
        while not condition():
            await anyio.sleep(0.01)


async def told(receiver, count=1):
    await until(lambda: len(receiver.posts) >= count)
    return [post.body for post in receiver.posts]


async def test_the_daemons_own_trouble_is_told_once_without_the_journal_and_so_is_its_end(
    tmp_path, receiver, monkeypatch
):
    async def disk_full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    async with running(settings(tmp_path, url(receiver))) as daemon:
        monkeypatch.setattr(daemon.engine.store, "commit", disk_full)
        monkeypatch.setattr(daemon.engine.store, "probe", disk_full)
        daemon.engine.on_health = lambda _healthy: None  # This test tells the trouble itself.
        daemon.alerter.tell_trouble("limits", None)
        daemon.alerter.tell_trouble("disk", "The disk is full.")
        await told(receiver)
        daemon.alerter.tell_trouble("disk", "The disk is still full.")
        assert not daemon.engine.healthy
        daemon.alerter.tell_trouble("disk", None)
        await told(receiver, 2)
        await daemon.alerter.drain()
    assert [(each["message"], each["type"]) for each in await told(receiver)] == [
        ("The disk is full.", "warning"),
        ("This is over: The disk is full.", "success"),
    ]
