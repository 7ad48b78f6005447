"""Each file of events gives the decisions in expected.json, also if the daemon restarts after every event."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

from agentwatchd.core.model.parsing import parse_lines
from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.model.times import rfc3339
from agentwatchd.core.present.views import next_action
from agentwatchd.core.replay import replay, run_until
from agentwatchd.core.world import World
from agentwatchd.hosts.catalog import TRAITS
from tests.support.saving import saved

FOLDER = Path(__file__).with_name("scenarios")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def timed_events(name):
    seen = set()
    for _, event in parse_lines((FOLDER / f"{name}.jsonl").read_bytes().splitlines()):
        if event.id is None or event.id not in seen:
            yield event.at, event
        seen.add(event.id)


def straight_through(name):
    return list(replay(timed_events(name), Rulebook(hosts=TRAITS), 4 * 3600, lambda _: False))


@pytest.mark.parametrize("name", EXPECTED)
def test_decisions(name):
    wanted = EXPECTED[name]["decisions"]
    kinds = {"nudge", "escalate", "trip", "refuse"} | {each["decision"] for each in wanted}
    made = [
        each for each in straight_through(name) if each.type in kinds and each.at <= EXPECTED[name]["until"]
    ]
    assert [(each.type, each.member.casefold(), each.reason) for each in made] == [
        (each["decision"], each["member"], each["reason"]) for each in wanted
    ]
    assert [each.at for each in made] == pytest.approx([each["at"] for each in wanted])
    assert all(
        got.session == want["session"] for got, want in zip(made, wanted, strict=True) if "session" in want
    )


@pytest.mark.parametrize("name", EXPECTED)
def test_a_checkpoint_holds_all_that_decides(name):
    world, decisions = World(Rulebook(hosts=TRAITS)), []
    for at, event in timed_events(name):
        decisions += run_until(world, at, ties=False)
        world.ingest(event, at)
        decisions += world.decided
        states, world = saved(world), World(Rulebook(hosts=TRAITS))
        for key, state in states.items():
            world.load(key, state)
        world.now = at
        world.look_at_everything()
    decisions += run_until(world, world.now + 4 * 3600, ties=True)
    assert decisions == straight_through(name)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_step_is_the_one_that_was_shown_as_next(name):
    world, events = World(Rulebook(hosts=TRAITS)), list(timed_events(name))
    for (at, event), (next_at, _) in pairwise([*events, (events[-1][0] + 4 * 3600, None)]):
        world.ingest(event, at := max(at, world.now))
        world.decided.clear()
        if next_at <= at:
            continue
        list(run_until(world, at, ties=True))
        world.now = at
        shown = {member.name: next_action(member, at) for member in world.members()}
        taken = {}
        for each in run_until(world, next_at, ties=False):
            if each.member and each.type in ("nudge", "notice", "escalate"):
                taken.setdefault(each.member, (rfc3339(each.at), each.type, each.reason))
        assert taken == {
            member: (step["at"], step["action"], step["reason"])
            for member, step in shown.items()
            if step and step["at"] < rfc3339(next_at)
        }
