"""Stands in for Claude Code: a process, its files, its socket and its hooks."""

import json
import socket
import subprocess
import threading
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from tests.support.waiting import wait_for

STALLED = "Step one is done. Now I will do step two."
CAPTURES = Path(__file__).with_name("captures")


def capture(name):
    return [json.loads(line) for line in (CAPTURES / f"{name}.jsonl").read_text().splitlines()]


def post_hook(daemon, payload, **headers):
    named = {f"X-Agentwatchd-{name}": str(value) for name, value in headers.items()}
    return daemon.http.post("/v1/hooks/claude", json=payload, headers=named)


def play(daemon, payloads, **headers):
    replies = [post_hook(daemon, payload, **headers) for payload in payloads]
    assert [reply.text for reply in replies if not reply.is_success] == []
    return [reply.json() for reply in replies]


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


class StandIn:
    def __init__(self, daemon, root, session=None, cwd="/src/shop"):
        self.daemon, self.root, self.cwd = daemon, root, cwd
        self.id = session or str(uuid.uuid4())
        self.process = subprocess.Popen(["sleep", "600"], env={"PATH": "/usr/bin:/bin"})
        self.status_file = root / "sessions" / f"{self.process.pid}.json"
        self.task_list = self.id
        self.received = []
        self.socket_path = root.parent / f"{self.process.pid}.sock"
        self._listener = socket.create_server(str(self.socket_path), family=socket.AF_UNIX)
        threading.Thread(target=self._listen, daemon=True).start()
        self._status = {"pid": self.process.pid, "entrypoint": "cli", "startedAt": time.time() * 1000}
        self._status["cwd"] = cwd
        self.set_status("idle", messagingSocketPath=str(self.socket_path))

    @property
    def transcript(self):
        return self.root / "projects" / "-work-shop" / f"{self.id}.jsonl"

    def _listen(self):
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            with connection, connection.makefile() as lines:
                text = json.loads(lines.readline())["message"]["content"]
            self.hook("UserPromptSubmit", prompt=text)
            self.set_status("busy")
            self.received.append(text)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.process.kill()
        self.process.wait()

    def set_status(self, status, **fields):
        self._status |= {
            "sessionId": self.id,
            "status": status,
            "statusUpdatedAt": time.time() * 1000,
            **fields,
        }
        write_json(self.status_file, self._status)

    def hook(self, event, headers=None, **fields):
        common = {"session_id": self.id, "transcript_path": str(self.transcript), "cwd": self.cwd}
        payload = {"hook_event_name": event, **common, **fields}
        return play(self.daemon, [payload], **{"Pid": self.process.pid} | (headers or {}))[0]

    def prompt(self, text="Begin", **fields):
        self.set_status("busy", promptedAt=time.time() * 1000)
        self.hook("UserPromptSubmit", prompt=text, prompt_id=str(uuid.uuid4()), **fields)

    def type_unheard(self, text):
        """A prompt whose hook reaches no daemon."""
        self.set_status("busy", promptedAt=time.time() * 1000)
        self.write_row(type="user", message={"content": text}, origin={"kind": "human"})

    def stop(self, text=STALLED, **fields):
        self.hook("Stop", last_assistant_message=text, **fields)
        self.set_status("idle")

    def say(self, role, text, **message):
        self.write_row(type=role, message={"content": text, **message})

    def write_row(self, path=None, **row):
        path = path or self.transcript
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            stamped = {"timestamp": datetime.now(UTC).isoformat()} | row
            print(json.dumps(stamped), json.dumps({"type": "system"}), sep="\n", file=file)

    def task_file(self, task_id):
        return self.root / "tasks" / self.task_list / f"{task_id}.json"

    def write_task(self, task_id="1", subject="Write the parser", status="in_progress", **fields):
        write_json(self.task_file(task_id), {"id": task_id, "subject": subject, "status": status, **fields})

    def lead(self, *teammates):
        """Returns the team's name. The teammates run in-process."""
        self.task_list = team = f"session-{self.id[:8]}"
        members = [{"name": name, "backendType": "in-process"} for name in ("team-lead", *teammates)]
        write_json(self.root / "teams" / team / "config.json", {"name": team, "members": members})
        return team

    def view(self):
        started = self.daemon.wait_for_record("session_started", session=self.id)
        return self.daemon.member(started["team"], started["member"])

    def wait_for_hold(self, hold):
        wait_for(lambda: self.view()["hold"] == hold, what=f"the hold {hold}")

    def wait_for_agenda(self, *subjects):
        wait_for(lambda: sorted(item["subject"] for item in self.view()["agenda"]) == sorted(subjects))
