"""What each member did in a stretch of the journal, counted from its records."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from agentwatchd.core.model.agenda import finished
from agentwatchd.core.model.events import Task
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.spend import Spend
from agentwatchd.core.present.records import Record

Key = tuple[str, str]  # Of a team and a member; of the member "" for the team itself.
LISTS = ("task_updated", "todos_replaced")
TOLD = ("trip", "escalate", "news", "checked")
KINDS = (*LISTS, *TOLD, "turn_started", "turn_settled", "nudge", "delivery", "woke")


@dataclass(slots=True)
class Push:
    """A nudge, and the records after it that are its answer."""

    nudge: Record
    end: int | None = None  # None while that turn has not ended.
    arrived: bool = False
    work_followed: bool = False


class Item(NamedTuple):
    at: float
    text: str


@dataclass(slots=True)
class Tally:
    team: str
    member: str | None
    turns: Counter[str] = field(default_factory=Counter)  # By outcome, or as `halted`.
    last_end: str | None = None  # None once another turn has begun.
    done_at: float | None = None  # When a turn last ended by saying so.
    finished: list[Item] = field(default_factory=list)  # Tasks and todos.
    pushes: dict[str, Push] = field(default_factory=dict)
    told: list[Record] = field(default_factory=list)
    spend: Spend = field(default_factory=Spend)

    @property
    def open_push(self) -> Push | None:
        last = next(reversed(self.pushes.values()), None)
        return last if last and last.end is None else None

    def count_end(self, outcome: str) -> None:
        """Counts a turn once: a host may report our halt as a person's Esc, or an error twice."""
        has_ended = self.last_end is not None
        is_repeat = self.last_end == "halted" or self.last_end == outcome != "completed"
        if not (is_repeat or (has_ended and outcome == "halted")):
            self.turns[outcome] += 1
        self.last_end = outcome


@dataclass(slots=True)
class Tallies:
    subagents: Collection[tuple[Key, str]]  # Their turns are not their member's.
    by_key: dict[Key, Tally] = field(default_factory=dict)
    unwatched: list[Record] = field(default_factory=list)
    # Lists and tasks that were first seen with something finished, which may have been so before.
    doubts: dict[object, Record] = field(default_factory=dict)
    _finished: dict[object, Collection[str]] = field(default_factory=dict)

    def of(self, team: str, member: str | None) -> Tally:
        key = name_key(team), name_key(member or "")
        if key not in self.by_key:
            self.by_key[key] = Tally(team, member)
        return self.by_key[key]

    def add(self, record: Record) -> None:
        """Give each record of `KINDS` in order, and then `add_earlier` until no doubt is left."""
        if record["type"] == "woke":
            self.unwatched.append(record)
        elif record["type"] in LISTS:
            which, done = _finished_in(record)
            if which in self._finished:
                self._credit(record, self._finished[which])
            elif done:
                self.doubts[which] = record
            self._finished[which] = done
        else:
            self._count(self.of(record["team"], record.get("member")), record)

    def add_earlier(self, record: Record) -> None:
        """Give the records of `LISTS` from before the stretch, newest first."""
        which, done = _finished_in(record)
        if later := self.doubts.pop(which, None):
            self._credit(later, done)

    def _credit(self, record: Record, before: Collection[str]) -> None:
        member = record.get("member") or record["task"].get("owner")
        for name, text in _finished_in(record)[1].items():
            if name not in before:
                tally = self.of(record["team"], member)
                tally.finished.append(Item(record["received"], text))
                for push in tally.pushes.values():
                    push.work_followed |= push.nudge["seq"] < record["seq"] < (push.end or record["seq"] + 1)

    def _count(self, tally: Tally, record: Record) -> None:
        kind, key = record["type"], (name_key(tally.team), name_key(tally.member or ""))
        if kind in TOLD:
            tally.told.append(record)
            if kind == "trip" and not record["shadow"] and (key, record.get("session")) not in self.subagents:
                tally.count_end("halted")
        elif kind == "delivery":
            if push := tally.pushes.get(record["id"]):
                push.arrived = record["outcome"] in ("delivered", "unconfirmed")
        elif (key, record.get("session")) not in self.subagents:
            if (push := tally.open_push) and (kind != "turn_started" or record.get("origin") == "person"):
                push.end = record["seq"]
            if kind == "nudge":
                tally.pushes[record["id"]], tally.last_end = Push(record), None
            elif kind == "turn_started":
                tally.last_end = None
            elif kind == "turn_settled":
                tally.count_end(record["outcome"])
                tally.done_at = record["received"] if record.get("ending") == "done" else tally.done_at


def _finished_in(record: Record) -> tuple[object, dict[str, str]]:
    """Which task or list the record is a version of, and the words for what is finished in it, by name."""
    team = name_key(record["team"])
    if record["type"] == "task_updated":
        task = Task(**record["task"])
        return (team, task.id), {task.id: f"#{task.id} {task.subject}"} if finished(task) else {}
    done = {todo["text"]: todo["text"] for todo in record["todos"] if todo["status"] == "completed"}
    return (team, name_key(record["member"]), record.get("session")), done
