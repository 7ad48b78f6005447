"""A second, plain reading of the rules, from the journal alone. It judges each nudge as it is sent."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from agentwatchd.core.model.agenda import Agenda, item_for
from agentwatchd.core.model.events import Task

NEVER = float("-inf")
FOREVER = float("inf")
RUNTIME = {"session_started", "session_ended", "turn_started", "turn_settled", "step", "tool_started"}
RUNTIME |= {"tool_finished", "input_requested", "input_resolved"}


@dataclass
class Seen:
    active: bool = True
    lead: bool = False
    judged: bool = False  # Its turns come with endings.
    holds: dict = field(default_factory=lambda: {"offline": FOREVER})  # Only those that are beyond doubt.
    halted_until: float = NEVER
    subagents_halted: dict = field(default_factory=dict)  # Until when, by session.
    quiet_since: float = NEVER
    fingerprint: str = Agenda().fingerprint
    # Ids of the nudges decided since each was last reset.
    episode: list = field(default_factory=list)
    on_fingerprint: list = field(default_factory=list)
    without_progress: list = field(default_factory=list)
    today: dict = field(default_factory=dict)

    def lift(self, *holds):
        for hold in holds:
            self.holds.pop(hold, None)


class Witness:
    def __init__(self, db, policy):
        self._db, self._policy, self._seq = db, policy, 0
        self.members = defaultdict(Seen)
        self.tasks = defaultdict(dict)
        self.arrived = Counter()
        self.event_ids = set()
        self._nudge_ids = set()

    def judge(self, nudge, now):
        self.catch_up()
        member = self.members[nudge.team, nudge.member]
        holds = [hold for hold, until in member.holds.items() if until > now]
        if nudge.reason == "manual_retry":  # An operator's word outranks these.
            holds = [hold for hold in holds if hold not in ("planning", "degenerate")]
        if nudge.reason == "resume_after_error":  # The prompt may have asked for work first.
            holds = [hold for hold in holds if hold != "told_to_stop"]
        assert member.active
        assert not holds, f"{nudge.id} was sent under {holds}"
        assert now - member.quiet_since >= self._policy.settle - 0.01, f"{nudge.id} did not wait for idleness"
        if nudge.type == "nudge":
            assert nudge.fingerprint == member.fingerprint, f"{nudge.id} is stale"

    def note_arrival(self, nudge, now):
        self.arrived[nudge.id] += 1
        member, policy = self.members[nudge.team, nudge.member], self._policy
        today = [each for each, at in member.today.items() if nudge.at - at < policy.daily_window - 1]
        for name, ids, limit in (
            ("an episode", member.episode, 1),
            ("a fingerprint", member.on_fingerprint, policy.nudges_per_fingerprint),
            ("a stretch without progress", member.without_progress, policy.nudges_without_progress),
            ("a day", today, policy.daily_limit),
        ):
            assert sum(each in self.arrived for each in ids) <= limit, (
                f"{nudge.id}: too many in {name} at {now}"
            )

    def catch_up(self):
        rows = self._db.execute(
            "SELECT seq, received, body FROM records WHERE seq > ?", (self._seq,)
        ).fetchall()
        for seq, received, body in rows:
            self._seq = seq
            self._read(json.loads(body), received)

    def agenda(self, team, name):
        tasks, member, whole = self.tasks[team], self.members[team, name], Agenda()
        for task in tasks.values() if member.active else ():
            needed = [tasks.get(each) for each in task.blocked_by]
            waiting = any(each and not _finished(each) for each in needed)
            whole.put(task.id, item_for(task, name, member.lead, waiting, None in needed))
        return whole

    def _read(self, record, now):
        kind, team = record["type"], record["team"]
        if kind == "nudge":
            assert record["id"] not in self._nudge_ids, "a nudge's id was used again"
            self._nudge_ids.add(record["id"])
        elif "id" in record and kind not in ("delivery", "notice"):
            assert record["id"] not in self.event_ids, "a duplicate was stored"
            self.event_ids.add(record["id"])
        if kind == "woke":
            self._wake(record["away"], now)
        elif kind == "task_updated":
            self._change_task(team, Task(**record["task"]))
        elif kind == "task_deleted":
            self.tasks[team].pop(record["task_id"], None)
        elif record.get("member"):
            member = self.members[team, record["member"]]
            member.judged |= kind == "turn_settled" and ("ending" in record or "cause" in record)
            if str(record.get("session")).startswith("subagent"):
                self._read_subagent(member, record, now)
            elif kind not in RUNTIME:
                self._read_other(member, record, now)
            elif member.halted_until <= now or kind == "session_ended":
                self._read_runtime(member, record, now)
        if kind in ("task_updated", "task_deleted", "member_joined", "member_left"):
            for (its_team, name), member in self.members.items():
                if its_team == team and member.fingerprint != (new := self.agenda(team, name).fingerprint):
                    member.fingerprint, member.on_fingerprint = new, []

    def _wake(self, away, now):
        for member in self.members.values():
            member.quiet_since = now
            if away < 0:
                member.halted_until += away
                member.subagents_halted = {each: at + away for each, at in member.subagents_halted.items()}
                member.holds = {hold: until + away for hold, until in member.holds.items()}
                member.today = {each: at + away for each, at in member.today.items()}

    def _change_task(self, team, task):
        old, self.tasks[team][task.id] = self.tasks[team].get(task.id), task
        if old and (old.status, old.review, old.needs_clarification) != (
            task.status,
            task.review,
            task.needs_clarification,
        ):
            for name in {old.owner, task.owner, old.review and old.review.reviewer, "lead"}:
                if member := self.members.get((team, name)):  # Generous: any of these may have made progress.
                    member.episode, member.without_progress = [], []

    def _read_subagent(self, member, record, now):
        if member.subagents_halted.get(record["session"], NEVER) > now and record["type"] != "session_ended":
            return
        if record["type"] == "trip":
            member.subagents_halted[record["session"]] = record["until"]
        if record["type"] != "session_started":  # Its work ends the member's idle stretch.
            member.episode = []
        if record["type"] == "turn_started":
            member.holds[record["session"]] = FOREVER
        elif record["type"] in ("session_ended", "trip"):
            member.lift(record["session"])

    def _read_runtime(self, member, record, now):
        kind = record["type"]
        if kind == "session_ended":
            member.holds["offline"] = FOREVER
            member.lift("busy", "asking")
            return
        if "offline" in member.holds:
            if kind not in ("session_started", "turn_started"):
                return
            member.lift("offline", "fatal", "rate_limited", "breaker")
            member.lift(*(("interrupted", "asked") if kind == "session_started" else ()))
            member.episode = []
        member.quiet_since = now
        if kind in ("turn_started", "turn_settled", "step", "tool_started"):
            member.episode = []
            member.lift("fatal", "rate_limited", "breaker", "degenerate")
        if kind == "turn_started":
            member.holds["busy"] = FOREVER
            if record.get("origin") not in ("host", "nudge"):
                member.lift("interrupted", "asked", "told_to_stop")
            if record.get("origin") == "person":
                member.without_progress, member.today = [], {}
                member.on_fingerprint = [] if member.judged else member.on_fingerprint
            if record["stops"]:
                member.holds["told_to_stop"] = FOREVER
        elif kind == "turn_settled":
            member.lift("busy", "asking")
            if record["outcome"] in ("interrupted", "fatal"):
                member.holds[record["outcome"]] = FOREVER
            elif record["outcome"] == "rate_limited" or record.get("cause"):
                member.holds["rate_limited"] = now + 60
                for ids in (member.on_fingerprint, member.without_progress):
                    del ids[-1:]
            if record["asked"]:
                member.holds["asked"] = FOREVER
            if record.get("ending") == "degenerate":
                member.holds["degenerate"] = FOREVER
        elif kind == "tool_finished" and record.get("kind") == "change":
            member.episode, member.on_fingerprint, member.without_progress = [], [], []
        elif kind == "input_requested":
            member.holds["asking"] = FOREVER
        elif kind == "input_resolved":
            member.lift("asking")

    def _read_other(self, member, record, now):
        match record["type"]:
            case "member_joined":
                member.active, member.lead = True, record["lead"]
            case "member_left":
                member.active = False
            case "paused":
                member.holds["paused"] = record.get("until", FOREVER)
            case "resumed":
                member.lift("paused")
            case "feed_lost":
                member.holds["blind"] = FOREVER
            case "feed_restored":
                member.lift("blind")
            case "trip":
                member.halted_until, member.holds["breaker"], member.episode = record["until"], FOREVER, []
                member.lift("busy", "asking")
            case "breaker_reset":
                member.halted_until, member.subagents_halted = NEVER, {}
                member.lift("breaker")
            case "mode_changed" if member.halted_until <= now:
                member.holds["planning"] = FOREVER if record["planning"] else NEVER
            case "keep_going":
                member.on_fingerprint, member.without_progress = [], []
            case "accept":
                member.episode, member.on_fingerprint = [], []
            case "nudge_requested":
                member.lift("interrupted", "asked", "fatal", "rate_limited", "told_to_stop", "degenerate")
                member.episode, member.on_fingerprint, member.without_progress, member.today = [], [], [], {}
            case "nudge":
                for ids in (member.episode, member.on_fingerprint, member.without_progress):
                    ids.append(record["id"])
                member.today[record["id"]] = now


def _finished(task):
    return task.review.state == "approved" if task.review else task.status == "completed"
