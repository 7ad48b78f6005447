import itertools
import json
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx2
import pytest

from tests.support.daemon import QUICK
from tests.support.events import event, stalled, storm
from tests.support.receiver import HANG
from tests.support.waiting import wait_for

LASTING = ("state", "fingerprint", "holds", "nudges", "breakers", "escalations", "diagnostics", "sessions")


def lasting(daemon, *names):
    return [{key: daemon.member("t", name)[key] for key in LASTING} for name in names]


def test_kill_under_load_loses_no_acknowledged_event(start_daemon):
    daemon = start_daemon(journal={"checkpoint_every": 300})
    acknowledged, numbers = [], itertools.count()

    def send(member):
        with suppress(httpx2.TransportError):
            for _ in range(5000):
                ids = [f"e{next(numbers)}" for _ in range(5)]
                daemon.post(*(event("runtime_activity", member, id=each) for each in ids))
                acknowledged.extend(ids)

    with ThreadPoolExecutor(8) as senders:
        sending = senders.map(send, "abcdefgh")
        wait_for(lambda: len(acknowledged) > 2000, 60)
        daemon.kill()
        list(sending)
    daemon.start()
    assert set(acknowledged) <= {record.get("id") for record in daemon.records()}
    assert daemon.post(event("step", id=acknowledged[-1]))["duplicates"] == 1


def test_batches_of_any_size_are_stored_whole_and_in_order(start_daemon):
    daemon, numbers = start_daemon(), itertools.count()
    for size in (1, 49, 50, 51, 100, 123):
        daemon.post(*(event("runtime_activity", id=f"e{next(numbers)}") for _ in range(size)))
    assert [record["id"] for record in daemon.records()] == [f"e{n}" for n in range(next(numbers))]


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_restart_forgets_no_budget_pause_or_open_breaker(start_daemon, receiver, end):
    policy = QUICK | {"nudges_per_fingerprint": 1, "cooldown": "0s"}
    daemon = start_daemon(policy=policy, delivery={"webhook": receiver.url})
    daemon.post(*stalled(), event("paused", "bo"), *stalled("bo"), *storm(time.time(), "cy"))
    daemon.wait_for_record("delivery")
    daemon.post(event("turn_started"), event("turn_settled"))
    daemon.wait_for_record("escalate")
    before = lasting(daemon, "ana", "bo", "cy")
    assert [member["holds"] for member in before] == [["suppressed"], ["paused"], ["breaker_open"]]
    getattr(daemon, end)()
    daemon.start()
    assert lasting(daemon, "ana", "bo", "cy") == before
    assert daemon.post(event("step", "cy"))["halt"]
    daemon.post(*stalled("later"))
    assert [post.body["member"] for post in receiver.wait_for(2)] == ["ana", "later"]
    assert len(daemon.records("escalate", member="ana")) == 1


@pytest.mark.parametrize("first_answer", [HANG, 500])
def test_a_nudge_cut_off_by_a_crash_goes_again_under_its_id(start_daemon, receiver, first_answer):
    receiver.answer = lambda _: first_answer
    daemon = start_daemon(policy=QUICK | {"idle_grace": "1s"}, delivery={"webhook": receiver.url})
    daemon.post(*stalled())
    receiver.wait_for()
    daemon.kill()
    receiver.answer = lambda _: 200
    daemon.start().wait_for_record("delivery", outcome="delivered")
    assert len({post.body["id"] for post in receiver.posts}) == len(daemon.records("nudge")) == 1
    assert daemon.member("t", "ana")["nudges"]["on_fingerprint"] == 1


def test_a_new_policy_rewrites_no_history(start_daemon):
    daemon = start_daemon()
    daemon.post(*storm(time.time())[:20], *storm(time.time(), "bo"))
    daemon.kill()
    daemon.configure({"policy": {"storm_steps": 5}})
    daemon.start()
    assert [record["member"] for record in daemon.records("trip")] == ["bo"]
    assert [member["hold"] for member in daemon.members()] == ["busy", "breaker_open"]


def test_pruning_changes_no_members_state(start_daemon):
    daemon = start_daemon(journal={"retention": "1s"})
    daemon.post(*stalled(), event("report", state="blocked", note="No key"), *storm(time.time(), "bo"))
    before = lasting(daemon, "ana", "bo")
    newest = daemon.get("/v1/journal")["last_seq"]
    wait_for(lambda: not daemon.records())
    daemon.kill()
    daemon.start()
    assert lasting(daemon, "ana", "bo") == before
    daemon.post(event("step"))
    assert daemon.records("step")[0]["seq"] > newest


def test_a_failed_commit_leaves_no_trace_and_the_daemon_recovers(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled())
    with closing(sqlite3.connect(daemon.state_dir / "journal.db")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        reply = daemon.http.post("/v1/events", json=event("turn_started", id="again"))
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert daemon.http.get("/readyz").status_code == 503
    wait_for(lambda: daemon.http.get("/readyz").is_success)
    assert daemon.member("t", "ana")["hold"] is None
    assert daemon.post(event("turn_started", id="again"))["accepted"] == 1


def test_a_second_daemon_on_the_same_state_is_refused(start_daemon):
    daemon = start_daemon()
    second = daemon.cli("serve")
    assert second.returncode == 1
    assert second.stderr == f"agentwatchd: another agentwatchd is already using {daemon.state_dir}\n"


def test_sigterm_ends_streams_and_exits_cleanly_with_json_logs(start_daemon, receiver):
    receiver.answer = lambda _: HANG
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url})
    daemon.post(*stalled())
    receiver.wait_for()
    with daemon.http.stream("GET", "/v1/journal", headers={"Accept": "text/event-stream"}) as reply:
        assert daemon.stop() == 0
        assert b'"nudge"' in reply.read()
    lines = [json.loads(line) for line in daemon.log().splitlines()]
    assert lines[-1]["event"] == "stopped"
    assert "error" not in {line["level"] for line in lines}


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_a_directory_that_the_configuration_now_ignores_loses_its_live_sessions(start_daemon, tmp_path, how):
    daemon = start_daemon()
    for name in ("shop", "vault"):
        daemon.post(event("session_started", team=name, host="claude", solo=True, cwd=str(tmp_path / name)))
    daemon.configure({"directories": {str(tmp_path / "vault"): {"ignore": True}}})
    if how == "reload":
        daemon.process.send_signal(signal.SIGHUP)
    else:
        daemon.stop()
        daemon.start()
    daemon.wait_for_record("session_ended", team="vault")
    assert not daemon.records("session_ended", team="shop")
