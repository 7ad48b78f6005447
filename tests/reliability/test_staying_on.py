"""Supervision goes on through the daemon's own troubles, or a person is told that it does not."""

import json
import resource
import subprocess

import anyio
import pytest

from agentwatchd.config import Config
from agentwatchd.core.model.events import Paused, Step
from agentwatchd.core.model.times import DAY
from agentwatchd.daemon.lifecycle import running
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.engine import Engine, Unavailable
from agentwatchd.journal.store import open_store
from agentwatchd.journal.transaction import restore
from agentwatchd.journal.upkeep import tidy
from tests.run.hooks import Hooks
from tests.support.daemon import COMMAND, QUICK
from tests.support.events import event, stalled, storm, task
from tests.support.waiting import wait_for
from tests.upkeep.make_fixture import SETTINGS, Scene


def alerts_to(receiver):
    return {"urls": [f"json://127.0.0.1:{receiver.port}/"], "desktop": False, "group_window": "20ms"}


def wait_for_alert(receiver, words):
    wait_for(lambda: any(words in post.body["message"] for post in receiver.posts), what=words)


def solo(name, *later):
    opening = event("session_started", team=name, session=name, host="claude", solo=True)
    return [opening, *(event(kind, team=name) for kind in later)]


def test_finished_sessions_give_way_to_a_new_one_which_is_still_halted(start_daemon):
    daemon = start_daemon(limits={"teams": 5})
    daemon.post(*solo("at work", "turn_started"))
    for number in range(20):
        daemon.post(*solo(f"over {number}", "turn_started", "turn_settled", "session_ended"))
    assert daemon.post(event("turn_started", team="new"), *storm(0, team="new"))["halt"]
    assert set(daemon.get("/v1/names")) == {"at work", "over 17", "over 18", "over 19", "new"}
    assert not daemon.get("/v1/hosts")["limits_reached"]


def test_nothing_is_forgotten_for_what_can_never_fit_nor_a_team_that_copies_files(start_daemon):
    daemon = start_daemon(limits={"teams": 2})
    daemon.post(event("board_mirrored", None, "copy", source="files"), *solo("over", "session_ended"))
    assert daemon.http.post("/v1/events", json=[*solo("a"), *solo("b"), *solo("c")]).status_code == 422
    assert set(daemon.get("/v1/names")) == {"copy", "over"}
    daemon.post(*solo("a"))
    assert set(daemon.get("/v1/names")) == {"copy", "a"}


def test_one_teams_finished_tasks_leave_room_for_anothers(start_daemon):
    daemon = start_daemon(limits={"tasks": 50})
    daemon.post(task("open", blocked_by=["0"]), *(task(str(number), "completed") for number in range(49)))
    daemon.post(task(team="other"))
    assert {each["id"] for each in daemon.get("/v1/teams/t")["tasks"]} == {"open", "0"}


def test_a_limit_that_is_truly_reached_is_told_and_so_is_its_end(start_daemon, receiver):
    daemon = start_daemon(limits={"teams": 2}, alerts=alerts_to(receiver))
    daemon.post(*solo("a", "turn_started"), *solo("b", "turn_started"))
    assert daemon.http.post("/v1/events", json=solo("c")).status_code == 422
    wait_for_alert(receiver, "Raise limits.teams")
    assert daemon.get("/v1/hosts")["limits_reached"] == ["teams"]
    daemon.post(event("session_ended", team="a"))
    daemon.post(*solo("c"))
    wait_for_alert(receiver, "This is over")


def test_a_halt_holds_while_the_journal_cannot_be_written_and_a_person_is_told(start_daemon, receiver):
    daemon = start_daemon(alerts=alerts_to(receiver))
    fire, call = Hooks(daemon, "gemini"), {"tool_name": "read_file", "tool_input": {}, "tool_response": {}}
    fire("BeforeAgent", prompt="Fix the parser")
    wait_for(lambda: fire("AfterTool", **call).get("continue") is False)
    daemon.post(event("turn_started"), *storm(0))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    wait_for(lambda: not daemon.http.post("/v1/events", json=task()).is_success)
    wait_for_alert(receiver, "The journal cannot be written")
    assert fire("AfterTool", **call)["continue"] is False
    refusal = daemon.http.post("/v1/events", json=event("step"))
    assert (refusal.status_code, refusal.json()["halt"][0]["member"]) == (503, "ana")


def test_an_id_that_holds_a_nul_is_a_duplicate_like_any_other(start_daemon):
    daemon = start_daemon()
    events = [event("runtime_activity", id=id_) for id_ in ("a\0b", "a\0c", "a")]
    assert [daemon.post(*events)["duplicates"] for _ in range(2)] == [0, 3]
    assert "journal_failed" not in daemon.log()


@pytest.mark.anyio
async def test_a_request_that_fails_half_way_fails_no_other_in_its_round(tmp_path):
    outcomes = {}

    def half_done(tx):
        tx.ingest([Step(team="broken", member="ana")])
        raise KeyError

    async def send(name, work):
        try:
            outcomes[name] = (await daemon.engine.transact(work)).accepted
        except Unavailable:
            outcomes[name] = None

    async with running(Config(state_dir=tmp_path, alerts={"desktop": False})) as daemon:
        async with anyio.create_task_group() as senders:
            senders.start_soon(send, "before", lambda tx: tx.ingest([Step(team="before", member="ana")]))
            senders.start_soon(send, "broken", half_done)
            senders.start_soon(send, "after", lambda tx: tx.ingest([Step(team="after", member="ana")]))
        assert outcomes == {"before": 1, "broken": None, "after": 1}
        assert (set(daemon.engine.memory.world.teams), daemon.engine.healthy) == ({"before", "after"}, True)


@pytest.mark.anyio
async def test_a_clock_set_back_in_a_round_that_fails_still_takes_the_timers_with_it(tmp_path):
    wall, settings = [1.8e9], Config()

    def spoil(tx):
        tx.ingest([Step(team="t", member="bo")])
        raise KeyError

    async with open_store(tmp_path / "journal.db") as store, anyio.create_task_group() as tasks:
        memory = await restore(store, settings.rulebook())
        engine = Engine(store, memory, settings, Clock(lambda: wall[0], lambda: 0))
        tasks.start_soon(engine.run)
        await engine.submit([Paused(team="t", until=wall[0] + 60)])
        wall[0] -= DAY
        with pytest.raises(Unavailable):
            await engine.transact(spoil)
        for _ in range(2):
            assert await engine.transact(lambda tx: tx.world.team("t").paused_until - tx.now) == 60
        tasks.cancel_scope.cancel()


def test_a_log_pipe_that_nobody_reads_holds_nothing_up(start_daemon):
    daemon = start_daemon(policy=QUICK, alerts={"desktop": False})
    daemon.stop()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([COMMAND, "serve"], env=daemon.env, **pipes) as daemon.process:
        try:
            wait_for(daemon._is_ready, 60)
            daemon.post(*(each for number in range(1000) for each in stalled(f"member {number}")))
            wait_for(lambda: len(daemon.records("nudge")) == 1000)
            assert daemon.http.get("/healthz").is_success
            assert daemon.stop() == 0
            assert 50_000 < len(daemon.process.stdout.read()) <= 65_536  # The pipe was full.
        finally:
            daemon.process.kill()


@pytest.mark.anyio
async def test_a_record_from_a_clock_a_year_ahead_does_not_stop_pruning(tmp_path):
    scene = Scene()
    async with open_store(tmp_path / "journal.db") as store, anyio.create_task_group() as tasks:
        scene.engine = Engine(store, await restore(store, SETTINGS.rulebook()), SETTINGS, scene.clock)
        tasks.start_soon(scene.engine.run)
        for jump in (365 * DAY, -365 * DAY, SETTINGS.journal.retention + DAY):
            scene.now += jump
            await scene.post(event("step", id=str(jump)))
        await tidy(scene.engine)
        scene.engine.stop()
        kept = await store.known_ids([("t", str(-365 * DAY)), ("t", str(jump))])
    assert kept == {("t", str(jump))}


def test_a_solo_sessions_tools_take_few_bytes_and_a_team_gets_them_whole(start_daemon):
    def listing():
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        reply = daemon.http.post(
            "/mcp", json=request, headers={"Accept": "application/json, text/event-stream"}
        )
        sent = [
            [each["name"], each["description"], each["inputSchema"]]
            for each in reply.json()["result"]["tools"]
        ]
        return json.dumps(sent, separators=(",", ":"))

    daemon = start_daemon()
    daemon.post(*solo("alone"))
    assert len(listing()) <= 1100  # A host adds its own keys and a prefix to each name.
    daemon.post(task())
    assert "teamName" in listing()
