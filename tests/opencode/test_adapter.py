"""The adapter in the real daemon, with this file playing the plugin."""

import contextlib
import json
import threading
from pathlib import Path

import httpx2
import pytest

from tests.support.daemon import DaemonProcess

HOOK = "/v1/hooks/opencode"


def capture(name):
    lines = (Path(__file__).parent / "captures" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    started = threading.Event()

    def obey():
        query = {"host": "opencode", "client": "c"}
        with (
            contextlib.suppress(httpx2.HTTPError, RuntimeError),
            daemon.http.stream("GET", "/v1/deliveries", params=query, timeout=None) as reply,
        ):
            for order in (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:")):
                result = {
                    "directory": "/project",
                    "argv": ["bun", "opencode", "serve"],
                    "status": 200,
                    "body": {},
                }
                daemon.http.post(f"/v1/deliveries/{order['id']}/ack", json={"result": result})
                if order["type"] == "start":
                    started.set()

    with DaemonProcess(tmp_path_factory.mktemp("daemon")) as daemon:
        threading.Thread(target=obey, daemon=True).start()
        assert started.wait(30)
        yield daemon


def post(daemon, events):
    return daemon.http.post(HOOK, json={"client": "c", "events": events}).raise_for_status()


def test_a_subagent_rolls_up_and_repeated_events_count_once(daemon):
    events = capture("subagent")
    post(daemon, events)
    post(daemon, events)
    parent, child = daemon.records("session_started")
    assert (child["parent"], child["team"]) == (parent["session"], parent["team"])
    assert len(daemon.records("turn_started", team=parent["team"])) == 2


def test_what_is_not_understood_is_counted_and_the_rest_is_taken(daemon):
    before = daemon.get("/v1/hosts")["hosts"]["opencode"]["skipped"]
    rubbish = [
        None,
        3,
        {},
        {"type": "new.kind"},
        {"type": "todo.updated", "properties": {"sessionID": "../x"}},
    ]
    events = capture("plain_turn")
    post(daemon, rubbish + events)
    assert daemon.get("/v1/hosts")["hosts"]["opencode"]["skipped"] == before + len(rubbish)
    assert daemon.records("turn_settled", session=events[0]["properties"]["sessionID"])


@pytest.mark.parametrize(
    ("body", "status"), [({}, 422), ({"client": "c", "events": 1}, 422), ({"client": "stranger"}, 409)]
)
def test_a_bad_request_names_its_field(daemon, body, status):
    reply = daemon.http.post(HOOK, json=body)
    assert reply.status_code == status and ("client" in reply.text or "events" in reply.text)
