"""What the journal says about one run's sessions."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from pydantic_core import from_json

from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.state import Budgets
from agentwatchd.core.present.messages import mark_of
from agentwatchd.core.rules.activation import MESSAGE_REASONS
from agentwatchd.core.rules.jobs import NEWS
from agentwatchd.errors import UserError
from agentwatchd.run.client import Client
from agentwatchd.run.output import say

Record = dict[str, Any]
HALFWAY = ("announces", "progress", "offers")  # Endings.
REPORTED = ("blocked", "still_working")  # States, in which the agent has itself said that work is left.
UNPRICED = "no_price"
_END_OF_JOURNAL = 2**63 - 1


@dataclass
class Session:
    team: str
    member: str
    id: str
    is_root: bool
    cwd: str | None = None
    transcript: str | None = None
    ended: bool = False
    trip: str | None = None
    steps_since_trip: int = 0
    overruled: bool = False  # A person has reset the breaker, or prompted the session, since the trip.
    outcome: str | None = None  # Of its last turn, like the next two; None while that is open.
    ending: str | None = None
    retry_at: float | None = None
    errors: list[str] = field(default_factory=list)  # The causes of those in a row.
    answered: bool = False  # The model has replied to its latest process.
    planning: bool = False
    told_to_stop: bool = False
    goal: str = "none"
    marks: list[str] = field(default_factory=list)  # Of the nudges that its process got.

    @property
    def name(self) -> str:
        return f"{self.team}/{self.member}"

    @property
    def is_held(self) -> bool:
        """By its user's word."""
        return self.planning or self.told_to_stop or self.goal not in ("none", "active")

    def follow_turn(self, record: Record) -> None:
        match record["type"]:
            case "turn_started":
                self.outcome = self.retry_at = None
                if record.get("origin") not in ("host", "nudge"):
                    self.told_to_stop, self.ending = record.get("stops", False), None
            case "turn_settled" if self.outcome is None or record.get("cause") or record.get("ending"):
                outcome, cause = record.get("outcome", "completed"), record.get("cause")
                if outcome in ("completed", "interrupted"):
                    self.errors, self.answered = [], True
                elif self.outcome in (None, "completed", "interrupted"):
                    self.errors.append(cause or outcome)
                # One without an ending takes back a nudge that came too late, which leaves the last ending.
                self.outcome, self.ending = outcome, record.get("ending", self.ending)
                self.retry_at = record.get("retry_at", self.retry_at)
            case "tool_started" | "tool_finished" if self.outcome is None:  # The provider is back.
                self.errors, self.answered = [], True
            case "mode_changed":
                self.planning, self.goal = (
                    record.get("planning", self.planning),
                    record.get("goal", self.goal),
                )


class Watch:
    def __init__(self, run: str, client: Client, has_cost_cap: bool = False) -> None:
        self.alerted = False
        self.budgets = Budgets()  # The daemon's nudges and our own resumes count alike.
        self.stopped_pushing: str | None = None  # Why the daemon has, over a cap.
        self.replaced: Session | None = None  # The next root to start takes its place.
        self._run, self._client, self._has_cost_cap = run, client, has_cost_cap
        self._changes: set[str | None] = set()
        self._sessions: dict[tuple[str, str, str], Session] = {}
        self._seq: int = client.get(f"/v1/journal?after={_END_OF_JOURNAL}")["last_seq"]
        self._lock = threading.Lock()

    @property
    def sessions(self) -> list[Session]:
        with self._lock:
            return list(self._sessions.values())

    @property
    def main(self) -> Session | None:
        """The command's own. Any later root was started by its agent, or by a wrapper script."""
        return next((each for each in self.sessions if each.is_root), None)

    def charge(self, now: float) -> None:
        self.budgets.on_fingerprint += 1
        self.budgets.without_progress += 1
        self.budgets.sent_at.append(now)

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

    def members(self) -> list[tuple[Session, Record]]:
        """Each with its last root."""
        roots = {each.name: each for each in self.sessions if each.is_root}
        return [(each, self.member(each)) for each in roots.values()]

    def member(self, session: Session) -> Record:
        """Its view, with the part of its agenda that is on a board as `tasks`."""
        team = f"/v1/teams/{quote(session.team, safe='')}"
        member: Record = self._client.get(f"{team}/members/{quote(session.member, safe='')}")
        board = {task["id"] for task in self._client.get(team)["tasks"]} if member["agenda"] else ()
        return member | {"tasks": [item for item in member["agenda"] if item["task"] in board]}

    def was_refused(self) -> str | None:
        """The limit at which the daemon has taken none of this run's sessions, if that is so."""
        return None if self.sessions else limit_reached(self._client)

    def tell_of_exit(self, host: str, event: str) -> None:
        for each in self.sessions:
            if each.is_root and not each.ended:
                self._client.post(f"/v1/hooks/{host}", {"hook_event_name": event, "session_id": each.id})
        self.catch_up()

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
            self.alerted |= kind in ("trip", "escalate", "news")
            if kind == "news":
                return self._note_news(record)
            if kind == "breaker_reset":
                self._note_reset(record)
            if not (record.get("session") and record.get("member")):
                return None
            team, member, name = record["team"], record["member"], record["session"]
            key = name_key(team), name_key(member), name
            if kind == "session_started" and key not in self._sessions:
                parent = record.get("parent")
                if record.get("run") == self._run or (*key[:2], parent) in self._sessions:
                    self._sessions[key] = Session(team, member, name, not parent, record.get("cwd"))
            if (session := self._sessions.get(key)) is None:
                return None
            if kind == "session_started" and session.is_root and self.replaced:
                self._hand_over(self.replaced, session)
            session.transcript = record.get("transcript", session.transcript)
            session.follow_turn(record)
            if kind == "session_started" and record.get("run") not in (None, self._run):
                del self._sessions[key]  # Another run has resumed it.
            elif kind in ("session_started", "turn_started", "session_ended"):
                session.ended = kind == "session_ended"
                session.overruled |= record.get("origin") == "person"
            elif kind == "trip" and not record["shadow"]:
                session.trip, session.steps_since_trip, session.overruled = record["reason"], 0, False
            elif kind == "step":
                session.steps_since_trip += 1
            elif kind == "nudge" and not record["shadow"]:
                say(f"nudging {session.name}, because {MESSAGE_REASONS[record['reason']].says}")
                session.marks.append(mark_of(record["id"]))
                self.charge(record["at"])
            elif record.get("kind") == "change" and record.get("digest") not in self._changes:
                self._changes.add(record.get("digest"))
                self.budgets.on_fingerprint = self.budgets.without_progress = 0
            return session

    def _hand_over(self, former: Session, session: Session) -> None:
        self.replaced, session.errors = None, former.errors
        self._sessions = {
            key: each for key, each in self._sessions.items() if each is not former or each is session
        }

    def _note_news(self, record: Record) -> Session | None:
        whose, reason = (name_key(record["team"]), name_key(record["member"])), record["reason"]
        root = next((each for key, each in self._sessions.items() if key[:2] == whose), None)
        if root is None or record["shadow"]:
            return None
        if reason == "spend_warning":
            say(f"{root.name} has spent most of its cap, at which it will be halted")
        elif reason in ("job_capped", UNPRICED):
            self.stopped_pushing = NEWS[reason].says
            if reason == UNPRICED and self._has_cost_cap:
                root.trip = UNPRICED
        return root

    def _note_reset(self, record: Record) -> None:
        whose = name_key(record["team"]), name_key(record["member"])
        for key, session in self._sessions.items():
            session.overruled |= key[:2] == whose and record.get("session") in (None, session.id)


def limit_reached(client: Client) -> str | None:
    """The setting that keeps the daemon from taking a new session, if one does."""
    kinds = client.get("/v1/hosts").get("limits_reached", ())
    return next((f"limits.{kind}" for kind in kinds if kind != "tasks"), None)
