"""Writes the current schema version's fixture: `make fixture`. A released version's is never written again.

It is what a crash leaves: a checkpoint, a tail after it, and nudges, halts and alerts still in the outbox.
"""

import json
import shutil
import tempfile
from pathlib import Path

import anyio

from agentwatchd.config import Config
from agentwatchd.core.forgetting import aged
from agentwatchd.core.model.decisions import Checked, Delivery
from agentwatchd.core.model.parsing import parse_json
from agentwatchd.core.present import views
from agentwatchd.journal.backup import back_up
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.schema import migrations
from agentwatchd.journal.store import open_store
from agentwatchd.journal.transaction import restore
from tests.support.events import event, stalled, storm, task

FIXTURES = Path(__file__).with_name("fixtures")
START = 1_790_000_000.0
LASTING = ("state", "fingerprint", "agenda", "holds", "nudges", "breakers", "escalations", "sessions")
SETTINGS = Config.model_construct()  # The defaults, whatever the environment says.


def summary(memory, now):
    members = {
        f"{each.team.name}/{each.name}": views.member_view(each, now) for each in memory.world.members()
    }
    whole = {
        "now": now,
        "seq": memory.seq,
        "outbox": sorted([*memory.outbox.entries, *memory.outbox.alerts]),
        "members": {name: {key: view[key] for key in LASTING} for name, view in members.items()},
    }
    return json.loads(json.dumps(whole))


class Scene:
    def __init__(self):
        self.now = START
        self.clock = Clock(lambda: self.now, lambda: self.now)
        self.engine = None

    async def post(self, *events):
        await self.engine.submit(parse_json(json.dumps(events).encode()))

    async def wait(self, seconds):
        """In steps too short to be taken for a suspension."""
        for _ in range(seconds // 4):
            self.now += 4
            await self.engine.transact(lambda _tx: None)

    async def play(self, team):
        def say(kind, member="ana", **fields):
            return event(kind, member, team, **fields)

        await self.post(
            say("member_joined", "Léa", lead=True),
            say("turn_settled", "Léa"),
            say("session_started", session="old"),
            say("session_ended", session="old"),
            say("session_started", session="new", cwd="/src/shop"),
            say("bound", cwd="/src/shop"),
            say("board_mirrored", None),
            task("gone", team=team),
            say("task_deleted", None, task_id="gone"),
            task(
                "review", "completed", "bo", team, "解析器", review={"reviewer": "cy", "state": "requested"}
            ),
            say("turn_started", origin="host", id="first"),
            say("step"),
            say("tool_started", call="1", tool="bash"),
            say("input_requested"),
            say("input_resolved"),
            say("tool_finished", call="1", tool="bash", digest="abc"),
            say("runtime_activity"),
            say("provider_waiting", retry_at=self.now + 1),
            say("feed_lost"),
            say("feed_restored"),
            *stalled("ana", team),
            say("report", state="caught_up"),
            *stalled("bo", team),
            say("report", "bo", state="blocked", note="No key"),
            say("todos_replaced", "cy", todos=[{"text": "Tidy up", "status": "pending"}]),
            say("turn_settled", "cy"),
            say("paused", None),
            say("resumed", None),
            say("paused", "cy"),
            *storm(self.now, "di", team),
            *storm(self.now, "ed", team),
            say("breaker_reset", "ed"),
            say("member_left", "ed"),
            *stalled("flo", team),
            say("nudge_requested", "flo"),
            say("keep_going", "gil", terms={"duration": 9000, "check": "make test", "max_cost": 5}),
            say("turn_started", "gil", origin="person"),
            say("mode_changed", "gil", planning=False, goal="active"),
            say("compacted", "gil"),
            *[say("tool_finished", "gil", tool="Bash", digest="abc", failure="no", can_warn=True)] * 9,
            say("usage", "gil", model="large", input=900, output=50, cost=4.5, estimated=True),
            say("turn_settled", "gil", ending="done"),
            say("turn_settled", "hal", outcome="failed", cause="outage"),
            say("dismissed", "di", reason="breaker_open"),
            {"type": "job_reserved", "cwd": f"/src/{team}", "terms": {"duration": 90_000}},
            {"type": "all_paused", "until": 0},
            {"type": "directory_ignored", "cwd": f"/private/{team}"},
            task("orphan", "pending", "nobody", team),
        )
        await self.wait(400)

        def deliver_and_forget(tx):
            entry = tx.outbox.entries[tx.world.member(team, "flo").outstanding.id]
            tx.outbox.drop(entry.message.id)
            tx.decide(Delivery.of(entry.message, tx.now, "delivered"))
            check = tx.world.member(team, "gil").check.id
            tx.outbox.drop(check)
            tx.decide(Checked(at=tx.now, team=team, member="gil", id=check, outcome="failed", exit_code=2))
            for decision in list(aged(tx.world, tx.now - 1, tx.now)):
                tx.decide(decision)

        await self.engine.transact(deliver_and_forget)
        self.now += 3600  # The machine sleeps.
        await self.wait(4)


async def make(folder):
    scene, version = Scene(), len(migrations())
    async with open_store(folder / "journal.db") as store, anyio.create_task_group() as tasks:
        scene.engine = engine = Engine(
            store, await restore(store, SETTINGS.rulebook()), SETTINGS, scene.clock
        )
        engine.alert_channels = ("desktop",)
        tasks.start_soon(engine.run)
        await scene.play("saved")
        await engine.checkpoint()
        await scene.play("tail")
        back_up(store.path, folder / "fixture.db", replace=False)
        expected = json.dumps(summary(engine.memory, scene.now), indent=1, ensure_ascii=False)
        engine.stop()
    FIXTURES.mkdir(exist_ok=True)
    shutil.copyfile(folder / "fixture.db", FIXTURES / f"schema-{version}.db")
    (FIXTURES / f"schema-{version}.json").write_text(expected + "\n", encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        anyio.run(make, Path(folder))
