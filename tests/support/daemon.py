"""The real daemon as a subprocess, with a home directory of its own.

with DaemonProcess(tmp_path, {"policy": QUICK}) as daemon:
    daemon.post({"type": "turn_settled", "team": "t", "member": "ana"})
    daemon.wait_for_record("nudge", member="ana")

Given `env` (a sandbox's), it adds AGENTWATCHD_CONFIG to that very mapping, so that every
`agentwatchd` command started with it finds this daemon.
"""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import httpx2
import tomlkit

from tests.support.waiting import wait_for

COMMAND = str(Path(sys.executable).with_name("agentwatchd"))
QUICK = {"settle": "50ms", "idle_grace": "300ms", "attended": "300ms", "opencode_quiet_window": "300ms"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def clean_env(home):
    return {"HOME": str(home), "PATH": f"{Path(COMMAND).parent}:/usr/bin:/bin", "LANG": "C.UTF-8"}


class DaemonProcess:
    def __init__(self, folder, config=None, env=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.state_dir = self.folder / "state"
        self.config_file = self.folder / "agentwatchd.toml"
        self.log_file = self.folder / "daemon.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = clean_env(self.folder) if env is None else env
        self.env["AGENTWATCHD_CONFIG"] = str(self.config_file)
        self.http = httpx2.Client(base_url=self.url, timeout=30, trust_env=False, verify=False)
        self.process = None
        self.configure(config or {})

    def configure(self, config):
        own = {"listen": f"127.0.0.1:{self.port}", "state_dir": str(self.state_dir)}
        self.config_file.write_text(tomlkit.dumps(own | config), encoding="utf-8")

    def start(self, command=(COMMAND, "serve")):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log, cwd=self.folder)
        wait_for(self._is_ready, 60, "the daemon to be ready")
        self.token = (self.state_dir / "operator.token").read_text().strip()
        self.host_token = (self.state_dir / "host.token").read_text().strip()
        self.http.headers["Authorization"] = f"Bearer {self.token}"
        return self

    def _is_ready(self):
        assert self.process.poll() is None, self.log()
        try:
            return self.http.get("/readyz").is_success
        except httpx2.TransportError:
            return False

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(how)
        return self.process.wait(30)

    def kill(self):
        return self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.process:
            self.kill()
        self.http.close()
        print(self.log()[-20_000:])  # pytest shows it when the test fails.

    def log(self):
        return self.log_file.read_text(encoding="utf-8") if self.log_file.exists() else ""

    def cli(self, *arguments, **options):
        return subprocess.run(
            [COMMAND, *map(str, arguments)],
            env=self.env,
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )

    def get(self, path, **query):
        reply = self.http.get(path, params=query or None)
        assert reply.is_success, reply.text
        return reply.json()

    def post(self, *events):
        reply = self.http.post("/v1/events", json=list(events))
        assert reply.is_success, reply.text
        return reply.json()

    def member(self, team, name):
        return self.get(f"/v1/teams/{quote(team, safe='')}/members/{quote(name, safe='')}")

    def members(self):
        return [member for team in self.get("/v1/teams")["teams"] for member in team["members"]]

    def records(self, kind=None, **fields):
        found = []
        while page := self.get("/v1/journal", after=found[-1]["seq"] if found else 0)["records"]:
            found += page
        wanted = fields | ({"type": kind} if kind else {})
        return [record for record in found if all(record.get(key) == value for key, value in wanted.items())]

    def wait_for_record(self, kind, timeout=20, **fields):
        return wait_for(lambda: self.records(kind, **fields), timeout, f"{kind} {fields}")[0]

    def call_tool(self, name, arguments=None, meta=None):
        """An MCP tool's answer; for a tool error, its text."""
        params = {"name": name, "arguments": arguments or {}} | ({"_meta": meta} if meta else {})
        reply = self.http.post(
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
            headers={
                "Authorization": f"Bearer {self.host_token}",
                "Accept": "application/json, text/event-stream",
            },
        )
        result = reply.json()["result"]
        text = result["content"][0]["text"]
        return text if result.get("isError") else json.loads(text)
