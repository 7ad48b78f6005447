import json
import sqlite3
import time
from contextlib import closing

import pytest

from agentwatchd import __version__
from tests.metrics.scraping import families, value, wait_for_value
from tests.support.daemon import QUICK
from tests.support.events import event, stalled, storm, task
from tests.support.receiver import HANG
from tests.support.waiting import wait_for


@pytest.fixture
def daemon(start_daemon, receiver):
    delivery = {"webhook": receiver.url, "first_retry": "20ms", "attempts": 2}
    return start_daemon(policy=QUICK, delivery=delivery, teams={"watched": {"mode": "shadow"}})


def series(daemon):
    return {(each.name, *each.labels.items()) for family in families(daemon) for each in family.samples}


def test_the_series_are_the_same_whatever_comes_and_goes(daemon):
    at_start = series(daemon)
    for number in range(50):
        name = f"secret-{number}"
        daemon.post(event("session_started", name, name, session=name, solo=True), *stalled(name, name))
    daemon.post(*storm(time.time(), "secret", "secret"), event("report", "secret", state="blocked"))
    wait_for_value(daemon, 50, "nudges_total", outcome="delivered")
    daemon.post(*(event("session_ended", f"secret-{n}", f"secret-{n}") for n in range(50)))
    assert series(daemon) == at_start
    assert "secret" not in daemon.http.get("/metrics").text


def test_events_are_counted_by_host_and_type_but_not_duplicates_or_refused_ones(daemon):
    daemon.post(event("member_joined", host="codex"), event("step", id="1"), task())
    daemon.post(event("step", id="1"), event("turn_started", "bo"))
    assert daemon.http.post("/v1/events", json=[event("step"), event("nonsense")]).status_code == 422
    assert value(daemon, "events_total") == 4
    assert value(daemon, "events_total", host="codex", type="step") == 1
    assert value(daemon, "events_total", host="generic", type="turn_started") == 1
    assert value(daemon, "events_total", host="none", type="task_updated") == 1
    assert value(daemon, "commit_seconds_count") == value(daemon, "evaluation_seconds_count") >= 2


def test_members_are_counted_by_state_and_first_hold(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled(), task("2", owner="bo"), event("turn_started", "bo"), event("member_joined", "cy"))
    assert value(daemon, "members", state="needs_sync", hold="none") == 1
    assert value(daemon, "members", state="needs_sync", hold="busy") == 1
    assert value(daemon, "members", state="caught_up", hold="offline") == 1
    assert value(daemon, "stalls_total", trigger="turn_settled") == 1
    daemon.post(
        event("paused", None), event("report", state="still_working"), event("report", state="caught_up")
    )
    assert value(daemon, "members", state="still_working", hold="paused") == 1
    assert value(daemon, "members") == value(daemon, "members", hold="paused") == 3
    assert [value(daemon, "reports_total", outcome=each) for each in ("accepted", "refused")] == [1, 1]
    tracked = [value(daemon, "tracked", kind=kind) for kind in ("teams", "members", "sessions", "tasks")]
    assert tracked == [1, 3, 2, 2]


@pytest.mark.parametrize(
    "recovery",
    [event("turn_started"), event("report", state="still_working"), task("task-of-ana", "completed")],
    ids=lambda each: each["type"],
)
def test_a_stall_is_timed_from_going_quiet_to_recovery(daemon, recovery):
    daemon.post(*stalled())
    wait_for_value(daemon, 1, "nudges_total", reason="targeted_recovery", outcome="delivered")
    assert value(daemon, "delivery_seconds_count", kind="nudge") == 1
    daemon.post(event("runtime_activity"), event("turn_started", "bo"))
    assert value(daemon, "recovery_seconds_count") == 0
    daemon.post(recovery)
    time.sleep(0.1)  # The scrape's own time must not count.
    lasted = daemon.records(recovery["type"])[-1]["received"] - daemon.records("turn_settled")[0]["received"]
    assert value(daemon, "recovery_seconds_count", shadow="false") == 1
    assert value(daemon, "recovery_seconds_sum") == pytest.approx(lasted, abs=0.001)


def test_a_member_that_leaves_has_not_recovered(daemon):
    daemon.post(*stalled())
    daemon.wait_for_record("delivery")
    daemon.post(event("member_left"))
    assert value(daemon, "recovery_seconds_count") == 0


def test_shadow_decisions_are_told_apart(daemon):
    blocked = [task("2", owner="cy", team="watched"), event("member_joined", "cy", "watched")]
    blocked.append(event("report", "cy", "watched", state="blocked", note="No key"))
    daemon.post(*stalled(team="watched"), *storm(time.time(), "bo", "watched"), *blocked)
    wait_for_value(daemon, 1, "nudges_total", outcome="shadow")
    daemon.post(event("turn_started", team="watched"))
    assert value(daemon, "nudges_total") == value(daemon, "teams", mode="shadow") == 1
    for name in ("trips_total", "escalations_total", "escalations_open", "recovery_seconds_count"):
        assert (value(daemon, name, shadow="true"), value(daemon, name, shadow="false")) == (1, 0), name


def test_a_trip_stays_open_over_a_restart_until_it_is_reset(daemon):
    daemon.post(*storm(time.time()))
    assert value(daemon, "trips_total", reason="step_storm", shadow="false") == 1
    daemon.kill()
    daemon.start()
    assert value(daemon, "trips_total") == 0
    assert value(daemon, "escalations_open", reason="breaker_open", shadow="false") == 1
    daemon.post(event("breaker_reset"))
    assert value(daemon, "escalations_open") == 0


def test_a_stuck_board_is_an_open_escalation(start_daemon):
    daemon = start_daemon(policy={"board_stuck_after": "50ms"})
    daemon.post(event("session_started"), task("1", blocked_by=["2"]), task("2", blocked_by=["1"]))
    wait_for_value(daemon, 1, "escalations_open", reason="board_stuck")


def test_failed_deliveries_are_counted(daemon, receiver):
    receiver.answer = lambda _body: 500
    daemon.post(*stalled())
    wait_for_value(daemon, 1, "nudges_total", outcome="undeliverable")
    assert value(daemon, "delivery_failures_total", kind="nudge") == 2
    assert value(daemon, "delivery_seconds_count") == 0


def test_a_nudge_waits_in_the_outbox_and_keeps_its_reason_over_a_restart(daemon, receiver):
    receiver.answer = lambda _body: HANG
    daemon.post(*stalled())
    receiver.wait_for()
    assert value(daemon, "outbox_depth", kind="nudge") == 1
    assert 0 < value(daemon, "outbox_oldest_seconds", kind="nudge") < 60
    daemon.kill()
    receiver.answer = lambda _body: 200
    daemon.start()
    wait_for_value(daemon, 1, "nudges_total", reason="targeted_recovery", outcome="delivered")
    assert value(daemon, "outbox_depth") == value(daemon, "outbox_oldest_seconds") == 0


def test_an_alert_waits_until_its_channel_works(start_daemon, receiver):
    receiver.answer = lambda _body: 500
    alerts = {"urls": [f"json://127.0.0.1:{receiver.port}/"], "group_window": "10ms"}
    daemon = start_daemon(alerts=alerts, delivery={"first_retry": "20ms", "max_retry": "100ms"})
    daemon.post(*storm(time.time()))
    wait_for(lambda: value(daemon, "alerts_total", outcome="failed"))
    assert value(daemon, "outbox_depth", kind="alert") == value(daemon, "alert_channels") == 1
    receiver.answer = lambda _body: 200
    wait_for_value(daemon, 0, "outbox_depth", kind="alert")
    taken = [post for post in receiver.posts if post.status == 200]  # A notice of the refusal may come first.
    assert value(daemon, "alerts_total", outcome="sent") == len(taken) > 0


def test_a_payload_of_an_unknown_kind_is_counted(daemon):
    hook = {"hook_event_name": "NotYetInvented", "session_id": "s", "cwd": "/"}
    daemon.http.post("/v1/hooks/codex", json=hook).raise_for_status()
    assert value(daemon, "host_skipped_payloads_total", host="codex") == 1


def test_a_sick_journal_shows_and_what_it_refused_does_not(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled())
    with closing(sqlite3.connect(daemon.state_dir / "journal.db")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert daemon.http.post("/v1/events", content=json.dumps(event("step", "bo"))).status_code == 503
        assert (value(daemon, "journal_up"), value(daemon, "journal_failures_total")) == (0, 1)
        assert (value(daemon, "members"), value(daemon, "events_total", type="step")) == (1, 0)
    wait_for_value(daemon, 1, "journal_up")


def test_the_process_and_its_files_are_described(daemon):
    assert value(daemon, "build_info", version=__version__) == 1
    files = [daemon.state_dir / name for name in ("journal.db", "journal.db-wal")]
    assert value(daemon, "journal_size_bytes") == sum(file.stat().st_size for file in files)
    assert {"process_cpu_seconds", "process_resident_memory_bytes"} <= {
        each.name for each in families(daemon)
    }


def test_spend_is_counted_by_host_and_basis(daemon):
    daemon.post(event("member_joined", host="codex"), event("usage", input=10, cache_read=5, cost=0.5))
    daemon.post(event("usage", output=7, cost=0.25, estimated=True), event("usage", output=1, model="secret"))
    tokens = [
        value(daemon, "tokens_total", host="codex", kind=each) for each in ("input", "output", "cache_read")
    ]
    assert tokens == [10, 8, 5]
    assert [value(daemon, "cost_dollars_total", basis=each) for each in ("reported", "estimated")] == [
        0.5,
        0.25,
    ]
    assert value(daemon, "unpriced_calls_total") == 1
    assert "secret" not in daemon.http.get("/metrics").text


def test_a_job_its_check_and_its_end_are_counted(daemon, tmp_path):
    terms = {"duration": 60, "check": "true"}
    daemon.post(
        event("session_started", cwd=str(tmp_path)), event("turn_started"), event("keep_going", terms=terms)
    )
    assert value(daemon, "jobs") == value(daemon, "member_status", status="working") == 1
    daemon.post(event("turn_settled", ending="done"))
    wait_for_value(daemon, 1, "news_total", reason="job_done", shadow="false")
    assert (
        value(daemon, "checks_total", outcome="passed")
        == value(daemon, "turn_endings_total", ending="done")
        == 1
    )
    assert (value(daemon, "jobs"), value(daemon, "member_status", status="done")) == (0, 1)


def test_a_stall_without_an_agenda_lasts_until_the_next_turn(daemon):
    daemon.post(event("turn_started"), event("turn_settled", ending="announces"))
    wait_for_value(daemon, 1, "nudges_total", reason="announced_work", outcome="delivered")
    assert (value(daemon, "recovery_seconds_count"), value(daemon, "members", state="needs_sync")) == (0, 1)
    daemon.post(event("turn_started"))
    assert value(daemon, "recovery_seconds_sum") >= 0.3


def test_a_warning_a_dismissal_and_a_pause_of_everything_show(daemon):
    daemon.post(*[event("tool_finished", digest="same", can_warn=True)] * 13)
    assert value(daemon, "loop_warnings_total") == value(daemon, "escalations_open") == 1
    daemon.post(event("dismissed", reason="breaker_open"), {"type": "all_paused"})
    assert (value(daemon, "escalations_open"), value(daemon, "all_paused")) == (0, 1)
