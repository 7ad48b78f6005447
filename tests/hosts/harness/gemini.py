"""Gemini CLI."""


class Gemini:
    def __init__(self, sandbox, model):
        self.sandbox = sandbox
        self.config_dir = sandbox.home / ".gemini"
        self.settings_file = self.config_dir / "settings.json"
        sandbox.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": model.url}
        sandbox.write(self.config_dir / "trustedFolders.json", {str(sandbox.project): "TRUST_FOLDER"})
        self.configure(
            model={"name": "gemini-2.5-pro"},  # a fixed model, so that no request goes to the router
            security={"auth": {"selectedType": "gemini-api-key"}},
            general={"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            privacy={"usageStatisticsEnabled": False},
        )

    def configure(self, **settings):
        """Merges settings into the user's file."""
        self.sandbox.merge(self.settings_file, settings)

    def headless(self, prompt, *arguments, mode="yolo"):
        """The command line, for `sandbox.run` or `sandbox.start`."""
        return ["gemini", f"--approval-mode={mode}", *arguments, "-p", prompt]

    def terminal(self, *arguments):
        terminal = self.sandbox.terminal("gemini", *arguments)
        terminal.wait_for("Type your message")
        return terminal

    def interrupt(self, terminal):
        terminal.press("Escape")
