"""Copilot CLI: its hooks, its transcript and its table of todos."""

import sqlite3
from contextlib import closing

from tests.conformance.drivers.base import HookedDriver, append, iso


class Copilot(HookedDriver):
    host = "copilot"
    nudges_at_stop_by_choice = True

    @classmethod
    def connection(cls, home):
        return {"home": str(home)}

    @property
    def transcript(self):
        return self.home / "session-state" / self.id / "events.jsonl"

    def common_fields(self):
        return {"timestamp": super().common_fields()["timestamp"]}

    def _write(self, kind, **data):
        append(self.transcript, {"type": kind, "timestamp": iso(), "data": data})

    def prompt(self, text="Begin"):
        self._write("hook.start", hookType="userPromptSubmitted")
        reply = super().prompt(text)
        self._write("user.message", content=text)
        return reply

    def _step(self, tool, given, output, saying=""):
        self._write("assistant.message", content=saying, toolRequests=[{"name": tool}])
        self.hook("PreToolUse", tool_name=tool, tool_input=given)
        self.hook(
            "PostToolUse", tool_name=tool, tool_input=given, tool_result={"text_result_for_llm": output}
        )

    def tool(self, command="ls", output="", saying=""):
        self._step("Bash", {"command": command}, output, saying)

    def todos(self, statuses):
        rows = [(title, status.replace("completed", "done")) for title, status in statuses.items()]
        with closing(sqlite3.connect(self.transcript.with_name("session.db"))) as database, database:
            database.executescript("DROP TABLE IF EXISTS todos; CREATE TABLE todos (title TEXT, status TEXT)")
            database.executemany("INSERT INTO todos VALUES (?, ?)", rows)
        self._step("sql", {"query": "INSERT INTO todos"}, f"{len(rows)} row(s) inserted.")

    def stop(self, words="Done."):
        self._write("assistant.message", content=words, toolRequests=[])
        return self.hook("Stop", transcript_path=str(self.transcript)).get("reason")

    def fail(self, status):
        self._write("session.error", statusCode=status, message="No")

    def escape(self):
        self._write("abort", reason="user_initiated")
