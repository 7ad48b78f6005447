"""Codex off the shared app-server, as in `codex exec`: its hooks."""

from tests.conformance.drivers.base import HookedDriver, append


class Codex(HookedDriver):
    host = "codex"
    has_terminal = False
    headless_arguments = ("exec", "Begin")
    run_refuses_terminal = True

    @property
    def transcript(self):
        return self.home / f"rollout-{self.id}.jsonl"

    def common_fields(self):
        return {"transcript_path": str(self.transcript), "model": "mock-model"}

    def _ask_the_model(self, status="completed", **result):
        request = {"kind": "sampling", "attempt_number": 1, "thread_id": self.id}
        self.hook("PostModelRequest", **request, status=status, **result)

    def tool(self, command="ls", output="", saying="", failed=False):
        def record(call):
            item = {"id": call["tool_use_id"], "status": "failed" if failed else "completed"}
            append(
                self.transcript, {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}
            )

        self._ask_the_model()
        self.call("Bash", {"command": command}, output, record)

    def spend(self, tokens):
        self._ask_the_model(token_usage={"input_tokens": tokens, "total_tokens": tokens})

    def todos(self, statuses):
        self._ask_the_model()
        plan = [{"step": title, "status": status} for title, status in statuses.items()]
        self.call("update_plan", {"plan": plan}, "Plan updated")

    def stop(self, words="Done."):
        self._ask_the_model()
        return self.hook("Stop", last_assistant_message=words).get("reason")

    def fail(self, status):
        self._ask_the_model("failed", error=f"unexpected status {status}: No")
        self.exit()  # No hook ends the turn.

    def escape(self):
        self.hook("Interrupt")
