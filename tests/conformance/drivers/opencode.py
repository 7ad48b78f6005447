"""OpenCode: the plugin's stream of orders, and the events that it forwards."""

import http.client
import json
import socket
import threading
import time
import uuid
from contextlib import closing, suppress

import httpx2

from tests.conformance.drivers.base import Driver


def _id(kind):
    return f"{kind}_{int(time.time() * 1000) % (1 << 36):09x}{uuid.uuid4().hex[:17]}"


class OpenCode(Driver):
    host = "opencode"
    headless_arguments = ("run", "Begin")

    def start(self, resumed=False):
        self._client, self._idle_at, self._has_worked = str(uuid.uuid4()), 0, False
        self._agent = "build"
        self._info = {"id": self.id, "directory": self.cwd}
        self._started, self._gone = threading.Event(), threading.Event()
        (plugin := threading.Thread(target=self._stay_connected, daemon=True)).start()
        self.cleanup.callback(self._hang_up, plugin)
        assert self._started.wait(30)
        if resumed:  # Opening an old session makes no event. Here another plugin prompts it.
            self._status("busy", "idle")
        else:
            self._emit("session.created", info=self._info)
        self._has_worked = True

    # The plugin

    def _stay_connected(self):
        while True:
            self._stream = http.client.HTTPConnection("127.0.0.1", self.daemon.port)
            with suppress(OSError, http.client.HTTPException, httpx2.HTTPError), closing(self._stream):
                headers = {"Authorization": f"Bearer {self.daemon.host_token}"}
                self._stream.request(
                    "GET", f"/v1/deliveries?host=opencode&client={self._client}", None, headers
                )
                for line in self._stream.getresponse():
                    if line.startswith(b"data:"):
                        self._obey(json.loads(line[5:]))
            self._started.clear()
            if self._gone.wait(0.1):
                return

    def wait_until_connected(self):
        assert self._started.wait(30)

    def _hang_up(self, plugin):
        self._gone.set()
        while plugin.is_alive():
            with suppress(OSError, AttributeError):  # It may be between two connections.
                self._stream.sock.shutdown(socket.SHUT_RDWR)
            plugin.join(0.05)

    def _obey(self, order):
        self.daemon.http.post(f"/v1/deliveries/{order['id']}/ack", json={"result": self._answer(order)})
        if order["type"] == "start":
            self._started.set()

    def _answer(self, order):
        if order["type"] == "hello":
            argv = ["bun", "src/cli/tui/worker.js"] if self.at_terminal else ["bun", "opencode", "run"]
            told = {"run": self.run or None, "member": self.wanted}
            idle_for = {self.id: 0} if self._has_worked else {}
            return {"directory": self.cwd, "argv": argv, "idle_for": idle_for, **told}
        if order["type"] != "request":
            return None
        path = f"/session/{self.id}"
        if (body := order.get("body") or {}).get("noReply"):
            self.warnings.append(body["parts"][0]["text"])
        bodies = {path: self._info, f"{path}/todo": [], f"{path}/message": []}
        return {"status": 200, "body": bodies.get(order["url"], {})}

    def _post(self, **fields):
        reply = self.daemon.http.post(
            "/v1/hooks/opencode", content=json.dumps({"client": self._client, **fields})
        )
        assert reply.is_success, reply.text
        return reply.json()

    # The events

    def _emit(self, kind, **properties):
        self._post(
            events=[{"id": _id("evt"), "type": kind, "properties": {"sessionID": self.id, **properties}}]
        )

    def _status(self, *kinds):
        for kind in kinds:
            self._emit("session.status", status={"type": kind})
        self._idle_at = time.time()

    def _message(self, role, **fields):
        self._last = {"id": _id("msg"), "role": role, "time": {"created": time.time() * 1000}}
        self._update(**fields)

    def _update(self, **fields):
        self._last |= fields
        self._emit("message.updated", info=self._last)

    def _part(self, kind, **fields):
        self._emit("message.part.updated", part={"type": kind, "messageID": self._last["id"], **fields})

    def _say(self, words):
        self._message("assistant", parentID=self._prompt, agent=self._agent, modelID="gpt-5")
        self._part("step-start")
        if words:
            self._part("text", text=words)

    def _finish(self, reason, **fields):
        self._part("step-finish", reason=reason, **fields)
        self._update(finish=reason, **fields)

    def _end_on(self, name, **data):
        self._say("")
        self._emit("session.error", error={"name": name, "data": data})
        self._status("idle")

    def prompt(self, text="Begin"):
        if refusal := self._post(prompt_for=self.id):
            return refusal
        time.sleep(max(self._idle_at + 0.3 - time.time(), 0))  # Only another plugin is quicker.
        self._message("user")
        self._prompt = self._last["id"]
        self._part("text", text=text)
        self._status("busy")
        return {}

    def tool(self, command="ls", output="", saying="", failed=False, name="bash"):
        self._say(saying)
        call, given = {"callID": _id("call"), "tool": name}, {"command": command}
        self._part("tool", **call, state={"status": "running", "input": given})
        result = {"output": output, "metadata": {"exit": int(failed)}}
        self._part("tool", **call, state={"status": "completed", "input": given, **result})
        self._finish("tool-calls")

    def spend(self, tokens):
        self._say("")
        self._finish("tool-calls", tokens={"input": tokens})

    def plan(self):
        self._agent = "plan"

    def todos(self, statuses):
        self.tool(name="todowrite")
        self._emit(
            "todo.updated", todos=[{"content": text, "status": each} for text, each in statuses.items()]
        )

    def stop(self, words="Done."):
        self._say(words)
        self._finish("stop")
        self._status("idle")
        return self._post(continue_any=[self.id]).get("input") if self.run else None

    def fail(self, status):
        self._end_on("APIError", message="No", statusCode=status)

    def escape(self):
        self._end_on("MessageAbortedError", message="Aborted")

    def goodbye(self):
        self._post(leaving=True)
