import json
import re
import signal
import socket
import tomllib

import pytest

from agentwatchd.settings.values import split_address
from tests.support.daemon import clean_env
from tests.support.waiting import wait_for

STORIES = [
    "An early stop nudged",
    "A finished agent left alone",
    "A long tool left alone",
    "A member suppressed",
    "A loop warned and halted",
    "An error resumed",
    "A review picked up",
]


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    return folder


@pytest.fixture
def env(tmp_path, scratch):
    """The user's own settings would break any daemon that read them."""
    (config := tmp_path / ".config" / "agentwatchd").mkdir(parents=True)
    (config / "agentwatchd.toml").write_text("not toml")
    own = {"AGENTWATCHD_MODE": "shadow", "AGENTWATCHD_STATE_DIR": str(tmp_path / "mine")}
    return clean_env(tmp_path) | own | {"TMPDIR": str(scratch)}


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(split_address(address)) == 0


def test_the_stories_come_from_the_daemons_decisions(env, scratch, start, tmp_path):
    piped, shown = start(env, "demo", "--json"), start(env, "demo", terminal=["stdout"], size=(40, 200))

    assert (piped.finish(), piped.text("err")) == (0, "")
    lines = [json.loads(line) for line in piped.text("out").splitlines()]
    assert [(line["story"], line["happened"]) for line in lines[-len(STORIES) :]] == [
        (each, True) for each in STORIES
    ]
    decided = [
        (line["member"], line["reason"])
        for line in lines
        if line["type"] in ("nudge", "escalate", "warn", "trip")
    ]
    assert sorted(decided) == [
        ("ana", "announced_work"),
        *[("dee", "targeted_recovery")] * 4,
        ("dee", "work_sync_suppressed_no_accepted_report"),
        *[("eli", "repetition")] * 2,
        ("fay", "resume_after_error"),
        ("gus", "review_pickup_required"),
    ]

    shown.wait_for("screen", "Ctrl-C ends the demo", 90)
    screen = shown.text("screen")
    assert "scripted" in screen.splitlines()[0]
    assert all(story in screen for story in STORIES) and "✗" not in screen
    (config,) = scratch.glob("*/agentwatchd.toml")
    assert re.search(r"Dashboard: \S*http://127\.0\.0\.1:\d+/#", screen)
    assert start(clean_env(tmp_path), "nudge", "scripted-demo/dee", "--config", config).finish() == 0
    shown.wait_for("screen", "dee wakes and finishes")
    assert (shown.finish(signal.SIGINT), shown.text("err")) == (0, "")
    assert not list(scratch.iterdir())
    assert not (tmp_path / "mine").exists() and not (tmp_path / ".local").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_it_cleans_up_however_it_is_stopped(env, scratch, start, how):
    demo = start(env, "demo")
    demo.wait_for("out", "script  cy", 60)
    (config,) = scratch.glob("*/agentwatchd.toml")
    settings = tomllib.loads(config.read_text())
    assert settings["alerts"] == {"desktop": False} and is_listening(settings["listen"])
    assert demo.finish(how) == (-how if how == signal.SIGKILL else 128 + how)
    assert demo.text("err") == ""
    wait_for(lambda: not list(scratch.iterdir()))
    assert not is_listening(settings["listen"])
