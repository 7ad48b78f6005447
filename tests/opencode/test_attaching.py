"""The daemon and a server that is still starting."""

import socket
from contextlib import ExitStack

from agentwatchd.hosts.opencode.links import SILENCE
from tests.support.waiting import wait_for

STREAM = b'HTTP/1.1 200 OK\r\n\r\ndata: {"payload":{"type":"server.connected"}}\n\n'
NO_SESSIONS = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n[]"


def test_a_request_that_came_too_early_to_be_answered_is_made_again(start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as server, ExitStack() as connections:
        server.settimeout(SILENCE - 5)
        daemon = start_daemon(hosts={"opencode": {"url": f"http://127.0.0.1:{server.getsockname()[1]}"}})
        connections.enter_context(server.accept()[0])
        request = b""
        while b"/experimental/session" not in request:
            connection = connections.enter_context(server.accept()[0])
            if request := connection.recv(4096):
                connection.sendall(STREAM if b"/global/event" in request else NO_SESSIONS)
        wait_for(lambda: daemon.get("/v1/hosts")["hosts"]["opencode"]["feed_up"])
