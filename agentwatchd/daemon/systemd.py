"""What the daemon tells systemd, as sd_notify(3) defines it. Without systemd, nothing."""

import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import anyio
import structlog

from agentwatchd.journal.engine import Engine, Unavailable

log = structlog.get_logger()

PINGS_PER_TIMEOUT = 3


@dataclass
class ServiceManager:
    address: str
    watchdog_timeout: float
    _status: str = ""

    @classmethod
    def from_environment(cls) -> Self:
        """Takes the variables away, so that no child process speaks for the daemon."""
        address, usec, pid = (
            os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
        )
        watched = address and usec.isdecimal() and pid in ("", str(os.getpid()))
        return cls(address, int(usec) / 1e6 if watched else 0)

    def ready(self, status: str) -> None:
        self._status = status.replace("\n", "; ")[:1000]  # A second line would be a second assignment.
        self._send("READY=1", f"STATUS={self._status}")

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1", "STATUS=Stopping")

    async def feed_watchdog(self, engine: Engine) -> None:
        """Each ping has passed through the event loop, the writer and its thread, and has written nothing.

        A commit that fails is not one that hangs. On a full disk the daemon still answers, and recovers when
        there is room, while a new process might not even start. So the pings go on.
        """
        while self.watchdog_timeout:
            with suppress(Unavailable):
                await engine.transact(lambda _tx: None)
            with suppress(Exception):  # A failing journal refuses the above at once, even if a retry hangs.
                await engine.store.known_ids([])
            status = self._status if engine.healthy else "The journal cannot be written; events are refused"
            self._send("WATCHDOG=1", f"STATUS={status}")
            await anyio.sleep(self.watchdog_timeout / PINGS_PER_TIMEOUT)

    def _send(self, *assignments: str) -> None:
        if not self.address:
            return
        address = "\0" + self.address[1:] if self.address.startswith("@") else self.address
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.settimeout(1)
                sender.connect(address)
                sender.send("\n".join(assignments).encode(errors="replace"))
        except OSError as error:
            log.warning("notify_failed", message=assignments[0], cause=str(error))
