"""GitHub Copilot CLI."""

import re


class Copilot:
    def __init__(self, sandbox, model):
        self.sandbox = sandbox
        self.config_dir = sandbox.home / ".copilot"
        sandbox.env |= {
            "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "mock-model",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        }
        sandbox.log_patterns.append("home/.copilot/logs/*.log")

    def headless(self, prompt, *arguments, allow_all=True):
        """The command line, for `sandbox.run` or `sandbox.start`."""
        return ["copilot", *(["--allow-all-tools"] if allow_all else []), *arguments, "-p", prompt]

    def terminal(self, *arguments):
        self.sandbox.write(self.config_dir / "config.json", {"trustedFolders": [str(self.sandbox.project)]})
        terminal = self.sandbox.terminal("copilot", *arguments)
        terminal.wait_for(re.compile(r"\? help|/ commands"))
        return terminal

    def interrupt(self, terminal):
        terminal.press("C-c")
