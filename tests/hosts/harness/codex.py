"""Codex: the terminal app on the shared app-server, and `exec`."""

import tomlkit

from tests.hosts.harness.sandbox import merge_into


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

    def terminal(self, *arguments, **options):
        terminal = self.sandbox.terminal("codex", *arguments, **options)
        terminal.wait_for("mock-model")
        return terminal

    def headless(self, prompt, *arguments):
        """The command line, for `sandbox.run` or `sandbox.start`."""
        return ["codex", "exec", *arguments, prompt]
