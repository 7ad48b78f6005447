"""What one command hook costs a host, from starting the shell to its exit, against an instant server."""

import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from agentwatchd.connect import forwarder


class Instant(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def measure(label, port, size, runs):
    with tempfile.TemporaryDirectory() as folder:
        script, token = Path(folder, "hook.sh"), Path(folder, "token")
        token.write_text("token")
        script.write_text(forwarder.script("bench", f"http://127.0.0.1:{port}", token))
        script.chmod(0o700)
        command, env = ["sh", "-c", forwarder.command(script)], {"PATH": os.environ["PATH"]}
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            subprocess.run(command, input=b"x" * size, env=env, capture_output=True, check=True)
            times.append((time.perf_counter() - start) * 1000)
    print(f"{label:12} median {statistics.median(times):6.1f} ms   worst {max(times):6.1f} ms")


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", 0), Instant) as server, socket.socket() as silent:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        measure("1 kB", server.server_port, 1_000, 200)
        measure("100 kB", server.server_port, 100_000, 100)
        measure("2 MB", server.server_port, 2_000_000, 50)
        silent.bind(("127.0.0.1", 0))
        measure("daemon down", silent.getsockname()[1], 1_000, 50)
        silent.listen()
        measure("daemon hung", silent.getsockname()[1], 1_000, 3)
        server.shutdown()
