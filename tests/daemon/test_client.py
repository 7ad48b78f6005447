import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from agentwatchd.client import Client, Halted
from tests.support.daemon import QUICK
from tests.support.events import event, task
from tests.support.waiting import wait_for

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def patient_on_a_loaded_machine(monkeypatch):
    monkeypatch.setattr("agentwatchd.client.link.PATIENCE", 3)


def client(daemon, member, token=None):
    return Client("t", member, url=daemon.url, token=token or daemon.token)


async def eventually(condition):
    return await anyio.to_thread.run_sync(wait_for, condition)


async def test_a_spinning_companion_is_halted_by_its_tenth_empty_step_and_nobody_else_is(start_daemon):
    daemon, steps = start_daemon(), 0
    async with client(daemon, "ana") as teammate, teammate.turn():
        with pytest.raises(Halted, match="empty_steps"):
            async with client(daemon, "scribe") as scribe, scribe.turn():
                while steps < 21_583:
                    steps += 1
                    await scribe.step(empty=True)
        await teammate.step()
        assert {member["member"]: member["hold"] for member in daemon.members()} == {
            "ana": "busy",
            "scribe": "breaker_open",
        }
    assert steps == 10


def test_the_example_companion_takes_no_step_while_the_journal_is_quiet(start_daemon):
    daemon = start_daemon()
    example = Path(__file__).parents[2] / "examples/scribe.py"
    with subprocess.Popen(
        [sys.executable, example, "t"], env=daemon.env, stdout=subprocess.PIPE, text=True
    ) as scribe:
        try:
            daemon.wait_for_record("session_started", member="scribe")
            daemon.post(task("0"), task("elsewhere", "completed", team="other"), event("step"))
            with pytest.raises(subprocess.TimeoutExpired):
                scribe.wait(2)
            assert daemon.records("step", member="scribe") == []
            daemon.post(task("1", "completed", subject="One"))
            assert scribe.stdout.readline() == "Finished: 'One'\n"
            daemon.kill()
            daemon.start().post(task("2", "completed", subject="Two"))
            assert scribe.stdout.readline() == "Finished: 'Two'\n"
            wait_for(lambda: len(daemon.records("turn_settled", member="scribe")) == 2)
            assert len(daemon.records("step", member="scribe")) == 2
        finally:
            scribe.kill()


async def test_a_nudge_arrives_once_and_a_report_is_accepted(start_daemon):
    daemon = start_daemon(policy=QUICK | {"idle_grace": "1s"})
    async with client(daemon, "ana", daemon.host_token) as ana:
        async with ana.turn():
            ana.set_todos([("Write the parser", "pending")])
        with anyio.fail_after(20):
            nudge = await anext(nudges := ana.nudges())
        await nudges.aclose()
        async with ana.turn("nudge"):
            ana.report("still_working")
        await eventually(lambda: daemon.records("accept"))
        with pytest.raises(PermissionError):
            await anext(ana.journal())
    assert nudge.agenda[0]["subject"] == "Write the parser"
    assert daemon.records("delivery")[0]["outcome"] == "delivered"


async def test_repeated_calls_trip_without_their_content_leaving_the_process(start_daemon):
    daemon = start_daemon()
    with pytest.raises(Halted, match="repetition"):
        async with client(daemon, "ana") as ana, ana.turn():
            for _ in range(20):
                await ana.step()
                async with ana.tool("bash", "cat hunter2") as call:
                    call.result = "hunter2\ud800"
    assert "hunter2" not in str(daemon.records())


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL])
async def test_the_host_works_on_without_the_daemon_and_nothing_is_lost(start_daemon, fault):
    daemon = start_daemon(policy={"storm_steps": 1000})
    async with client(daemon, "ana") as ana:
        daemon.process.send_signal(fault)
        with anyio.fail_after(10):  # Far less than waiting once for each step.
            async with ana.turn():
                for _ in range(100):
                    await ana.step()
        daemon.kill()
        daemon.start()
        await eventually(lambda: daemon.records("turn_settled"))
    assert len(daemon.records("step")) == 100


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ({"ending": "announces"}, "announced_work"),
        ({"outcome": "failed", "cause": "outage"}, "resume_after_error"),
    ],
)
async def test_a_turn_that_ends_early_is_nudged_without_a_list(start_daemon, how, reason):
    daemon = start_daemon(policy=QUICK)
    async with client(daemon, "ana") as ana:
        async with ana.turn() as turn:
            vars(turn).update(how)
        await eventually(lambda: daemon.records("nudge", reason=reason))
    assert daemon.records("turn_settled", **how)
