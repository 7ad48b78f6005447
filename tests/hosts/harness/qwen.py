"""Qwen Code."""


class Qwen:
    def __init__(self, sandbox, model):
        self.sandbox = sandbox
        self.config_dir = sandbox.home / ".qwen"
        self.settings_file = self.config_dir / "settings.json"
        sandbox.env |= {
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_KEY": "dummy",
            "OPENAI_MODEL": "mock-model",
        }
        self.configure(
            security={"auth": {"selectedType": "openai"}},
            general={"enableAutoUpdate": False},
            privacy={"usageStatisticsEnabled": False},
            # These two ask the model on their own, with the session's tools.
            memory={"enableManagedAutoMemory": False},
            ui={"enableFollowupSuggestions": False},
            **{"$version": 4},  # Without it, Qwen Code rewrites the file.
        )

    def configure(self, **settings):
        """Merges settings into the user's file."""
        self.sandbox.merge(self.settings_file, settings)

    def headless(self, prompt, *arguments, mode="yolo"):
        """The command line, for `sandbox.run` or `sandbox.start`."""
        return ["qwen", f"--approval-mode={mode}", *arguments, "-p", prompt]

    def terminal(self, *arguments):
        terminal = self.sandbox.terminal("qwen", *arguments)
        terminal.wait_for("Type your message")
        return terminal

    def interrupt(self, terminal):
        terminal.press("Escape")
