"""Claude Code: its hooks, its status file and its transcript."""

import json
import time
import uuid

from tests.conformance.drivers.base import HookedDriver, append, iso

ERRORS = {401: "authentication_failed", 402: "billing_error", 429: "rate_limit"}


class Claude(HookedDriver):
    host = "claude"
    run_refuses_terminal = True
    _mode = "default"

    @classmethod
    def connection(cls, home):
        return {"config_dir": str(home)}

    @property
    def transcript(self):
        return self.home / "projects" / "-src-shop" / f"{self.id}.jsonl"

    @property
    def status_file(self):
        return self.home / "sessions" / f"{self.process.pid}.json"

    def common_fields(self):
        return {"transcript_path": str(self.transcript), "permission_mode": self._mode}

    def _show(self, status, **fields):
        self._status |= {"status": status, "statusUpdatedAt": time.time() * 1000, **fields}
        self.status_file.parent.mkdir(exist_ok=True)
        self.status_file.write_text(json.dumps(self._status))

    def _write(self, role, text, **message):
        append(self.transcript, {"type": role, "timestamp": iso(), "message": {"content": text, **message}})

    def start(self, resumed=False):
        self._status = {"pid": self.process.pid, "sessionId": self.id, "startedAt": time.time() * 1000}
        self._show("idle", entrypoint="cli" if self.at_terminal else "sdk-cli")
        super().start(resumed)

    def prompt(self, text="Begin"):
        self._show("busy", promptedAt=time.time() * 1000)
        self._write("user", text)
        return self.hook("UserPromptSubmit", prompt=text, prompt_id=str(uuid.uuid4()))

    def _step(self, tool, given, result, saying=""):
        self._write("assistant", saying, stop_reason="tool_use")
        self.hook("PostToolBatch", tool_calls=[self.call(tool, given, result)])

    def tool(self, command="ls", output="", saying="", failed=False):
        if not failed:
            return self._step("Bash", {"command": command}, {"stdout": output}, saying)
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": uuid.uuid4().hex}
        self.hook("PreToolUse", **call)
        self.hook("PostToolUseFailure", **call, error=f"Exit code 1\n{output}")
        return self.hook("PostToolBatch", tool_calls=[call])

    def spend(self, tokens):
        reply = {"id": f"msg_{uuid.uuid4().hex}", "model": "claude-sonnet-4-5", "stop_reason": "tool_use"}
        for block in ("Thinking", "Words"):
            self._write("assistant", block, **reply, usage={"input_tokens": tokens})

    def plan(self):
        self._mode = "plan"

    def todos(self, statuses):
        items = [{"content": title, "status": status} for title, status in statuses.items()]
        self._step("TodoWrite", {"todos": items}, {"newTodos": items})

    def stop(self, words="Done."):
        self._write("assistant", words, stop_reason="end_turn")
        reply = self.hook("Stop", last_assistant_message=words)
        if not reply:
            self._show("idle")
        return reply.get("hookSpecificOutput", {}).get("additionalContext")

    def fail(self, status):
        words = f"API Error: {status} No"
        self.hook("StopFailure", error=ERRORS.get(status, "server_error"), last_assistant_message=words)
        self._show("idle")

    def escape(self):
        self._write("user", "[Request interrupted by user]")
        self._show("idle")

    def goodbye(self):
        super().goodbye()
        self.status_file.unlink()
