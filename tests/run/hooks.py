"""Posts Gemini's and Copilot's hook payloads to a daemon."""

import time
from datetime import UTC, datetime

ODD_VALUES = (None, 7, -1e30, True, "", "\0", "x" * 5000, "0001-01-01T00:00:00+23:00", [], [None], {"a": []})


class Hooks:
    def __init__(self, daemon, host):
        self.daemon, self.host = daemon, host

    def post(self, payload, run="run-1"):
        return self.daemon.http.post(
            f"/v1/hooks/{self.host}", json=payload, headers={"X-Agentwatchd-Run": run}
        )

    def payload(self, event, at=None, **fields):
        stamp = datetime.fromtimestamp(at or time.time(), UTC).isoformat(timespec="milliseconds")
        return {"hook_event_name": event, "session_id": "s1", "cwd": "/shop", "timestamp": stamp} | fields

    def __call__(self, event, at=None, run="run-1", **fields):
        reply = self.post(self.payload(event, at, **fields), run)
        assert reply.is_success, reply.text
        return reply.json()

    def member(self):
        [member] = self.daemon.members()
        return self.daemon.member(member["team"], member["member"])

    def statuses_for_odd_values(self, event, **fields):
        whole = self.payload(event, transcript_path="/none", **fields)
        return {self.post(whole | {key: odd}).status_code for key in whole for odd in ODD_VALUES}
