"""The served document is valid, and the daemon's replies keep to it."""

import re
import sqlite3
import time
from contextlib import closing

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from tests.support.events import event, stalled, storm, task

NAMES = {"team": "t", "member": "ana", "host": "codex", "id": "1"}
REQUESTS = {
    "/v1/events": {"json": event("step")},
    "/v1/report": {"params": {"since": "2 hours"}},
    "/v1/lookup": {"params": {"name": "t/ana"}},
    "/v1/bindings": {"json": {"team": "t", "member": "cy", "cwd": "/srv"}},
    "/v1/teams/{team}/tasks": {"json": {"action": "create", "subject": "Test it"}},
    "/v1/hooks/{host}": {"json": {"hook_event_name": "Stop", "session_id": "s", "cwd": "/"}},
    "/v1/actions": {"json": {"action": "pause", "team": "t", "duration": "1h"}},
    "/v1/keep-going": {"json": {"team": "t", "member": "ana", "max_tokens": "50M"}},
    "/mcp": {"json": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}},
}


class Described:
    """A daemon whose every reply is checked against its document."""

    def __init__(self, daemon):
        self.daemon, self.document = daemon, daemon.get("/openapi.json")
        paths = self.document["paths"]
        self.operations = [(method, path) for path in paths for method in paths[path]]

    def checker(self, schema):
        return Draft202012Validator(schema | {"components": self.document["components"]})

    def ask(self, method, path, names=NAMES, **options):
        reply = self.daemon.http.request(method, path.format(**names), **options)
        responses = self.document["paths"][path][method]["responses"]
        assert str(reply.status_code) in responses, f"{method} {path}: {reply.status_code} {reply.text}"
        described = responses[str(reply.status_code)]
        if "$ref" in described:
            described = self.document["components"]["responses"][described["$ref"].rpartition("/")[2]]
        assert all(header in reply.headers for header in described.get("headers", ()))
        if "content" in described:
            kind = reply.headers["Content-Type"].partition(";")[0]
            body = reply.json() if kind == "application/json" else reply.text
            self.checker(described["content"][kind]["schema"]).validate(body)
        return reply.status_code

    def ask_all(self, **options):
        return {
            path: self.ask(method, path, **REQUESTS.get(path, {}) | options)
            for method, path in self.operations
        }


@pytest.fixture
def api(start_daemon):
    daemon = start_daemon()
    review = {"state": "requested", "reviewer": "bo"}
    daemon.post(*stalled(), task("2", review=review), task("3", blocked_by=["2"]), *storm(time.time(), "bo"))
    return Described(daemon)


def test_the_document_is_valid(api):
    validate(api.document)


def test_good_requests_get_the_replies_described(api):
    refused = {path: status for path, status in api.ask_all().items() if status != 200}
    assert refused == {"/v1/deliveries": 422, "/v1/deliveries/{id}/ack": 404}  # These need a subscriber.


def test_each_token_opens_what_the_document_says(api):
    for method, path in api.operations:
        allowed = {name for each in api.document["paths"][path][method]["security"] for name in each}
        as_nobody = api.ask(method, path, headers={"Authorization": "Bearer wrong"})
        as_host = api.ask(method, path, headers={"Authorization": f"Bearer {api.daemon.host_token}"})
        assert (as_nobody == 401, as_host == 403) == (bool(allowed), allowed == {"operatorToken"}), path
        assert allowed or path in ("/healthz", "/readyz", "/metrics")


def test_bad_requests_get_the_refusals_described(api):
    unknown = api.ask_all(
        names=dict.fromkeys(NAMES, "nobody"), params={"team": "nobody", "name": "x", "host": "x"}
    )
    assert {404} == {status for path, status in unknown.items() if re.search(r"{.*[^s]$", path)}
    for body, status in ((b"[1", 422), (b" " * (33 << 20), 413)):
        for method, path in api.operations:
            if "requestBody" in api.document["paths"][path][method]:
                got = api.ask(method, path, content=body, headers={"Content-Type": "application/json"})
                assert got == (400 if (path, status) == ("/mcp", 422) else status), path
    assert api.ask("get", "/v1/journal", params={"limit": 0}) == 422
    api.daemon.post(event("board_mirrored", None, source="a file"))
    assert api.ask("post", "/v1/events", json=task()) == api.ask_all()["/v1/teams/{team}/tasks"] == 409


def test_a_sick_journal_gives_the_refusals_described(api):
    with closing(sqlite3.connect(api.daemon.state_dir / "journal.db")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert api.ask("post", "/v1/events", json=event("step")) == 503
        statuses = api.ask_all()
    assert (statuses["/readyz"], statuses["/v1/bindings"], statuses["/metrics"]) == (503, 503, 200)


@pytest.mark.parametrize(
    ("body", "valid"),
    [
        (event("step", "Åsa 李", at="2027-01-02T09:30:00Z", unknown=1), True),
        ([task(), event("paused", None)], True),
        ({"team": "t", "member": "ana"}, False),
        (event("step", "a\tb"), False),
        (event("step", "  "), False),
        (task(status="done"), False),
    ],
)
def test_the_schema_of_events_agrees_with_the_daemon(api, body, valid):
    content = api.document["paths"]["/v1/events"]["post"]["requestBody"]["content"]
    assert api.checker(content["application/json"]["schema"]).is_valid(body) == valid
    assert api.ask("post", "/v1/events", json=body) == (200 if valid else 422)
