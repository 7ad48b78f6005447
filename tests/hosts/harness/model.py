"""The scripted model: one loopback server for every host's provider API."""

import contextlib
import json
import threading
import traceback
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.hosts.harness.dialects import ToolUse, dialect_for
from tests.hosts.harness.script import Empty, Hang, HttpError, Reply
from tests.hosts.harness.waiting import PATIENCE, wait_for


class Model(ThreadingHTTPServer):
    """Set `script`, and `pace` if every reply should take some seconds. Read `requests`.

    Requests that offer no tools (titles, summaries) go to `side_script` and `side_requests` instead.
    An exception in a script fails the test.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = "OK."
        self.side_script = "Scripted session"
        self.pace = 0
        self.requests = []
        self.side_requests = []
        self.failures = []
        self.closing = threading.Event()

    def wait_for(self, condition, timeout=PATIENCE):
        """Returns the first request, past or future, that meets a condition or has a text in its prompt."""
        __tracebackhide__ = True
        matches = condition if callable(condition) else lambda request: condition in request.prompt

        def found():
            assert not self.failures, self.failures[0]
            return next(filter(matches, self.requests), None)

        return wait_for(found, f"a model request matching {condition!r}", timeout)

    def answer(self, request):
        """Runs the script down to a Reply, Empty or HttpError."""
        (self.requests if request.tools else self.side_requests).append(request)
        reply = self.script if request.tools else self.side_script
        while callable(reply) or isinstance(reply, Hang):
            if isinstance(reply, Hang):
                request.reply = reply
                while not reply.released.wait(0.1):
                    self.sleep(0)
                reply = reply.then
            else:
                reply = reply(request)
        request.reply = reply
        match reply:
            case str():
                return Reply(reply)
            case Reply() | Empty() | HttpError():
                return reply
            case list() | tuple():
                return Reply(calls=reply)
        return Reply(calls=[reply])

    def sleep(self, seconds):
        if self.closing.wait(seconds):
            raise ConnectionAbortedError("The test is over")

    def diagnostics(self):
        lines = [
            f"{request.time - self.requests[0].time:6.2f} s {request.session} step {request.step}"
            f" {request.prompt[-200:]!r} {[text[:300] for text in request.results[-1:]]}"
            f" -> {str(request.reply)[:200]}"
            for request in self.requests[-30:]
        ]
        yield f"model: {len(self.requests)} requests", "\n".join(lines + self.failures[:1])

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        assert not self.failures, f"The model's script failed:\n{self.failures[0]}"


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # hosts hang up when interrupted
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send_json(404, {"error": {"message": "Not scripted"}})

    def do_POST(self):
        content = self.rfile.read(length := int(self.headers.get("content-length", 0)))
        dialect = dialect_for(self.path)
        if not dialect or len(content) < length:
            self.do_GET()
            return
        try:
            self._respond(dialect, json.loads(content))
        except ConnectionError:
            raise
        except Exception:
            self.server.failures.append(traceback.format_exc())
            self._send_json(400, dialect.error(HttpError(400, "The model's script failed")))

    def _respond(self, dialect, body):
        model = self.server
        request = dialect.parse(body, {name.lower(): value for name, value in self.headers.items()})
        reply = model.answer(request)
        model.sleep(model.pace)
        if isinstance(reply, HttpError):
            self._send_json(reply.status, dialect.error(reply), reply.headers)
        elif isinstance(reply, Empty):
            self._send_head(200, "text/event-stream")
        else:
            uses = [ToolUse(f"call_{uuid.uuid4().hex}", *call.resolve(request)) for call in reply.calls]
            model.sleep(reply.delay)
            if not dialect.streams(self.path, body):
                self._send_json(200, dialect.whole(request, reply.text, uses))
                return
            self._send_head(200, "text/event-stream")
            for frame in dialect.stream(request, reply.text, uses):
                name = f"event: {frame['type']}\n" if isinstance(frame, dict) and "type" in frame else ""
                data = json.dumps(frame) if isinstance(frame, dict) else frame
                self.wfile.write(f"{name}data: {data}\n\n".encode())
                model.sleep(reply.word_delay)

    def _send_head(self, status, content_type, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Type": content_type, "Connection": "close"} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_json(self, status, body, headers=None):
        content = json.dumps(body).encode()
        self._send_head(status, "application/json", {"Content-Length": len(content)} | (headers or {}))
        self.wfile.write(content)
