"""What the stream carries, and when."""

import signal
import time
from datetime import datetime

import pytest
from pydantic_core import to_json

from agentwatchd.core.model.parsing import parse_json
from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.model.times import format_duration
from agentwatchd.core.present.explain import explain, sentences
from agentwatchd.core.world import World
from agentwatchd.web.dashboard.rows import sentence_part
from tests.dashboard.browsing import page_updates
from tests.support.events import event, stalled, storm, task


def members_in(update):
    return {part["member"]: part for name, part in update["parts"].items() if "member" in name and part}


def first(updates, wanted, member="ana"):
    lines = (members_in(update).get(member) for update in updates)
    return next(line for line in lines if line and wanted(line))


def test_only_changed_lines_are_sent_and_steps_change_none(daemon):
    daemon.post(*stalled("ana"), *stalled("bo"), event("turn_started", "cy"))
    with page_updates(daemon) as updates:
        assert set(members_in(next(updates))) == {"ana", "bo", "cy"}
        daemon.post(event("step", "cy"), event("tool_started", "cy"))
        daemon.post(task("task-of-bo", owner="bo", subject="Renamed"))
        update = next(each for each in updates if each["parts"])
        assert len(update["parts"]) == 1
        assert members_in(update)["bo"]["first"] == "Renamed"


@pytest.mark.parametrize("page", [{}, {"team": "t"}, {"team": "t", "member": "ana"}])
def test_what_ends_by_time_is_sent_without_an_event(start_daemon, page):
    daemon = start_daemon(policy={"working_lease": "2s"})
    daemon.post(*stalled())
    with page_updates(daemon, **page) as updates:
        next(updates)
        daemon.post(event("report", state="still_working"), event("paused", until=time.time() + 4))
        first(updates, lambda line: line["hold"])
        assert first(updates, lambda line: not line["hold"])["state"] == "needs_sync"
        daemon.post(event("report", state="still_working"))
        first(updates, lambda line: line["state"] == "still_working")
        first(updates, lambda line: line["state"] == "needs_sync")


def test_a_turn_that_goes_quiet_gets_its_countdown(start_daemon):
    daemon = start_daemon(policy={"tool_hung_after": "2s"})
    daemon.post(event("turn_started"))
    with page_updates(daemon) as updates:
        assert first(updates, lambda line: not line["lively"])["next"]["reason"] == "turn_hung"


def test_a_burst_is_coalesced_and_each_record_comes_once(daemon):
    daemon.post(event("turn_started"))
    with page_updates(daemon, team="t", member="ana") as updates:
        received, frames, started = next(updates)["records"], 0, time.monotonic()
        for number in range(100):
            daemon.post(event("tool_started", call=str(number)), event("runtime_activity", "bo"))
        while len(received) < 101:
            received, frames = received + next(updates)["records"], frames + 1
    assert [record["call"] for record in received[1:]] == [str(number) for number in range(100)]
    assert frames <= 4 * (time.monotonic() - started) + 2


def test_a_quiet_page_gets_a_heartbeat(daemon):
    with page_updates(daemon) as updates:
        opening, beat = next(updates), next(updates)
    assert (beat["parts"], beat["records"]) == ({}, [])
    assert beat["now"] - opening["now"] == pytest.approx(5, abs=4)


def test_a_reload_of_the_settings_redraws(daemon):
    daemon.post(*stalled())
    with page_updates(daemon) as updates:
        assert first(updates, bool)["next"]["action"] == "nudge"
        daemon.configure({"mode": "shadow"})
        daemon.process.send_signal(signal.SIGHUP)
        assert first(updates, bool)["next"]["action"] == "shadow_nudge"


def test_each_duration_in_a_sentence_is_left_for_the_page_to_count():
    world, now = World(Rulebook()), 1017.0
    events = [
        *stalled("ana"),
        event("report", state="blocked", note="Back in 5m"),
        event("paused", "bo", until=5000),
        task("2", owner="bo"),
        *storm(990, "bo"),
    ]
    for each in parse_json(to_json(events)):
        world.ingest(each, 1000)
    world.advance(now)
    counted = set()
    for member in world.members():
        for finding, sentence in zip(explain(member, now), sentences(member, now), strict=True):
            if (split := sentence_part(sentence))["at"]:
                length = format_duration(abs(datetime.fromisoformat(split["at"]).timestamp() - now))
                assert split["text"] + length + split["tail"] == finding["text"]
                counted.add((finding["kind"], finding["name"]))
    assert counted >= {
        ("evidence", "lease"),
        ("escalation", "member_blocked"),
        ("hold", "paused"),
        ("hold", "breaker_open"),
        ("next", "native_stale_in_progress"),
    }
