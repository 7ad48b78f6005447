import json
import resource
import shlex
import socket
import subprocess
from pathlib import Path

import anyio
import psutil
import pytest

from agentwatchd.config import Config
from agentwatchd.core.model.events import Step
from agentwatchd.daemon.lifecycle import running
from agentwatchd.journal.engine import SHARE, Overloaded
from agentwatchd.sessions.adapter import Adapter
from tests.support.daemon import COMMAND, QUICK
from tests.support.events import event, stalled, task
from tests.support.waiting import wait_for


def post_until_refused(daemon):
    """Returns the ids that were acknowledged, and the one that was not."""
    stored = []
    for number in range(2000):
        reply = daemon.http.post("/v1/events", json=task(number, subject="x" * 4000) | {"id": f"e{number}"})
        if not reply.is_success:
            assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
            return stored, f"e{number}"
        stored.append(f"e{number}")
    raise AssertionError("nothing was refused")


def assert_recovers(daemon, receiver, stored, refused):
    wait_for(lambda: daemon.http.post("/v1/events", json=stalled("bo")).is_success)
    assert daemon.http.get("/readyz").is_success
    assert [record["id"] for record in daemon.records("task_updated") if "id" in record] == stored
    assert daemon.get("/v1/teams/t")["task_count"] == len(stored) + 1
    assert daemon.post(event("step", id=refused))["accepted"] == 1
    receiver.wait_for(member="bo")


def in_own_mounts(script):
    return [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        f"{script}; exec {shlex.quote(COMMAND)} serve",
    ]


@pytest.mark.system
def test_a_full_disk(start_daemon, receiver):
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url})
    daemon.stop()
    small_disk = "cp -r state kept; mount -t tmpfs -o size=8m tmpfs state; cp kept/* state"
    daemon.start(in_own_mounts(f"{small_disk}; head -c 7000000 /dev/zero >state/filler"))
    stored, refused = post_until_refused(daemon)

    def is_red():
        daemon.http.post("/v1/events", json=event("runtime_activity", "cy"))  # Uses up the last few pages.
        return daemon.http.get("/readyz").status_code == 503

    wait_for(is_red)
    assert daemon.http.get("/healthz").is_success
    Path(f"/proc/{daemon.process.pid}/cwd/state/filler").unlink()
    assert_recovers(daemon, receiver, stored, refused)


def test_a_journal_and_a_log_that_take_no_writes(start_daemon, receiver):
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url})
    _, unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    stored, refused = post_until_refused(daemon)
    assert (stored, daemon.http.get("/readyz").status_code) == ([], 503)
    wait_for(lambda: daemon.http.get("/v1/teams").is_success, what="reads to work meanwhile")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert_recovers(daemon, receiver, stored, refused)


@pytest.mark.system
def test_a_read_only_state_directory_is_named_at_start(start_daemon):
    daemon = start_daemon()
    daemon.stop()
    command = in_own_mounts("mount --bind -o ro state state")
    done = subprocess.run(
        command, env=daemon.env, cwd=daemon.folder, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1
    assert done.stderr.endswith(f"{daemon.state_dir}: Read-only file system\n")


def test_a_reader_that_stops_reading_is_dropped_and_nothing_is_kept_for_it(start_daemon):
    daemon = start_daemon()
    process = psutil.Process(daemon.process.pid)
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", daemon.port))
        headers = f"Host: x\r\nAccept: text/event-stream\r\nAuthorization: Bearer {daemon.token}"
        reader.sendall(f"GET /v1/journal HTTP/1.1\r\n{headers}\r\n\r\n".encode())

        def is_connected():
            return any(each.raddr == reader.getsockname() for each in process.net_connections())

        wait_for(is_connected)
        before = process.memory_info().rss
        for _ in range(250):
            daemon.post(*[task(subject="x" * 4000)] * 100)
        assert process.memory_info().rss - before < 50e6  # Half of what it has not read.
        wait_for(lambda: not is_connected(), 90)
    assert daemon.http.get("/readyz").is_success


@pytest.mark.anyio
async def test_a_flood_is_pushed_back_and_another_team_waits_one_short_round(tmp_path):
    settings = Config(state_dir=tmp_path, policy={"storm_steps": 10**6}, alerts={"desktop": False})
    outcomes = []

    async def send(team, count):
        try:
            await daemon.engine.submit([Step(team=team, member="ana")] * count)
            outcomes.append((team, daemon.engine.committed_seq))
        except Overloaded:
            outcomes.append((team, None))

    async with running(settings) as daemon, anyio.create_task_group() as senders:
        for _ in range(100):
            senders.start_soon(send, "flood", 100)
        senders.start_soon(send, "quiet", 1)
    assert outcomes.count(("flood", None)) == 80
    assert dict(outcomes)["quiet"] == SHARE + 1


def test_back_pressure_is_a_429(start_daemon):
    daemon = start_daemon()
    body = json.dumps([event("runtime_activity")] * 2000)
    head = f"POST /v1/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {daemon.token}"
    senders = [socket.create_connection(("127.0.0.1", daemon.port)) for _ in range(30)]
    for part in (f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body[:-1]}", body[-1]):
        for sender in senders:
            sender.sendall(part.encode())
    replies = [sender.recv(1000).lower() for sender in senders]
    for sender in senders:
        sender.close()
    refused = [reply for reply in replies if reply.startswith(b"http/1.1 429") and b"retry-after: 1" in reply]
    assert refused
    assert daemon.get("/v1/journal", limit=1)["last_seq"] == 2000 * (30 - len(refused))


@pytest.mark.anyio
async def test_a_crashing_adapter_is_restarted_ever_more_slowly_and_harms_nothing(tmp_path, monkeypatch):
    starts, started_often = [], anyio.Event()

    class Crashing(Adapter):
        async def run(self):
            starts.append(anyio.current_time())
            if len(starts) == 3:
                started_often.set()
            raise KeyError("a secret from a payload")

    monkeypatch.setattr("agentwatchd.hosts.gemini.adapter.ADAPTER", Crashing)
    async with running(Config(state_dir=tmp_path, alerts={"desktop": False})) as daemon:
        daemon.hosts.adapter("gemini")
        await started_often.wait()
        assert (await daemon.engine.submit([Step(team="t", member="ana")])).accepted == 1
        assert daemon.hosts.describe()["gemini"]["crashes"] == 3
    assert (starts[1] - starts[0] >= 0.49, starts[2] - starts[1] >= 0.99) == (True, True)
