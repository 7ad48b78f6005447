"""OpenCode: `serve`, the terminal app and `run`."""

import json

import httpx2

from tests.hosts.harness.waiting import PATIENCE, wait_for
from tests.support.daemon import free_port

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
PLUGIN_PACKAGE = {"dependencies": {"@opencode-ai/plugin": "*"}}


class OpenCode:
    """The base settings travel in the environment, and OpenCode merges the files in `config_dir` in."""

    def __init__(self, sandbox, model):
        self.sandbox = sandbox
        self.config_dir = sandbox.home / ".config/opencode"
        self._settings = {}
        sandbox.env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in SWITCHED_OFF}
        sandbox.log_patterns.append("home/.local/share/opencode/log/*.log")
        self.seed_plugin_dependency(self.config_dir)
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model.url}/v1", "apiKey": "dummy"},
            "models": {
                name: {
                    "tool_call": True,
                    "limit": {"context": 100_000, "output": 4000},
                    "variants": {"high": {"reasoningEffort": "high"}},
                }
                for name in ("m1", "m2")
            },
        }
        self.configure(
            model="mock/m1",
            small_model="mock/m1",
            autoupdate=False,
            share="disabled",
            enabled_providers=["mock"],
            provider={"mock": provider},
        )

    def configure(self, **settings):
        """Sets top-level keys, such as `permission={"bash": "ask"}`, for processes started afterwards."""
        self._settings |= settings
        self.sandbox.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(self._settings)

    def seed_plugin_dependency(self, directory):
        """Offline, OpenCode waits 70 s to install this in each settings directory, `.opencode/` included."""
        (directory / "node_modules").mkdir(parents=True, exist_ok=True)
        self.sandbox.write(directory / "package.json", PLUGIN_PACKAGE)
        self.sandbox.write(directory / "package-lock.json", {"packages": {"": PLUGIN_PACKAGE}})

    def add_plugin(self, name, source):
        return self.sandbox.write(self.config_dir / "plugins" / f"{name}.js", source)

    def serve(self, password=None, port=None, env=None):
        return OpenCodeServer(self.sandbox, password, port or free_port(), env or {})

    def terminal(self, *arguments, **options):
        terminal = self.sandbox.terminal("opencode", *arguments, **options)
        terminal.wait_for("Ask anything")
        return terminal

    def headless(self, prompt, *arguments):
        """The command line, for `sandbox.run` or `sandbox.start`."""
        return ["opencode", "run", *arguments, prompt]


class OpenCodeServer:
    def __init__(self, sandbox, password, port, env):
        self.url = f"http://127.0.0.1:{port}"
        if password:
            env = env | {"OPENCODE_SERVER_PASSWORD": password}
        self.process = sandbox.start("opencode", "serve", "--hostname=127.0.0.1", f"--port={port}", env=env)
        self.http = httpx2.Client(
            base_url=self.url,
            auth=("opencode", password) if password else None,
            headers={"Connection": "close"},
            timeout=PATIENCE,
            trust_env=False,
        )
        wait_for(self._healthy, "opencode serve to answer")

    def _healthy(self):
        assert self.process.poll() is None, self.process.error_output
        try:
            return self.http.get("/global/health", timeout=2).is_success
        except httpx2.TransportError:
            return False

    def get(self, path, **params):
        return self.http.get(path, params=params).raise_for_status().json()

    def post(self, path, **body):
        response = self.http.post(path, json=body).raise_for_status()
        return response.json() if response.content else None

    def new_session(self, title="Test"):
        return self.post("/session", title=title)["id"]

    def prompt(self, session, text, **fields):
        """Starts a turn and returns. `fields` can be `agent`, `model` and `variant`."""
        self.post(f"/session/{session}/prompt_async", parts=[{"type": "text", "text": text}], **fields)

    def ask(self, session, text, **fields):
        """Runs a whole turn and returns the text of its last message."""
        reply = self.post(f"/session/{session}/message", parts=[{"type": "text", "text": text}], **fields)
        return _text(reply)

    def abort(self, session):
        self.post(f"/session/{session}/abort")

    def status(self, session):
        """idle, busy or retry."""
        return self.get("/session/status").get(session, {"type": "idle"})["type"]

    def texts(self, session, role):
        """The text of each `user` or `assistant` message."""
        return [_text(m) for m in self.get(f"/session/{session}/message") if m["info"]["role"] == role]


def _text(message):
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")
