"""What the journal says about one run's sessions."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from pydantic_core import from_json

from agentwatchd.core.model.names import name_key
from agentwatchd.errors import UserError
from agentwatchd.run.client import Client

Record = dict[str, Any]
_END_OF_JOURNAL = 2**63 - 1


@dataclass
class Session:
    team: str
    member: str
    id: str
    is_root: bool
    ended: bool = False
    trip: str | None = None
    steps_since_trip: int = 0
    overruled: bool = False  # A person has reset the breaker, or prompted the session, since the trip.


class Watch:
    def __init__(self, run: str, client: Client) -> None:
        self.alerted = False
        self._run, self._client = run, client
        self._sessions: dict[tuple[str, str, str], Session] = {}
        self._seq: int = client.get(f"/v1/journal?after={_END_OF_JOURNAL}")["last_seq"]
        self._lock = threading.Lock()

    @property
    def sessions(self) -> list[Session]:
        with self._lock:
            return list(self._sessions.values())

    def follow(self, patient: Client, on_tripped: Callable[[Session], None]) -> None:
        """Never returns. `on_tripped` is called for a trip, and for each later record of that session."""
        pause = 0.1
        while True:
            path = f"/v1/journal?after={self._seq}"
            with (
                suppress(UserError, OSError, ValueError),
                patient.open("GET", path, None, "text/event-stream") as lines,
            ):
                pause = 0.1
                for line in lines:
                    if line.startswith(b"data: ") and (s := self._note(from_json(line[6:]))) and s.trip:
                        on_tripped(s)
            time.sleep(pause)  # The daemon may be restarting.
            pause = min(2 * pause, 5)

    def catch_up(self) -> None:
        page = self._client.get(f"/v1/journal?after={self._seq}")
        end = page["last_seq"]
        while page["records"]:
            for record in page["records"]:
                self._note(record)
            if self._seq >= end:
                return
            page = self._client.get(f"/v1/journal?after={self._seq}")

    def members(self) -> list[Record]:
        names = dict.fromkeys((quote(s.team, safe=""), quote(s.member, safe="")) for s in self.sessions)
        return [self._client.get(f"/v1/teams/{team}/members/{member}") for team, member in names]

    def end_sessions(self, outcome: str) -> None:
        events = [
            {"type": "session_ended", "team": s.team, "member": s.member, "session": s.id, "outcome": outcome}
            for s in reversed(self.sessions)
            if not s.ended
        ]
        if events:
            self._client.post("/v1/events", events)

    def _note(self, record: Record) -> Session | None:
        with self._lock:
            if record["seq"] <= self._seq:
                return None
            self._seq, kind = record["seq"], record["type"]
            self.alerted |= kind in ("trip", "escalate")
            if kind == "breaker_reset":
                self._note_reset(record)
            if not (record.get("session") and record.get("member")):
                return None
            team, member, name = record["team"], record["member"], record["session"]
            key = name_key(team), name_key(member), name
            if kind == "session_started" and key not in self._sessions:
                parent = record.get("parent")
                if record.get("run") == self._run or (*key[:2], parent) in self._sessions:
                    self._sessions[key] = Session(team, member, name, is_root=not parent)
            if (session := self._sessions.get(key)) is None:
                return None
            if kind == "session_started" and record.get("run") not in (None, self._run):
                del self._sessions[key]  # Another run has resumed it.
            elif kind in ("session_started", "turn_started", "session_ended"):
                session.ended = kind == "session_ended"
                session.overruled |= record.get("origin") == "person"
            elif kind == "trip" and not record["shadow"]:
                session.trip, session.steps_since_trip, session.overruled = record["reason"], 0, False
            elif kind == "step":
                session.steps_since_trip += 1
            return session

    def _note_reset(self, record: Record) -> None:
        whose = name_key(record["team"]), name_key(record["member"])
        for key, session in self._sessions.items():
            session.overruled |= key[:2] == whose and record.get("session") in (None, session.id)
