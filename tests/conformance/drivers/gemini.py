"""Gemini CLI: its hooks and its transcript."""

import uuid

from tests.conformance.drivers.base import HookedDriver, append, iso


class Gemini(HookedDriver):
    host = "gemini"
    prompt_hook = "BeforeAgent"
    nudges_at_stop_by_choice = True

    @property
    def transcript(self):
        return self.home / "tmp" / "shop" / "chats" / f"session-{self.id}.jsonl"

    def _write(self, kind, content, **fields):
        row = {"id": str(uuid.uuid4()), "timestamp": iso(), "type": kind, "content": content, **fields}
        append(self.transcript, row)
        return row

    def _say(self, words):
        self.hook("BeforeModel")
        self._write("gemini", words)
        self._said += [words] if words else []

    def prompt(self, text="Begin"):
        self._said = []
        reply = super().prompt(text)
        self._write("user", [{"text": text}])
        return reply

    def _step(self, tool, given, result, saying=""):
        self._say(saying)
        self.hook("BeforeTool", tool_name=tool, tool_input=given)
        self.hook("AfterTool", tool_name=tool, tool_input=given, tool_response=result)

    def tool(self, command="ls", output="", saying="", failed=False):
        result = {"llmContent": f"Output: {output}" + "\nExit Code: 1" * failed}
        self._step("run_shell_command", {"command": command}, result, saying)

    def spend(self, tokens):
        self.hook("BeforeModel")
        row = self._write("gemini", "", model="gemini-2.5-pro", tokens={"input": tokens})
        append(self.transcript, row | {"toolCalls": [{"status": "scheduled"}]})

    def plan(self):
        self._write("info", "Switched to Plan Mode.")

    def todos(self, statuses):
        listed = {"todos": [{"description": title, "status": status} for title, status in statuses.items()]}
        self._step("write_todos", listed, {"returnDisplay": listed})

    def stop(self, words="Done."):
        self._say(words)
        return self.hook("AfterAgent", prompt_response="\n".join(self._said)).get("reason")

    def fail(self, status):
        self.hook("BeforeModel")
        self._write("error", f"[API Error: No (Status: {status})]")
        self.hook("AfterAgent", prompt_response="[no response text]")

    def escape(self):
        self._write("info", "Request cancelled.")
