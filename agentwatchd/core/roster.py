"""Who exists: teams and members by name, hosts' sessions by id, and their saved form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from agentwatchd.core.apply import jobs, sessions, tasks
from agentwatchd.core.model.events import Bound, JobReserved
from agentwatchd.core.model.names import is_within, name_key
from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.model.state import Binding, Member, Reservation, Session, Team
from agentwatchd.core.model.times import LONG_AGO, Moment
from agentwatchd.core.snapshot import TEAM, Snapshot


@dataclass(slots=True)
class Shared:
    """What belongs to no one team."""

    last_order: int = 0
    bindings: list[Binding] = field(default_factory=list)
    reservations: list[Reservation] = field(default_factory=list)
    paused_until: Moment = LONG_AGO
    ignored: list[str] = field(default_factory=list)  # Directories.
    # The nudge and notice counts of forgotten members, by team and member key, so that no id repeats.
    counts: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)

    @property
    def is_timed(self) -> bool:
        return bool(self.reservations) or self.paused_until > LONG_AGO


_SHARED = TypeAdapter(Shared)
REMEMBERED_COUNTS = 10_000  # Of forgotten teams.
SHARED_KEY = ""  # No team has this name.


class Roster:
    def __init__(self, rules: Rulebook) -> None:
        self.rules = rules
        self.teams: dict[str, Team] = {}
        self.shared = Shared()
        self.hosted: dict[str, Member] = {}  # By the id of a session that an adapter serves.
        self.unsaved: set[str] = set()
        self.snapshot: Snapshot | None = None
        self.member_count = self.session_count = self.task_count = 0

    def team(self, name: str) -> Team | None:
        return self.teams.get(name_key(name))

    def member(self, team_name: str, name: str) -> Member | None:
        team = self.teams.get(name_key(team_name))
        return team.members.get(name_key(name)) if team else None

    def members(self) -> Iterator[Member]:
        return (member for team in self.teams.values() for member in team.members.values())

    def member_of_session(self, session_id: str) -> Member | None:
        member = self.hosted.get(session_id)
        return member if member and session_id in member.sessions else None

    def use_rules(self, rules: Rulebook) -> None:
        self.rules = rules
        for team in self.teams.values():
            self.apply_rules(team)

    def apply_rules(self, team: Team) -> None:
        team.policy = policy = self.rules.policy_for(team_key=team.key, cwd=team.cwd)
        team.all_paused_until = self.shared.paused_until
        team.hosts = self.rules.hosts
        team.shortest_silence = min(policy.turn_hung_after, policy.tool_hung_after, policy.overdue_after)
        team.mode = self.rules.team_modes.get(
            team.key, "shadow" if team.shadow_by_default else self.rules.mode
        )

    def ignores(self, cwd: str | None) -> bool:
        return any(is_within(cwd, directory) for directory in (*self.shared.ignored, *self.rules.ignored))

    def reserve(self, wish: JobReserved, now: float) -> None:
        others = (each for each in self.shared.reservations if (each.cwd, each.run) != (wish.cwd, wish.run))
        self.shared.reservations = [each for each in others if each.expires > now]
        if wish.terms:
            self.shared.reservations.append(
                Reservation(wish.cwd, wish.run, wish.terms, now + wish.terms.duration)
            )

    def claim_job(self, member: Member, root: Session, now: float) -> None:
        """A script that happens to start in the directory does not take what a person left for a terminal."""
        for each in self.shared.reservations:
            is_here = each.cwd is not None and root.has_listener and is_within(root.cwd, each.cwd)
            if each.expires > now and (each.run == root.run if each.run else is_here):
                self.shared.reservations.remove(each)
                jobs.start(member, each.terms, now)
                return

    def will_change(self, team: Team, members: Iterable[Member | None] = ()) -> None:
        """Call before any change to a team's own fields, its board or those members."""
        self.unsaved.add(team.key)
        if self.snapshot:
            self.snapshot.keep(team, members)

    def team_for(self, name: str, now: float) -> Team:
        """The team that is about to change, made if need be."""
        key = name_key(name)
        if (team := self.teams.get(key)) is None:
            team = self.teams[key] = Team(name, self._next_order(), created_at=now, key=key)
            self.apply_rules(team)
        self.will_change(team)
        team.changed_at = now
        team.observed.evaluations += 1
        return team

    def add_member(self, team: Team, name: str, now: float) -> Member:
        key = name_key(name)
        member = Member(name, self._next_order(), offline_since=now, key=key, team=team)
        member.nudges, member.notices = self.shared.counts.get(team.key, {}).get(key, (0, 0))
        team.members[key] = member
        self.member_count += 1
        return member

    def _next_order(self) -> int:
        self.shared.last_order += 1
        return self.shared.last_order

    @staticmethod
    def mark_presence(member: Member) -> None:
        if member.active:
            member.team.active[member.key] = member
        else:
            member.team.active.pop(member.key, None)
        if member.root and member.active:
            member.team.online[member.key] = member
        else:
            member.team.online.pop(member.key, None)

    def bind(self, member: Member, event: Bound, now: float) -> Member | None:
        """Returns the member that a running session was taken from."""
        former = self.member_of_session(event.session or "")
        if former is None:
            wanted = Binding(member.team.name, member.name, event.session, event.cwd)
            kept = [each for each in self.shared.bindings if each != wanted]
            if event.session or event.cwd:
                self.shared.bindings = [*kept, wanted]
            else:
                self.shared.bindings = [
                    each for each in kept if self.member(each.team, each.member) is not member
                ]
            return None
        if former is member or member.root or former.root is None or former.root.id != event.session:
            return None
        self._hand_over(former, member, now)
        return former

    def _hand_over(self, former: Member, member: Member, now: float) -> None:
        """The root moves with its descendants, its todos, and whatever held it."""
        self.will_change(self.team_for(former.team.name, now), (former,))
        root_id, former.root_id = former.root_id or "", None
        for session in [session for session in former.sessions.values() if session.top == root_id]:
            member.sessions[session.id] = former.sessions.pop(session.id)
            if self.hosted.get(session.id) is former:
                self.hosted[session.id] = member
        sessions.make_root(member, member.sessions[root_id], now)
        member.holds, member.blind_since, member.last_event_at = (
            replace(former.holds),
            former.blind_since,
            now,
        )
        if former.paused_until > max(now, member.paused_until):
            member.team.pauses[member.key] = former.paused_until
        tasks.replace_todos(member, former.todos, now)
        member.list_changed, member.ticked = former.list_changed, former.ticked
        if former.job:
            member.job, member.metered, former.job = former.job, replace(former.metered), None
        tasks.replace_todos(former, (), now)
        sessions.replace_root(former, now)
        if former.team.solo:
            former.left_at = now

    def forget(self, team: Team) -> None:
        del self.teams[team.key]
        self.forget_members(team, list(team.members.values()))
        self.task_count -= len(team.board.tasks)
        for index in (team.leads, team.online):
            index.clear()  # Members point back at their team, and a cycle would wait for a full collection.

    def forget_members(self, team: Team, members: list[Member]) -> None:
        self.will_change(team, members)
        counts = self.shared.counts
        own = counts.pop(team.key, {})
        for member in members:
            if member.nudges or member.notices:
                own[member.key] = (member.nudges, member.notices)
            self.member_count -= 1
            self.session_count -= len(member.sessions)
            member.sessions.clear()
            for table in (team.members, team.active, team.pauses):
                table.pop(member.key, None)
        if own:
            counts[team.key] = dict(list(own.items())[-REMEMBERED_COUNTS:])
        if len(counts) > REMEMBERED_COUNTS:
            del counts[next(iter(counts))]

    def note_hosted(self, member: Member, session: Session) -> None:
        if (former := self.member_of_session(session.id)) and former is not member:
            self.will_change(former.team, (former,))
            former.sessions[session.id].displaced = True
        self.hosted[session.id], session.displaced = member, False
        if self.shared.bindings:  # One that waited for this session has done its work.
            self.shared.bindings = [each for each in self.shared.bindings if each.session != session.id]

    def recount(self) -> None:
        """Make the totals exact. Between calls they can only be too high."""
        self.hosted = {id_: member for id_, member in self.hosted.items() if id_ in member.sessions}
        self.member_count = sum(len(team.members) for team in self.teams.values())
        self.session_count = sum(len(member.sessions) for member in self.members())
        self.task_count = sum(len(team.board.tasks) for team in self.teams.values())

    def take_snapshot(self) -> Snapshot:
        """Of what has changed since the last one. Set it as `snapshot` while changes go on."""
        unsaved, self.unsaved = sorted(self.unsaved), set()
        return Snapshot(
            (SHARED_KEY, _SHARED.dump_json(self.shared)), {key: self.teams.get(key) for key in unsaved}
        )

    def load(self, key: str, saved: bytes) -> None:
        if key == SHARED_KEY:
            self.shared = _SHARED.validate_json(saved)
            for team in self.teams.values():
                self.apply_rules(team)
            return
        team = self.teams[key] = TEAM.validate_json(saved)
        team.key = key
        self.apply_rules(team)
        for task in team.board.tasks.values():
            team.board.link(task)
        for member_key, member in team.members.items():
            member.key, member.team = member_key, team
            sessions.reindex(member)
            tasks.build_agenda(member)
            self.mark_presence(member)
            for session in member.sessions.values():
                if session.host and not (session.displaced or (session.ended and session.id in self.hosted)):
                    self.hosted[session.id] = member
