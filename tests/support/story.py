"""The core on a virtual clock, one event at a time, where every delivery succeeds."""

import json

from agentwatchd.core.model.parsing import parse_json
from agentwatchd.core.model.policy import Policy, Rulebook
from agentwatchd.core.present import views
from agentwatchd.core.replay import run_until
from agentwatchd.core.world import World
from agentwatchd.hosts.catalog import TRAITS


class Story:
    def __init__(self, mode="active", **policy):
        self.world = World(Rulebook(Policy(**policy), mode, hosts=TRAITS))
        self.decisions = []

    def at(self, now, *events):
        self.decisions += run_until(self.world, now, ties=False)
        for event in parse_json(json.dumps(events).encode()):
            self.world.ingest(event, now)
        self.decisions += self.world.decided
        self.world.decided.clear()
        return self

    def until(self, now, *kinds):
        """(time, kind, reason) of each decision so far; by default of those that reach someone."""
        self.decisions += run_until(self.world, now, ties=True)
        self.world.now = now
        wanted = kinds or ("nudge", "escalate", "trip", "refuse")
        return [(each.at, each.type, each.reason) for each in self.decisions if each.type in wanted]

    def member(self, name="ana", team="t"):
        return self.world.member(team, name)

    def view(self, name="ana", team="t"):
        return views.member_view(self.member(name, team), self.world.now)
