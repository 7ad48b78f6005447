"""A request that is stored in parts is still refused whole."""

import json
import resource

import pytest

from tests.support.events import event, task
from tests.support.waiting import wait_for

MANY = [event("runtime_activity", f"m{number % 50}", id=str(number)) for number in range(20_000)]


def post(daemon, events, form="array"):
    if form == "array":
        return daemon.http.post("/v1/events", json=events)
    lines = "\n".join(map(json.dumps, events))
    return daemon.http.post("/v1/events", content=lines, headers={"Content-Type": "application/x-ndjson"})


@pytest.mark.parametrize("form", ["array", "lines"])
def test_it_is_stored_in_order_and_duplicates_are_known_across_parts(start_daemon, form):
    daemon = start_daemon()
    assert post(daemon, [*MANY, MANY[0]], form).json() == {"accepted": 20_000, "duplicates": 1, "halt": []}
    records = daemon.records("runtime_activity")
    assert [each["id"] for each in records] == [each["id"] for each in MANY]
    assert len({each["received"] for each in records}) > 5


@pytest.mark.parametrize("form", ["array", "lines"])
def test_a_mistake_at_its_end_is_named_and_nothing_is_stored(start_daemon, form):
    daemon = start_daemon(limits={"tasks": 1})
    refusal = post(daemon, [*MANY, event("step", at="soon")], form).json()
    assert (refusal["position"], refusal["field"]) == (20_001, "at")
    assert "limits.tasks" in post(daemon, [*MANY, task("1"), task("2")], form).json()["error"]
    cut = daemon.http.post(
        "/v1/events", content=json.dumps(MANY)[:-9], headers={"Content-Type": "application/json"}
    )
    assert (cut.status_code, daemon.records()) == (422, [])


def test_a_journal_that_fills_up_half_way_says_how_much_it_took(start_daemon):
    daemon = start_daemon(alerts={"desktop": False})
    _, most = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1_000_000, resource.RLIM_INFINITY))
    reply = post(daemon, MANY)
    stored = reply.json()["stored"]
    assert reply.status_code == 503 and 0 < stored < len(MANY)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (most, most))
    wait_for(lambda: daemon.http.get("/readyz").is_success)
    assert post(daemon, MANY).json() == {"accepted": len(MANY) - stored, "duplicates": stored, "halt": []}
