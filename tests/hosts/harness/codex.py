"""Codex: the terminal app on the shared app-server, and `exec`."""

import contextlib
import json
import subprocess
from pathlib import Path

import anyio
import tomlkit

from agentwatchd.hosts.codex.clients import connections
from tests.hosts.harness.dialects import Responses
from tests.hosts.harness.isolation import descendants
from tests.hosts.harness.sandbox import merge_into
from tests.hosts.harness.script import Call, ExactCall, steps
from tests.hosts.harness.waiting import wait_for

CODE_MODE_MODEL = "gpt-6.3-astra"


def _report(request):
    status = request.result_json()
    arguments = {key: status[key] for key in ("agendaFingerprint", "reportToken")}
    return Call("member_work_sync_report", arguments, state="still_working")


REPORT = steps(Call("member_work_sync_status"), _report, "Reported.")


def script_code_mode(monkeypatch, model, sources):
    """For CODE_MODE_MODEL, whose tools all run inside one JavaScript tool: the source for each prompt."""
    plain = Responses.stream

    def stream(dialect, request, text, uses):
        for frame in plain(dialect, request, text, uses):
            if frame.get("item", {}).get("type") == "function_call":
                call = {"type": "custom_tool_call", "name": "exec", "input": sources[request.prompt]}
                frame["item"] = call | {"call_id": frame["item"]["call_id"]}
            yield frame

    monkeypatch.setattr(Responses, "stream", stream)
    # Such a request has no `tools` key, so the model takes it for a side request.
    reply = steps(ExactCall("exec"), lambda request: f"Ran {request.prompt}.")
    model.side_script = lambda request: reply if request.prompt in sources else "A title"


class Codex:
    """Leaves the plan tool off, as a new user has it."""

    def __init__(self, sandbox, model):
        self.sandbox = sandbox
        self.config_dir = sandbox.home / ".codex"
        self.settings_file = self.config_dir / "config.toml"
        self.socket = self.config_dir / "app-server-control/app-server-control.sock"
        sandbox.env["MOCK_KEY"] = "dummy"
        sandbox.log_patterns.append("home/.codex/**/*.log")
        provider = {
            "name": "mock",
            "base_url": f"{model.url}/v1",
            "wire_api": "responses",
            "env_key": "MOCK_KEY",
            "request_max_retries": 0,
            "stream_max_retries": 1,
        }
        self.configure(
            model="mock-model",  # a name outside the catalogue gets plain function tools
            model_provider="mock",
            check_for_update_on_startup=False,
            analytics={"enabled": False},
            projects={str(sandbox.project): {"trust_level": "trusted"}},
            model_providers={"mock": provider},
        )

    def configure(self, **settings):
        """Merges settings into the user's file. A `-c` flag would take the terminal off the shared server."""
        document = tomlkit.parse(self.settings_file.read_text() if self.settings_file.exists() else "")
        merge_into(document, settings)
        self.sandbox.write(self.settings_file, tomlkit.dumps(document))

    def trust_hooks(self):
        """Saves what "Trust all" in the terminal's dialog saves. Until then Codex runs no hook."""
        server = self.sandbox.start("codex", "app-server", stdin=subprocess.PIPE)

        def call(method, **params):
            server.stdin.write(
                json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n"
            )
            server.stdin.flush()

            def reply():
                messages = map(json.loads, server.output.split("\n")[:-1])
                return next((message for message in messages if message.get("id") == method), None)

            return wait_for(reply, f"Codex to answer {method}")["result"]

        with server:
            call("initialize", clientInfo={"name": "tests", "version": "0"})
            [listing] = call("hooks/list", cwds=[str(self.sandbox.project)])["data"]
        assert listing["hooks"], f"Codex found no hooks: {listing}"
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listing["hooks"]}
        self.configure(hooks={"state": trust})

    def terminal(self, *arguments, **options):
        """The first one starts the shared app-server, which keeps that terminal's environment."""
        terminal = self.sandbox.terminal("codex", *arguments, **options)
        wait_for(lambda: self._ready(terminal.screen), "Codex to take input")
        return terminal

    def _ready(self, screen):
        assert "Hooks need review" not in screen, "Call trust_hooks() before terminal()"
        return "mock-model" in screen or CODE_MODE_MODEL in screen.lower()

    def remove_socket(self):
        """The real socket and its lock are in a directory of Codex's own, outside the sandbox."""
        if self.socket.is_symlink():
            target = self.socket.readlink()
            for path in target.parent.glob(f"{target.name}*"):
                path.unlink(missing_ok=True)

    def headless(self, prompt, *arguments):
        """The command line, for `sandbox.run` or `sandbox.start`."""
        return ["codex", "exec", *arguments, prompt]

    def close(self, terminal):
        """As when its window is closed: the turn goes on in the app-server."""
        shell = int(terminal._tmux("display-message", "-p", "#{pane_pid}"))
        [app] = [pid for pid in descendants(shell) if _is_terminal_app(pid)]
        before = anyio.run(connections, self.socket)
        terminal._tmux("kill-pane")
        wait_for(lambda: not _is_terminal_app(app), "the terminal app to end")
        wait_for(
            lambda: before - anyio.run(connections, self.socket), "the app-server to drop its connection"
        )


def _is_terminal_app(pid):
    with contextlib.suppress(OSError):
        words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
        return words[0].endswith(b"/codex") and b"app-server" not in words
    return False
