"""Writes transcripts in the hosts' own shapes."""

import json
import time
import uuid
from itertools import count

from agentwatchd.core.model.times import DAY, rfc3339

START = (time.time() - 10 * DAY) // 1
_ids = count()


class Transcript:
    def __init__(self, path, at):
        self.path, self.at, self.rows = path, at, []

    def wait(self, seconds):
        self.at += seconds
        return self

    def add(self, **row):
        self.at += 1
        self.rows.append({"timestamp": rfc3339(self.at), **row})
        return self

    def save(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("".join(json.dumps(row) + "\n" for row in self.rows))
        return self.path


class Claude(Transcript):
    def __init__(self, home, at=START, **common):
        self.id = str(uuid.uuid4())
        super().__init__(home / f".claude/projects/-shop/{self.id}.jsonl", at)
        self.common = {"sessionId": self.id, "cwd": "/shop", **common}

    def subagent(self, name):
        child = Claude(self.path, self.at, sessionId=self.id, isSidechain=True, agentId=name)
        child.path = self.path.with_suffix("") / f"subagents/agent-{name}.jsonl"
        return child

    def add(self, **row):
        return super().add(**self.common, **row)

    def prompt(self, content="Fix the parser", **row):
        return self.add(type="user", message={"role": "user", "content": content}, **row)

    def reply(self, block, stop_reason, id=None, model="claude-opus-4-6", output=10, **row):
        usage = {"input_tokens": 100, "output_tokens": output, "cache_read_input_tokens": 1000}
        message = {"id": id or f"msg_{next(_ids)}", "model": model, "content": [block], "usage": usage}
        return self.add(type="assistant", message=message | {"stop_reason": stop_reason}, **row)

    def say(self, text, stop_reason="end_turn", **more):
        return self.reply({"type": "text", "text": text}, stop_reason, **more)

    def fail(self, text, error, **row):
        return self.say(
            text, "stop_sequence", model="<synthetic>", isApiErrorMessage=True, error=error, **row
        )

    def call(self, name="Bash", given=None, result="ok", failed=False, details=None):
        call = f"toolu_{next(_ids)}"
        given = given or {"command": "make test"}
        self.reply({"type": "tool_use", "id": call, "name": name, "input": given}, "tool_use")
        block = {"type": "tool_result", "tool_use_id": call, "content": result, "is_error": failed}
        return self.prompt([block], toolUseResult=details)


class Codex(Transcript):
    def __init__(self, home, at=START, source="cli", **meta):
        self.id, self.total = _ordered_id(), 0
        super().__init__(home / f".codex/sessions/2027/01/01/rollout-{self.id}.jsonl", at)
        self.add(type="session_meta", payload={"id": self.id, "cwd": "/shop", "source": source, **meta})

    def event(self, type, **payload):
        return self.add(type="event_msg", payload={"type": type, **payload})

    def prompt(self, text="Fix the parser", mode="default"):
        self.event("task_started", turn_id=_ordered_id(), collaboration_mode_kind=mode)
        self.add(type="turn_context", payload={"model": "gpt-5.4"})
        return self.event("user_message", message=text)

    def count(self, new=True, **payload):
        self.total += 1110 * new
        last = {"input_tokens": 1100, "cached_input_tokens": 1000, "output_tokens": 10}
        info = {"last_token_usage": last, "total_token_usage": {"total_tokens": self.total}}
        return self.event("token_count", info=info, **payload)

    def say(self, text):
        return self.count().event("task_complete", last_agent_message=text)

    def call(self, command="make test", result="ok", failed=False):
        call, arguments = {"call_id": f"call_{next(_ids)}"}, json.dumps({"cmd": command})
        asked = {"type": "function_call", "name": "exec_command", "arguments": arguments, **call}
        header = f"Chunk ID: {next(_ids):06x}\nWall time: 0.{next(_ids)} seconds\n"
        output = f"{header}Process exited with code {int(failed)}\nOutput:\n{result}"
        self.add(type="response_item", payload=asked).count()
        return self.add(
            type="response_item", payload={"type": "function_call_output", "output": output, **call}
        )


def _ordered_id():
    return f"{next(_ids):08x}-0000-7000-8000-000000000000"
