"""The test plays systemd, on a socket of its own."""

import resource
import signal
import socket
import sqlite3
import sys
import time
import uuid
from contextlib import closing, suppress

import httpx2
import pytest

from tests.support.daemon import DaemonProcess
from tests.support.events import event, stalled
from tests.support.waiting import wait_for

WATCHDOG = 0.6
ENDLESS_COMMIT = """
    CREATE VIEW endless AS WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n FROM c) SELECT n FROM c;
    CREATE TRIGGER hang AFTER INSERT ON records BEGIN SELECT count(*) FROM endless; END;
"""
BLOCKS_ON_SIGUSR1 = """
import signal, time
from agentwatchd.cli import main
signal.signal(signal.SIGUSR1, lambda *_: time.sleep(1000))
main()
"""


class Manager:
    def __init__(self, address):
        self.address = address
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0"))

    def messages(self, silence):
        self.socket.settimeout(silence)
        with suppress(TimeoutError):
            while True:
                yield dict(line.split("=", 1) for line in self.socket.recv(4096).decode().split("\n"))

    def expect(self, key, status=""):
        deadline = time.monotonic() + 30
        for message in self.messages(30):
            if key in message and status in message.get("STATUS", ""):
                return message
            assert time.monotonic() < deadline, f"no {key} with {status!r}"
        pytest.fail(f"no {key}")

    def falls_silent(self):
        deadline = time.monotonic() + 20
        return all(time.monotonic() < deadline for _ in self.messages(3 * WATCHDOG))


@pytest.fixture
def manager(request, tmp_path_factory):
    abstract = getattr(request, "param", None) == "abstract"
    manager = Manager(f"@test-{uuid.uuid4()}" if abstract else str(tmp_path_factory.mktemp("n") / "socket"))
    with manager.socket:
        yield manager


@pytest.fixture
def daemon(manager, tmp_path):
    daemon = DaemonProcess(tmp_path)
    daemon.env |= {"NOTIFY_SOCKET": manager.address, "WATCHDOG_USEC": str(int(WATCHDOG * 1e6))}
    yield daemon
    daemon.__exit__()


@pytest.mark.parametrize("manager", ["path", "abstract"], indirect=True)
def test_ready_reloading_and_stopping(daemon, manager):
    daemon.start()
    assert next(manager.messages(30)) == {"READY": "1", "STATUS": f"Serving {daemon.url}"}
    manager.expect("WATCHDOG")
    daemon.configure({"mdoe": "shadow", "lisen": "x"})
    asked = time.monotonic_ns() // 1000
    daemon.process.send_signal(signal.SIGHUP)
    assert asked <= int(manager.expect("RELOADING")["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
    after = manager.expect("READY", "the old configuration stays")
    assert "mdoe" in after["STATUS"] and "lisen" in after["STATUS"]
    daemon.process.terminate()
    manager.expect("STOPPING")
    assert daemon.process.wait(30) == 0


def test_pings_write_nothing(daemon, manager):
    def files():
        return {
            path.name: (path.stat().st_mtime_ns, path.stat().st_size) for path in daemon.state_dir.iterdir()
        }

    daemon.start().post(*stalled())
    before = files()
    for _ in range(10):
        manager.expect("WATCHDOG")
    assert files() == before


def test_pings_stop_while_a_commit_hangs(daemon, manager):
    daemon.start()
    manager.expect("WATCHDOG")
    with closing(sqlite3.connect(daemon.state_dir / "journal.db")) as db:
        db.executescript(ENDLESS_COMMIT)
    with pytest.raises(httpx2.TimeoutException):
        daemon.http.post("/v1/events", json=event("step"), timeout=1)
    assert manager.falls_silent()
    assert daemon.http.get("/healthz").is_success


def test_pings_stop_while_the_loop_is_blocked_and_the_abort_shows_where(daemon, manager):
    daemon.start([sys.executable, "-c", BLOCKS_ON_SIGUSR1, "serve"])
    manager.expect("WATCHDOG")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_CORE, (0, 0))
    daemon.process.send_signal(signal.SIGUSR1)
    assert manager.falls_silent()
    daemon.stop(signal.SIGABRT)
    assert "in <lambda>" in daemon.log()


def test_a_full_disk_keeps_the_pings_going_and_shows_in_the_status(daemon, manager):
    daemon.start().post(*stalled(), *[event("runtime_activity")] * 1000)
    full = (daemon.state_dir / "journal.db-wal").stat().st_size
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (full, resource.RLIM_INFINITY))
    assert daemon.http.post("/v1/events", json=event("step")).status_code == 503
    for _ in range(5):
        manager.expect("WATCHDOG", "cannot be written")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    manager.expect("WATCHDOG", "Serving")
    wait_for(lambda: daemon.http.post("/v1/events", json=event("step")).is_success)


def test_another_process_s_watchdog_is_not_fed(daemon, manager):
    daemon.env["WATCHDOG_PID"] = "1"
    daemon.start()
    assert next(manager.messages(30))["READY"] == "1"
    assert next(manager.messages(2 * WATCHDOG), None) is None


def test_a_missing_socket_does_no_harm(daemon, tmp_path):
    daemon.env["NOTIFY_SOCKET"] = str(tmp_path / "gone")
    assert daemon.start().post(event("step"))["accepted"] == 1
    assert "notify_failed" in daemon.log()
