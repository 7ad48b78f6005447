"""The real daemon as a process, with a home directory of its own.

with DaemonProcess(tmp_path, {"policy": QUICK}) as daemon:
    daemon.post({"type": "turn_settled", "team": "t", "member": "ana"})
    daemon.wait_for_record("nudge", member="ana")

Given `env` (a sandbox's), it adds AGENTWATCHD_CONFIG to that very mapping, so that every
`agentwatchd` command started with it finds this daemon.
"""

import errno
import json
import secrets
import signal
import socket
from collections import deque
from pathlib import Path
from urllib.parse import quote

import httpx2
import tomlkit

from tests.support import commands
from tests.support.commands import COMMAND, clean_env
from tests.support.waiting import wait_for

QUICK = {"settle": "50ms", "idle_grace": "300ms", "attended": "300ms", "opencode_quiet_window": "300ms"}

_claims = deque()


def free_port():
    """A port that nobody else will take before, or between, the times that a test listens on it.

    It lies below those that the system hands out, and its UDP twin is held as a claim against other workers.
    """
    if len(_claims) > 64:
        _claims.popleft().close()
    while True:
        address = ("127.0.0.1", 20_000 + secrets.randbelow(12_000))
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(address)
            socket.create_server(address).close()
        except OSError as error:
            claim.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            _claims.append(claim)
            return address[1]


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
        self.process = commands.start(command, self.env, self.log_file, self.log_file, cwd=self.folder)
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
        return commands.cli(*arguments, env=self.env, **options)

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
