"""Plays the plugin in an OpenCode process, with trimmed recordings for its events."""

import contextlib
import json
import threading
from pathlib import Path

import httpx2

HOOK = "/v1/hooks/opencode"
SERVER = ["bun", "opencode", "serve"]
TERMINAL = ["bun", "src/cli/tui/worker.js"]


def capture(name):
    lines = (Path(__file__).parent / "captures" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def session_in(events):
    return events[0]["properties"]["sessionID"]


class Plugin:
    def __init__(self, daemon, argv, member=""):
        self.daemon = daemon
        self.bodies = {}  # By path. Any other request gets an empty object.
        self._greeting = {"directory": "/project", "argv": argv, "member": member}
        self._started = threading.Event()
        threading.Thread(target=self._obey, daemon=True).start()
        assert self._started.wait(30)

    def _obey(self):
        http, query = self.daemon.http, {"host": "opencode", "client": "c"}
        with (
            contextlib.suppress(httpx2.HTTPError, RuntimeError),
            http.stream("GET", "/v1/deliveries", params=query, timeout=None) as reply,
        ):
            for order in (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:")):
                answer = {"status": 200, "body": self.bodies.get(order.get("url"), {})}
                result = self._greeting if order["type"] == "hello" else answer
                http.post(f"/v1/deliveries/{order['id']}/ack", json={"result": result})
                if order["type"] == "start":
                    self._started.set()

    def post(self, events):
        self.daemon.http.post(HOOK, json={"client": "c", "events": events}).raise_for_status()
