"""A clock that is set back takes every kept time with it."""

import json
from dataclasses import dataclass
from typing import get_args

import pytest
from pydantic import TypeAdapter

from agentwatchd.core.apply.clock_jumps import stored_fields
from agentwatchd.core.model.decisions import Nudge, Woke
from agentwatchd.core.model.spend import Spend
from agentwatchd.core.model.state import CheckRun, Team
from agentwatchd.core.model.times import DAY, Moment
from agentwatchd.core.roster import Shared
from agentwatchd.journal.alerts import Alert
from agentwatchd.journal.outbox import Entry, Outbox
from agentwatchd.journal.store import Changes
from tests.support.events import event, stalled, storm, task
from tests.support.story import Story

LATE = 400 * DAY
NOT_MOMENTS = {(CheckRun, "seconds"), (Spend, "cost")}  # Kept floats that are an amount or a duration.


def plain_floats(hint, place):
    if hint is float:
        yield place
    elif hint != Moment:
        for part in get_args(hint):
            yield from plain_floats(part, place)
        for name, part in stored_fields(hint).items():
            yield from plain_floats(part, (hint, name))


@pytest.mark.parametrize("kept", [Team, Shared, Entry, Alert])
def test_a_kept_float_is_a_moment_or_is_listed_as_none(kept):
    assert set(plain_floats(kept, None)) <= NOT_MOMENTS


def test_a_forgotten_time_is_found_however_deep():
    @dataclass
    class Inner:
        marked: Moment
        forgotten: list[float] | None

    @dataclass
    class Outer:
        parts: dict[str, Inner]

    assert list(plain_floats(Outer, None)) == [(Inner, "forgotten")]


def eventful_story():
    story = Story().at(LATE, *stalled(), task("9", owner="gone"), event("tool_started", "bo"))
    story.at(LATE, event("input_requested", "cy"), event("paused", "di", until=LATE + DAY))
    story.at(LATE, *[each | {"member": "ed"} for each in storm(LATE)])
    story.until(LATE + 1000)
    return story


def latest_time(saved):
    times = []
    # Evidence is a record, like a decision, of what the clock said then.
    saved = json.dumps(json.loads(saved, object_hook=lambda fields: fields | {"evidence": None}))
    json.loads(saved, parse_float=lambda text: times.append(float(text)))
    return max(at for at in times if at < 1e15)


def test_no_time_of_a_team_stays_behind_and_an_incident_keeps_its_age():
    story = eventful_story()
    story.world.record(Woke(at=1000, away=-LATE))
    assert latest_time(TypeAdapter(Team).dump_json(story.world.team("t"))) == DAY
    incident = story.member("cy").escalations["waiting_on_human"]
    assert (incident.since, incident.raised_at) == (0, 120)


def test_the_outbox_moves_too_and_is_saved():
    outbox, changes = Outbox(), Changes()
    decisions = eventful_story().decisions
    for decision in decisions:
        outbox.follow(decision, ["desktop"])
    entry = outbox.entries[next(each.id for each in decisions if isinstance(each, Nudge))]
    entry.not_before = LATE + 1030
    outbox.write_into(Changes())
    outbox.follow(Woke(at=1000, away=-LATE), ["desktop"])
    outbox.write_into(changes)
    assert len(changes.entries) == len(outbox.entries) + len(outbox.alerts)
    assert entry.not_before == 1030
    assert entry.message.at > LATE  # A host's id for the message is made from it.
    assert max(latest_time(row[-1]) for row in changes.entries if row[1] == "alert") <= 1000
    assert outbox.alerts and all(alert.due_at(3600) <= 1000 for alert in outbox.alerts.values())
