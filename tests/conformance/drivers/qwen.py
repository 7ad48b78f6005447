"""Qwen Code: its hooks."""

from tests.conformance.drivers.base import HookedDriver, append, iso

ERRORS = {401: "authentication_failed", 402: "billing_error", 429: "rate_limit"}


class Qwen(HookedDriver):
    host = "qwen"
    nudges_at_stop_by_choice = True

    @property
    def transcript(self):
        return self.home / "projects" / "-src-shop" / "chats" / f"{self.id}.jsonl"

    def start(self, resumed=False):
        if self.at_terminal:
            super().start(resumed)

    def _fall_idle(self):
        if self.at_terminal:
            self.hook("Notification", notification_type="idle_prompt")

    def _write(self, subtype, **payload):
        row = {"type": "system", "timestamp": iso(), "subtype": subtype, "systemPayload": payload}
        append(self.transcript, row)

    def tool(self, command="ls", output="", saying="", failed=False):
        result = f"Command: {command}\nDirectory: (root)\nOutput: {output}\nExit Code: {int(failed)}"
        self.call("run_shell_command", {"command": command}, {"llmContent": result})
        self.prompt("")

    def spend(self, tokens):
        event = {"event.name": "qwen-code.api_response", "model": "qwen3-max", "input_token_count": tokens}
        self._write("ui_telemetry", uiEvent=event)

    def plan(self):
        self._write("slash_command", phase="invocation", rawCommand="/plan")

    def todos(self, statuses):
        items = [{"id": title, "content": title, "status": status} for title, status in statuses.items()]
        self.call("todo_write", {"todos": items}, {"llmContent": "Todos have been modified successfully."})
        self.prompt("")

    def stop(self, words="Done."):
        nudge = self.hook("Stop", stop_hook_active=True, last_assistant_message=words).get("reason")
        if not nudge:
            self._fall_idle()
        return nudge

    def fail(self, status):
        self.hook("StopFailure", error=ERRORS.get(status, "server_error"), error_details=f"{status} No")
        self._fall_idle()

    def escape(self):
        self._fall_idle()
