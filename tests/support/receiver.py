"""An HTTP server on loopback that records what is posted to it."""

import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tests.support.waiting import wait_for

HANG = None


class Receiver:
    """`answer(body)` gives the status, or HANG to say nothing until the receiver closes."""

    def __init__(self):
        self.posts = []
        self.answer = lambda _body: 200
        self._closed = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                length = int(self.headers["Content-Length"])
                if len(content := self.rfile.read(length)) < length:
                    return  # The sender was killed.
                body = json.loads(content)
                status = receiver.answer(body)
                receiver.posts.append(
                    SimpleNamespace(body=body, headers=self.headers, at=time.time(), status=status)
                )
                if status is HANG:
                    receiver._closed.wait()
                    return
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 1024

            def handle_error(self, *arguments):
                if not isinstance(sys.exception(), ConnectionError):
                    super().handle_error(*arguments)

        self._server = Server(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def wait_for(self, count=1, timeout=20, **fields):
        def enough():
            found = [post for post in self.posts if all(post.body.get(k) == v for k, v in fields.items())]
            return found if len(found) >= count else None

        return wait_for(enough, timeout, f"{count} posts with {fields}")

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
