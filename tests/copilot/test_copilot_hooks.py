import json
import sqlite3
import time
from contextlib import closing

import pytest

from tests.conformance.drivers.base import HALFWAY, append, iso
from tests.run.hooks import Hooks
from tests.support.waiting import wait_for

pytestmark = pytest.mark.system

TABLE = "CREATE TABLE todos (title TEXT, status TEXT);"


@pytest.fixture
def fire(start_daemon):
    return Hooks(start_daemon(alerts={"desktop": False}), "copilot")


def keep(fire, script):
    folder = fire.daemon.folder / ".copilot" / "session-state" / "s1"
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "session.db")) as database:
        database.executescript(script)
    return folder


def test_calls_with_one_timestamp_are_one_step_however_they_interleave(fire):
    now = time.time()
    for n in range(40):
        call = {"tool_name": "Read", "tool_input": {"path": n}}
        assert fire("PreToolUse", now, **call) == fire("PostToolUse", **call) == {}
    assert len(fire.daemon.records("step")) == 1


def test_a_backlog_keeps_its_pace(fire):
    start = time.time() - 300
    assert all(fire("PreToolUse", start + 2 * n, tool_name="Read", tool_input=n) == {} for n in range(60))
    assert len(fire.daemon.records("step")) == 60


def test_a_halt_reaches_the_subagent_that_tripped_and_not_its_parent(fire):
    now, child = time.time(), {"session_id": "c1", "agent_id": "c1", "parent_agent_id": "s1"}
    for n in range(31):
        reply = fire("PreToolUse", now + n / 100, tool_name="Read", tool_input=n, **child)
    assert reply["permissionDecision"] == "deny"
    assert fire("PreToolUse", tool_name="Bash", **child) == {}, "it must get as far as the permission hook"
    asking = {"hookName": "permissionRequest", "sessionId": "s1", "timestamp": int(now * 1000)}
    assert fire.post(asking | {"agentId": "c1", "parentAgentId": "s1"}).json()["interrupt"] is True
    assert fire.post(asking).json() == {}


def test_the_agenda_comes_from_the_sessions_table(fire):
    folder = keep(fire, TABLE + "INSERT INTO todos VALUES ('Écrire', 'blocked'), ('Read', 'done'), (7, NULL)")
    fire("PostToolUse", tool_name="sql")
    assert {item["subject"] for item in fire.member()["agenda"]} == {"Écrire", "7"}
    ending = [("assistant.message", {"content": HALFWAY}), ("hook.start", {"hookType": "agentStop"})]
    append(
        folder / "events.jsonl", *({"type": kind, "data": data, "timestamp": iso()} for kind, data in ending)
    )
    assert "Écrire" in fire("Stop")["reason"]


def test_a_table_that_cannot_be_read_leaves_the_agenda_as_it_was(fire):
    folder = keep(fire, TABLE + "INSERT INTO todos VALUES ('Write', 'pending')")
    fire("PostToolUse", tool_name="sql")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
    endless += " SELECT i title, i status, i rowid FROM n"
    keep(fire, f"DROP TABLE todos; CREATE VIEW todos AS {endless}")
    fire("PostToolUse", tool_name="sql")
    (folder / "session.db").write_text("not a database")
    fire("PostToolUse", tool_name="sql")
    assert fire.member()["agenda_size"] == 1


def test_an_error_that_no_hook_ends_is_found_in_the_transcript(fire):
    fire.daemon.cli("connect", "copilot", "--yes")
    error = {"type": "session.error", "data": {"statusCode": 429}}
    (keep(fire, TABLE) / "events.jsonl").write_text(f'cut off"}}\n{json.dumps(error)}\n{{"type": "hoo')
    fire("UserPromptSubmit", run="")
    fire.daemon.wait_for_record("turn_settled", outcome="rate_limited")


@pytest.mark.parametrize(
    ("after_the_request", "hold"),
    [
        (["permission.completed"], "busy"),
        (["permission.completed", "abort"], "interrupted"),
        (["abort", "permission.completed"], "interrupted"),
    ],
)
def test_the_answer_to_a_dialog_is_found_in_the_transcript(fire, after_the_request, hold):
    fire.daemon.cli("connect", "copilot", "--yes")
    records = [{"type": kind, "data": {}} for kind in ("permission.requested", *after_the_request)]
    (keep(fire, TABLE) / "events.jsonl").write_text("\n".join(map(json.dumps, records)))
    fire("UserPromptSubmit", run="")
    member = fire.member()
    fire.daemon.post({"type": "input_requested", "team": member["team"], "member": member["member"]})
    wait_for(lambda: fire.member()["hold"] == hold)


def test_unknown_events_are_counted_and_odd_values_are_no_server_error(fire):
    assert fire("AfterLunch") == {}
    assert fire.daemon.get("/v1/hosts")["hosts"]["copilot"]["skipped"] == 1
    keep(fire, TABLE)
    child = {"agent_id": "c1", "parent_agent_id": "s1"}
    call = {"tool_name": "sql", "tool_input": {}, "tool_result": {}}
    assert fire.statuses_for_odd_values("PostToolUse", **call, **child) == {200, 422}
    assert fire.statuses_for_odd_values("Stop") == {200, 422}
