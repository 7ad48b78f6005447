"""No hook payload gets a 500, hangs, crashes an adapter, fails a round or spoils the journal."""

import json
import re
import time
from datetime import UTC, datetime
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from agentwatchd.sessions.observations import Step
from tests.robustness.mutating import anything, captures, damaged, fuzzing
from tests.robustness.watched import surviving
from tests.support.tracking import events_of

ID = "00000000-0000-4000-8000-000000000000"
NOW = datetime.now(UTC).isoformat()
_serial = count()


def hooks(*events):
    common = {"session_id": ID, "cwd": "/project", "timestamp": NOW, "transcript_path": "TRANSCRIPT"}
    return [common | {"hook_event_name": name} | fields for name, fields in events]


CALL = {"tool_name": "write_todos", "tool_input": {"path": "a", "wait_for_previous": True}}
TODOS = {"llmContent": "ok", "returnDisplay": {"todos": [{"description": "Write", "status": "pending"}]}}
CHILD = {"agent_id": f"child-{ID}", "parent_agent_id": ID}
SAMPLES = {
    "claude": captures("claude"),
    "codex": [[line for line in each if "hook_event_name" in line] for each in captures("codex", "*hooks*")],
    "gemini": [
        hooks(
            ("SessionStart", {}),
            ("BeforeAgent", {"prompt": "Begin"}),
            ("BeforeModel", {}),
            ("BeforeTool", CALL),
            ("Notification", {"notification_type": "ToolPermission"}),
            ("AfterTool", CALL | {"tool_response": TODOS}),
            ("AfterAgent", {"prompt_response": "Done.\n\n1. One"}),
            ("SessionEnd", {}),
        )
    ],
    "copilot": [
        hooks(
            ("SessionStart", {}),
            ("UserPromptSubmit", {"prompt": "Begin"}),
            ("PreToolUse", CALL),
            ("PreToolUse", CALL | CHILD),
            ("permissionRequest", {"sessionId": ID}),
            ("Notification", {"notification_type": "permission_prompt"}),
            ("PostToolUse", {"tool_name": "sql", "tool_result": {"text_result_for_llm": "ok"}}),
            ("PostToolUseFailure", CALL | {"error": "no"}),
            ("Stop", CHILD),
            ("Stop", {}),
            ("SessionEnd", {}),
        )
    ],
}
TRANSCRIPTS = [
    [
        {"type": "info", "timestamp": NOW, "content": "Request cancelled."},
        {"type": "error", "timestamp": NOW, "content": "API Error 429"},
    ],
    [
        {"type": "assistant.message", "data": {"content": "Which?", "toolRequests": []}},
        {"type": "session.error", "data": {"statusCode": 429}},
    ],
]
HEADERS = st.fixed_dictionaries(
    {},
    optional={
        f"X-Agentwatchd-{name}": st.sampled_from(values)
        for name, values in {
            "Run": [b"run-1", b"run-1", b"x" * 300, b"\xff"],
            "Member": [b"t/ana", "支付/李".encode(), b"t/" + b"x" * 300, b"a\tb/c", b"/"],
            "Pid": [b"0", b"999999999", "²".encode(), b"-1"],
            "Uptime": [b"0.0", b"9999999999.0", b"nan"],
            "Sent": [b"0000000000", b"9999999999"],
        }.items()
    },
)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hooks")
    connected = {"claude": {"config_dir": str(folder / "claude")}, "codex": {}, "gemini": {}, "copilot": {}}
    with surviving(folder, connected) as daemon:
        yield daemon


def as_new_sessions(payloads, transcript):
    """Each id stays in use for two examples, so that sessions are also met again."""
    text = re.sub(r"[0-9a-f]{8}(?=-[0-9a-f]{4}-)", f"{next(_serial) // 2:08x}", json.dumps(payloads))
    return json.loads(text.replace("TRANSCRIPT", str(transcript)))


@pytest.mark.parametrize("host", SAMPLES)
@fuzzing(40)
@given(st.data(), HEADERS, damaged(TRANSCRIPTS))
def test_damaged_hooks(daemon, host, data, headers, records):
    transcript = daemon.folder / "transcript.jsonl"
    transcript.write_text("\n".join(map(json.dumps, records)))
    for payload in as_new_sessions(data.draw(damaged(SAMPLES[host])), transcript):
        daemon.send(f"/v1/hooks/{host}", payload, headers)
    daemon.assert_unharmed()


@fuzzing(100)
@given(anything(list(SAMPLES.values())))
def test_hooks_from_nothing(daemon, payload):
    for host in (*SAMPLES, "opencode", "agent-teams"):
        daemon.send(f"/v1/hooks/{host}", payload)
        if host in SAMPLES and isinstance(payload, dict):
            daemon.send(f"/v1/hooks/{host}", SAMPLES[host][0][1] | payload)
    daemon.assert_unharmed()


@pytest.mark.parametrize("host", SAMPLES)
def test_an_unknown_event_or_field_is_counted_and_passed_over(daemon, host):
    def counts():
        described = daemon.get("/v1/hosts")["hosts"][host]
        return described["skipped"], described["unknown_fields"]

    (events, fields), session = counts(), f"{host}-{time.time_ns()}"
    assert daemon.send(f"/v1/hooks/{host}", {"hook_event_name": "New", "prompt": [1]}).json() == {}
    start = {"session_id": session, "transcript_path": f"/{session}.jsonl", "new_field": {"a": 1}}
    assert daemon.send(f"/v1/hooks/{host}", SAMPLES[host][0][0] | start).json() == {}
    assert daemon.get("/v1/lookup", name=team_of(daemon, session))
    assert counts() == (events + 1, fields + 1)


@pytest.mark.parametrize("host", SAMPLES)
def test_a_session_is_supervised_though_the_seat_that_it_asks_for_is_no_name(daemon, host):
    session = f"{host}-{time.time_ns()}"
    start = SAMPLES[host][0][0] | {"session_id": session, "transcript_path": f"/{session}.jsonl"}
    assert daemon.send(f"/v1/hooks/{host}", start, {"X-Agentwatchd-Member": "t/" + "x" * 300}).is_success
    assert team_of(daemon, session).startswith("project-")


def team_of(daemon, session):
    newest = daemon.get("/v1/journal", after=max(daemon.get("/v1/journal", limit=1)["last_seq"] - 200, 0))
    return next(record["team"] for record in newest["records"] if record.get("session") == session)


def test_an_adapter_cannot_put_an_invalid_value_into_an_event():
    with pytest.raises(ValidationError):
        events_of([Step(at=float("inf"))])
