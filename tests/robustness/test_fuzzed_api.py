"""Requests made from the served OpenAPI document, well-formed or not; MCP calls; the dashboard's routes."""

import json
import re
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import given
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.robustness.mutating import ODD_TEXTS, anything, captures, damaged, fuzzing
from tests.robustness.watched import surviving
from tests.support.events import event, stalled, task

NAMED = {"teamName": "t", "memberName": "ana"}
REPORT = {
    "state": "blocked",
    "agendaFingerprint": "f",
    "reportToken": "1.2",
    "taskIds": ["1"],
    "leaseTtlMs": 5,
}
CHANGE = {"taskId": "1", "subject": "s", "owner": "bo", "blockedBy": ["2"], "reviewer": "bo", "note": "n"}
ACTIONS = ("create", "start", "complete", "request_review", "approve", "request_changes", "assign", "block")
CALLS = [
    [{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params | {"_meta": {"threadId": "main"}}}]
    for params in (
        {"name": "member_work_sync_status", "arguments": NAMED},
        {"name": "member_work_sync_report", "arguments": NAMED | REPORT},
        {"name": "task_list", "arguments": NAMED | {"offset": 1, "includeFinished": True}},
        *({"name": "task_update", "arguments": NAMED | CHANGE | {"action": each}} for each in ACTIONS),
    )
]
BUTTONS = [
    [{"action": action, "team": "t", "member": "ana", "duration": "5m"}]
    for action in ("nudge", "pause", "resume", "reset")
]
SCENARIOS = captures("core", folder="scenarios")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with surviving(tmp_path_factory.mktemp("api")) as daemon:
        daemon.post(*stalled(), task("1"), task("2", owner="bo"), event("member_joined", "bo", lead=True))
        yield daemon


def test_requests_made_from_the_document(daemon):
    schema = schemathesis.openapi.from_dict(daemon.get("/openapi.json"))
    # One never ends, and the other is not JSON Schema's to describe.
    operations = [each.ok() for each in schema.exclude(path=["/v1/deliveries", "/mcp"]).get_all_operations()]
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    assert len(operations) > 15

    @fuzzing(12)
    @given(st.data())
    def attempt(operation, data):
        mode = data.draw(st.sampled_from(schemathesis.GenerationMode))
        case = data.draw(operation.as_strategy(generation_mode=mode))
        headers = {"Authorization": f"Bearer {daemon.token}"}
        case.call_and_validate(base_url=daemon.url, headers=headers, checks=checks, timeout=30)

    for operation in operations:
        attempt(operation)
    daemon.assert_unharmed()


@fuzzing(60)
@given(damaged(SCENARIOS))
def test_damaged_events_and_every_view_of_them(daemon, events):
    for each in events:
        daemon.send("/v1/events", each)
    team = quote(str(events[0].get("team")), safe="", errors="replace")
    for path in ("/v1/teams", f"/v1/teams/{team}", f"/v1/teams/{team}/explanation", "/metrics"):
        assert daemon.http.get(path).status_code in (200, 404)
    daemon.assert_unharmed()


@fuzzing(200)
@given(damaged(CALLS) | st.lists(anything(CALLS), max_size=1))
def test_malformed_mcp_calls(daemon, calls):
    for call in calls:
        reply = daemon.send("/mcp", call)
        assert not re.search(r'"code":(0|-32603),', reply.text), "the server's own fault"
    daemon.assert_unharmed()


@fuzzing(100)
@given(damaged(BUTTONS) | st.lists(anything(BUTTONS), max_size=1), st.sampled_from(ODD_TEXTS) | st.text())
def test_the_dashboards_routes(daemon, bodies, text):
    for body in bodies:
        daemon.send("/dashboard/api/actions", body)
    assert daemon.send("/dashboard/api/sign-in", {"code": text}).status_code in (401, 422)
    text = quote(text, safe="", errors="replace")
    assert daemon.http.get(f"/dashboard/x{text}").status_code == 404
    for query in (f"team={text}", f"team=t&member={text}", f"team=t&search={text}", f"team=t&cards={text}"):
        with daemon.http.stream("GET", f"/dashboard/api/page?{query}") as reply:
            if reply.status_code != 422:
                assert json.loads(next(line for line in reply.iter_lines() if line.startswith("data:"))[5:])
    daemon.assert_unharmed()
