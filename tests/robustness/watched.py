"""A real daemon, and what must hold of it whatever it is sent."""

import json
from contextlib import contextmanager

from tests.claude.stand_in import write_json
from tests.support.daemon import QUICK, DaemonProcess

JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class Watched(DaemonProcess):
    def __init__(self, folder, connected=None, **config):
        super().__init__(folder, {"policy": QUICK, "alerts": {"desktop": False}} | config)
        for host, connection in (connected or {}).items():
            write_json(self.state_dir / "connected" / f"{host}.json", connection)

    def send(self, path, body, headers=()):
        """Unlike the client's own encoder, this lets through NaN and half a character."""
        reply = self.http.post(path, content=json.dumps(body), headers=JSON | dict(headers))
        assert reply.status_code < 500, f"{body!s:.4000}\n{self.log()[-4000:]}"
        return reply

    def assert_unharmed(self):
        """A failed round, a crashed adapter and a failed request each log their traceback."""
        log = self.log()
        assert "Traceback" not in log and "journal_failed" not in log, log[log.find("Traceback") :][:6000]
        assert not any(host["crashes"] for host in self.get("/v1/hosts")["hosts"].values())

    def assert_restores(self):
        """First from the records alone, and then from a checkpoint."""
        for stop in (self.kill, self.stop):
            names = self.get("/v1/names")
            assert self.get("/v1/journal", limit=1)["records"], "nothing was journalled"
            stop()
            restored = self.start().get("/v1/names")
            assert _pairs(names) <= _pairs(restored)
        self.assert_unharmed()


def _pairs(names):
    return {(team, member) for team, members in names.items() for member in members}


@contextmanager
def surviving(folder, connected=None, **config):
    with Watched(folder, connected, **config) as daemon:
        yield daemon
        daemon.assert_unharmed()
        daemon.assert_restores()
