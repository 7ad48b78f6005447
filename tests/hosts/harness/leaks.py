"""Looks for a planted secret in all that the daemon keeps, shows or sends to a person."""

import json
import signal

import tomlkit

from tests.hosts.harness.waiting import PATIENCE, wait_for
from tests.support.events import event


class Leaks:
    """Make it before the host works, so that it hears every alert."""

    def __init__(self, daemon, receiver):
        self._daemon, self._receiver = daemon, receiver
        alerts = {"urls": [f"json://127.0.0.1:{receiver.port}/"], "desktop": False, "group_window": "100ms"}
        daemon.configure(tomlkit.parse(daemon.config_file.read_text()).unwrap() | {"alerts": alerts})
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: daemon.http.post("/v1/alerts/test").json()["channels"], "the alert channel")

    def of(self, secret):
        """The places that hold it. Every member is made to raise an alert first."""
        daemon = self._daemon
        for member in daemon.members():
            failure = event(
                "turn_settled", member["member"], member["team"], session="alarm", outcome="fatal"
            )
            daemon.post(failure)
            name = f"{member['team']}/{member['member']}"
            wait_for(lambda name=name: name in self._alerts(), f"an alert about {name}", PATIENCE)
        assert "Fatal error" in self._alerts()
        places = {path: daemon.http.get(path).text for path in ("/metrics", "/v1/hosts", "/v1/teams")}
        places |= {"alerts": self._alerts(), "journal": json.dumps(daemon.records())}
        for file in (daemon.log_file, *daemon.state_dir.rglob("*")):
            places[file.name] = file.read_text("latin-1") if file.is_file() else ""
        assert places["journal.db"]
        return [place for place, text in places.items() if secret in text]

    def _alerts(self):
        return json.dumps([post.body for post in self._receiver.posts])
