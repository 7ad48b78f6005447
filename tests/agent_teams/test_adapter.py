import json
import shutil

import anyio
import pytest

from agentwatchd.config import Config
from agentwatchd.daemon.lifecycle import running
from agentwatchd.dispatch.channel import Channel
from agentwatchd.sessions.observations import Step
from agentwatchd.sessions.updates import Report, Sighting
from agentwatchd.sessions.view import Seat
from agentwatchd.settings.files import connected_file
from tests.support.daemon import QUICK
from tests.support.events import event
from tests.support.waiting import wait_for


@pytest.fixture
def connect(app, start_daemon):
    def connect(**config):
        app.team("team-lead", "Ana")
        app.task("1")
        daemon = start_daemon(**config)
        done = daemon.cli("connect", "agent-teams", "--dir", app.root, "--yes")
        assert done.returncode == 0, done.stderr
        daemon.wait_for_record("member_joined", member="Ana")
        return daemon

    return connect


def owes(daemon, member, *tasks, team="pay"):
    def agenda():
        reply = daemon.http.get(f"/v1/teams/{team}/members/{member}")
        return reply.is_success and sorted(item["task"] for item in reply.json()["agenda"]) == sorted(tasks)

    wait_for(agenda, what=f"{member} to owe {tasks}")


def test_the_board_follows_the_files_and_journals_only_what_changed(app, connect):
    daemon = connect()
    app.task("2", owner="team-lead", blockedBy=["#1"])
    daemon.wait_for_record("task_updated", team="pay")
    app.task("1", "completed")
    owes(daemon, "team-lead", "2")
    (app.root / "tasks/pay/2.json").unlink()
    owes(daemon, "team-lead")
    assert [record["task"]["id"] for record in daemon.records("task_updated")].count("1") == 2
    app.team("bo", name="new")
    app.task("9", owner="bo", team="new")
    owes(daemon, "bo", "9", team="new")
    shutil.rmtree(app.root / "teams/new")
    wait_for(lambda: daemon.member("new", "bo")["state"] == "inactive")


def test_a_half_written_task_keeps_its_value_even_across_a_restart_and_is_reported(app, connect):
    daemon = connect()
    app.write("tasks/pay/1.json", b'{"id": "1", "sta')
    wait_for(lambda: "1.json" in daemon.cli("doctor", "agent-teams").stdout)
    daemon.stop()
    app.task("2")
    owes(daemon.start(), "ana", "1", "2")
    app.task("1", "completed")
    owes(daemon, "ana", "2")
    assert daemon.get("/v1/hosts")["hosts"]["agent-teams"]["unreadable"] == {}


def test_its_teams_are_in_shadow_by_default(app, connect):
    daemon = connect(policy=QUICK)
    daemon.post(event("turn_settled", team="pay"))
    assert daemon.wait_for_record("nudge")["shadow"]
    assert not (app.root / "teams/pay/inboxes").exists()


def test_an_active_teams_nudge_waits_out_an_unreadable_inbox_and_is_appended_once(app, connect):
    daemon = connect(policy=QUICK, teams={"pay": {"mode": "active"}})
    inbox = app.root / "teams/pay/inboxes/ana.json"
    app.write(inbox, b'[{"from": "bo"')
    daemon.post(event("turn_settled", team="pay"))
    wait_for(lambda: "inbox_unreadable" in daemon.log())
    assert inbox.read_bytes() == b'[{"from": "bo"'
    app.write(inbox, [{"from": "bo"}])
    delivery = daemon.wait_for_record("delivery", outcome="delivered")
    earlier, row = json.loads(inbox.read_text())
    assert (earlier, row["messageId"], row["read"], row["from"]) == (
        {"from": "bo"},
        delivery["id"],
        False,
        "system",
    )
    assert row["taskRefs"] == [{"teamName": "pay", "taskId": "1", "displayId": "1"}]


@pytest.mark.anyio
async def test_sessions_are_seated_only_where_the_roster_leaves_no_doubt(app, tmp_path):
    on_codex = {"providerId": "codex", "cwd": "/src"}
    members = [
        {"name": "ana", **on_codex, "cwd": "/src/a"},
        {"name": "bo", **on_codex},
        {"name": "cy", **on_codex},
    ]
    app.team("team-lead", *members, leadSessionId="lead-session")
    app.team("team-lead", name="session-0123abcd")
    app.write(connected_file(tmp_path / "state", "agent-teams"), {"directory": str(app.root)})
    sightings = [
        ("claude", Sighting("lead-session")),
        ("codex", Sighting("only-fit", cwd="/src/a")),
        ("codex", Sighting("ambiguous", cwd="/src")),
        ("opencode", Sighting("other-host", cwd="/src/a")),
    ]
    async with running(Config(state_dir=tmp_path / "state", alerts={"desktop": False})) as daemon:
        await anyio.to_thread.run_sync(wait_for, lambda: daemon.engine.memory.world.teams)
        for host, sighting in sightings:
            await daemon.hosts.trackers[host].apply([Report(sighting)])
    world = daemon.engine.memory.world
    seats = [world.member_of_session(each.session) for _, each in sightings]
    assert [None if member.team.solo else member.name for member in seats] == ["team-lead", "ana", None, None]
    assert world.team("session-0123abcd") is None


@pytest.mark.anyio
async def test_a_halt_goes_to_the_members_own_host(app, tmp_path, monkeypatch):
    class OwnChannel(Channel):
        async def halt(self, order):
            halted.append(order.session)

    halted = []
    app.team("team-lead", "ana")
    app.write(connected_file(tmp_path / "state", "agent-teams"), {"directory": str(app.root)})
    teams = {"pay": {"mode": "active"}}
    settings = Config(state_dir=tmp_path / "state", alerts={"desktop": False}, teams=teams)
    async with running(settings) as daemon:
        await anyio.to_thread.run_sync(wait_for, lambda: daemon.engine.memory.world.member("pay", "ana"))
        monkeypatch.setattr(daemon.hosts.adapter("codex"), "channel", lambda _target: OwnChannel())
        sighting = Sighting("T", teammate=Seat("pay", "ana"))
        await daemon.hosts.trackers["codex"].apply([Report(sighting, [Step(empty=True)] * 10)])
        assert await anyio.to_thread.run_sync(wait_for, lambda: halted) == ["T"]
