"""Copilot CLI: its hooks, its transcript and its table of todos."""

import sqlite3
import time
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

    def added_context(self, reply):
        return reply.get("additionalContext")

    def write(self, kind, **data):
        append(self.transcript, {"type": kind, "timestamp": iso(), "data": data})

    def start(self, resumed=False):
        self._blocked, self._mode = False, "interactive"
        self.write("session.resume" if resumed else "session.start")
        super().start(resumed)

    def prompt(self, text="Begin"):
        self.write("hook.start", hookType="userPromptSubmitted")
        reply = super().prompt(text)
        self.write("user.message", content=text, agentMode=self._mode)
        return reply

    def _step(self, tool, given, output, saying=""):
        self.write("assistant.message", content=saying, toolRequests=[{"name": tool}])
        self.hook("PreToolUse", tool_name=tool, tool_input=given)
        result = {"text_result_for_llm": output}
        self.hook("PostToolUse", tool_name=tool, tool_input=given, tool_result=result)

    def tool(self, command="ls", output="", saying="", failed=False):
        output += f"\n<shellId: {len(self.sent)} completed with exit code {int(failed)}>"
        self._step("Bash", {"command": command}, output, saying)

    def spend(self, tokens):
        self.write("session.usage_record", usage={"model": "gpt-5", "inputTokens": tokens, "cost": 1.0})

    def plan(self):
        self._mode = "plan"
        self.write("session.mode_changed", newMode="plan")

    def todos(self, statuses):
        rows = [(title, status.replace("completed", "done")) for title, status in statuses.items()]
        with closing(sqlite3.connect(self.transcript.with_name("session.db"))) as database, database:
            database.executescript("DROP TABLE IF EXISTS todos; CREATE TABLE todos (title TEXT, status TEXT)")
            database.executemany("INSERT INTO todos VALUES (?, ?)", rows)
        self._step("sql", {"query": "INSERT INTO todos"}, f"{len(rows)} row(s) inserted.")

    def write_ending(self, words):
        self.write("assistant.message", content=words, toolRequests=[])
        self.write("hook.start", hookType="agentStop")

    def stop(self, words="Done."):
        """With None, the words have yet to reach the file."""
        time.sleep(0.002)  # Rows are stamped to the millisecond.
        if words is not None:
            self.write_ending(words)
        reply = self.hook("Stop", transcript_path=str(self.transcript), stop_hook_active=self._blocked)
        self._blocked = bool(reply)
        return reply.get("reason")

    def fail(self, status):
        self.write("session.error", statusCode=status, message="No")

    def escape(self):
        self.write("abort", reason="user_initiated")
