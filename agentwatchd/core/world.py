"""The supervisor: events in, decisions out, time as an argument.

State changes in two ways only: an event is *folded* in, or a decision is *recorded*. `ingest` and `advance`
do both and decide as well. A restart calls `fold` and `record` with what the journal holds, and so decides
nothing again.

An event decides at once only what its sender must hear: a trip, a stall mark, the verdict on a report.
The rest waits for `advance`, after every event of the same moment, so an event wins a tie with a deadline.
"""

from agentwatchd.core import deciding
from agentwatchd.core.apply import clock_jumps, effects, jobs, sessions, tasks, turns
from agentwatchd.core.model import decisions as de
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.model.state import WHOLE_TEAM, Member, Session, Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.model.traits import GENERIC
from agentwatchd.core.present.messages import warning_text
from agentwatchd.core.roster import Roster
from agentwatchd.core.rules import reports, trips
from agentwatchd.core.rules.activation import evaluate
from agentwatchd.core.rules.jobs import is_let_go
from agentwatchd.core.rules.plans import nudge_plan
from agentwatchd.core.schedule import Schedule, Subject

_WORK = frozenset({ev.TurnStarted, ev.Step, ev.ToolStarted, ev.ToolFinished, ev.RuntimeActivity})


class World(Roster):
    def __init__(self, rules: Rulebook) -> None:
        super().__init__(rules)
        self.now = LONG_AGO
        self.decided: list[de.Decision] = []  # The caller empties these two.
        self.halts: list[de.Halt] = []
        self._schedule = Schedule()

    def ingest(self, event: ev.Event, now: float) -> Member | None:
        """Call `advance(now, ties=False)` first. Returns the member that the event is about."""
        member, session, finding = self.fold(event, now)
        if finding is not None:
            self.decide(finding)
        if member and session:
            if session.breaker.open_until > now:
                self.halts.append(_halt(member, session))
            elif type(event) is ev.TurnSettled and event.can_continue and session is member.root:
                self._continue_inline(member, now)
        elif member and type(event) is ev.Usage:
            self._enforce_caps(member, now)
        return member

    def _enforce_caps(self, member: Member, now: float) -> None:
        """A cap is the member's, so it halts every session that is working, and only a reset lifts it."""
        if member.root and trips.TRIPS["spend"].broken(member, member.root):
            for session in {**member.busy, member.root.id: member.root}.values():
                if session.breaker.reason != "spend" and (trip := self._trip(member, session, "spend", now)):
                    self.decide(trip.model_copy(update={"until": FOREVER}))
                    self.halts.append(_halt(member, session))

    def halt_for(self, event: ev.Event, now: float) -> de.Halt | None:
        """For an event that changes nothing, such as a duplicate, whose sender must hear it all the same."""
        if isinstance(event, ev.RuntimeEvent) and (member := self.member(event.team, event.member)):
            session = member.sessions.get(event.session or member.root_id or "")
            if session and session.breaker.open_until > now:
                return _halt(member, session)
        return None

    def advance(self, until: float, *, ties: bool = True) -> None:
        """Take every decision that falls due before `until`, and with `ties`, at it."""
        while (at := self.next_deadline()) < until or (ties and at == until):
            self.now = at = max(at, self.now)
            for subject in self._schedule.take(at):
                self._look_at(subject, at)
        self.now = max(until, self.now)

    def next_deadline(self) -> float:
        return self.now if self._schedule.changed else self._schedule.next_deadline()

    def decide(self, decision: de.Decision) -> None:
        self.record(decision)
        self.decided.append(decision)

    def use_rules(self, rules: Rulebook) -> None:
        super().use_rules(rules)
        self.look_at_everything()

    def look_at_everything(self) -> None:
        for team in self.teams.values():
            self._schedule.changed.update((team, *team.members.values()))

    def _look_at(self, subject: Subject, now: float) -> None:
        while True:
            if isinstance(subject, Team):
                outcome = deciding.next_for_team(subject, now)
            else:
                outcome = deciding.next_for_member(subject, now)
            if isinstance(outcome, float):
                break
            self.decide(outcome)
        self._schedule.changed.discard(subject)
        self._schedule.set(subject, outcome)
        if isinstance(subject, Member) and not subject.busy and "" in subject.team.board.by_person:
            # Its idleness can leave an unowned task stuck.
            team = subject.team
            if (at := subject.idle_since + team.policy.board_stuck_after) > now:
                self._schedule.set(team, at)

    def _continue_inline(self, member: Member, now: float) -> None:
        plan = nudge_plan(member, evaluate(member, now, inline=True))
        if plan.at <= now and not member.outstanding and not is_let_go(member, now):
            decision = deciding.carry_out(member, plan, now, inline=True)
            self.decide(decision)
            if isinstance(decision, de.Nudge) and not decision.shadow:
                self.decide(de.Delivery.of(decision, now, "delivered"))

    def fold(self, event: ev.Event, now: float) -> tuple[Member | None, Session | None, de.Decision | None]:
        """Returns the event's member and session, and what it would decide at once."""
        self.now = now
        if type(event) in ev.RUNTIME_TYPES:
            return self._fold_runtime(event, now)  # type: ignore[arg-type]  # isinstance is slow on models.
        return self._fold_other(event, now)

    def _fold_runtime(self, event: ev.RuntimeEvent, now: float) -> tuple[Member, Session, de.Decision | None]:
        kind, team = type(event), self.team_for(event.team, now)
        member = team.members.get(name_key(event.member)) or self._member_for(team, event.member, now)
        if self.snapshot:
            self.will_change(team, (member,))
        session_id, root = event.session or member.root_id or "main", member.root
        if (session := member.sessions.get(session_id)) is None:
            session = sessions.first_seen(member, session_id, event, now)
            self.session_count += 1
        finding: de.Decision | None = None
        if session.breaker.open_until > now and kind is not ev.SessionEnded:
            if kind is ev.Step and now - session.breaker.tripped_at >= team.policy.halt_failed_after:
                session.breaker.halt_failed = True
        elif rule := turns.observe(member, session, event, now):
            finding = self._trip(member, session, rule, now)
        elif type(event) is ev.ToolFinished and event.can_warn and trips.is_worth_a_warning(member, session):
            finding = _warning(member, session, now)
        elif member.stall not in turns.STALLS_AS_STRONG[kind] and turns.can_stall(member, session, now):
            finding = de.Stall(at=now, team=team.name, member=member.name, reason=turns.STALL_TRIGGERS[kind])
        if member.root is root and kind in _WORK:
            self._look_unless_working(member, now)
            return member, session, finding
        if isinstance(event, ev.SessionStarted):
            if event.solo:
                team.solo, team.cwd = True, event.cwd
                self.apply_rules(team)
            if self.shared.reservations and session is member.root:
                self.claim_job(member, session, now)
            if session.host:
                self.note_hosted(member, session)
        if member.root is not root:
            if member.root and member.root.host:
                tasks.replace_todos(member, member.root.todos, now)
                member.list_changed &= (
                    root is None and member.root.judged
                )  # It is back with the list that it had.
            self._follow_presence(member, now)
        self._schedule.changed.add(member)
        return member, session, finding

    def _look_unless_working(self, member: Member, now: float) -> None:
        """A busy member's work and agenda only put deadlines off, so the look that is planned will do."""
        if not member.busy or member.escalations or member.alarms:
            self._schedule.changed.add(member)
        elif member.deadline > (latest := now + member.team.shortest_silence):
            self._schedule.set(member, latest)

    def _trip(self, member: Member, session: Session, rule: str, now: float) -> de.Trip | None:
        team, shadow = member.team, member.team.mode == "shadow"
        if shadow and now - session.breaker.tripped_at < team.policy.breaker_cooldown:
            return None  # Nothing stops a storm in shadow, and one record of it is enough.
        until = session.breaker.cooldown_end(now, team.policy)
        return de.Trip(
            at=now,
            team=team.name,
            member=member.name,
            session=session.id,
            reason=rule,
            until=until,
            shadow=shadow,
            evidence=trips.TRIPS[rule].evidence(session),
        )

    def _fold_other(self, event: ev.Event, now: float) -> tuple[Member | None, None, de.Decision | None]:
        if type(event) is ev.TaskUpdated:
            self._change_task(self.team_for(event.team, now), event.task.id, event.task, now)
            return None, None, None
        if isinstance(event, ev.GlobalEvent):
            self._fold_global(event, now)
            return None, None, None
        name: str | None = getattr(event, "member", None)
        member = self.member(event.team, name) if name else None
        if member is None and isinstance(event, ev.CREATES_NOTHING) and (name or not self.team(event.team)):
            return None, None, reports.judge(None, event, now) if isinstance(event, ev.Report) else None
        team = self.team_for(event.team, now)
        self.will_change(team, (member,))
        match event:
            case ev.TaskDeleted():
                self._change_task(team, event.task_id, None, now)
            case ev.BoardMirrored():
                team.board.source, team.shadow_by_default = event.source, event.shadow
                self.apply_rules(team)
                self._schedule.changed.update(team.members.values())
            case ev.Paused() | ev.Resumed():
                self._pause(team, event, now)
            case ev.Dismissed():
                incident = member.escalations.get(event.reason) if member else team.stuck
                if incident:
                    incident.dismissed = True
            case ev.Usage() if member:
                jobs.count_usage(member, event)
                if not (member.max_cost or member.max_tokens):
                    return member, None, None
            case ev.Report():
                return member, None, reports.judge(member, event, now)
            case ev.MemberEvent():
                member = member or self._member_for(team, event.member, now)
                self._fold_into_member(member, event, now)
        if member:
            self._schedule.changed.add(member)
        return member, None, None

    def _fold_global(self, event: ev.GlobalEvent, now: float) -> None:
        match event:
            case ev.JobReserved():
                self.reserve(event, now)
            case ev.AllPaused():
                until = FOREVER if event.until is None else event.until
                self.shared.paused_until = until if until > now else min(self.shared.paused_until, now)
                self.use_rules(self.rules)
            case ev.DirectoryIgnored():
                others = [each for each in self.shared.ignored if each != event.cwd]
                self.shared.ignored = others + [event.cwd] * event.ignored

    def _fold_into_member(self, member: Member, event: ev.MemberEvent, now: float) -> None:
        match event:
            case ev.MemberJoined():
                if event.host != GENERIC or not (member.root and member.root.host):
                    member.host = event.host
                member.lead, member.left_at = event.lead, None
                self._change_role(member, now)
            case ev.MemberLeft() if member.active:
                member.left_at = now
                self._change_role(member, now)
            case ev.TodosReplaced():
                session = member.sessions.get(event.session or member.root_id or "")
                if session and session.host:
                    session.todos = event.todos
                if session is None or session.id == member.root_id:
                    tasks.replace_todos(member, event.todos, now)
            case ev.FeedLost() if member.blind_since is None:
                member.blind_since = now
            case ev.FeedRestored() if member.blind_since is not None:
                turns.let_attention_lapse(member, member.blind_since)
                member.blind_since, member.idle_floor = None, now
            case ev.KeepGoing():
                jobs.start(member, event.terms, now)
            case ev.NudgeRequested():
                effects.request_retry(member, now)
            case ev.BreakerReset():
                effects.reset_breakers(member, event.session, now)
            case ev.Bound():
                if former := self.bind(member, event, now):
                    self._change_role(former, now)
                    self._follow_presence(member, now)

    def _member_for(self, team: Team, name: str, now: float) -> Member:
        member = self.add_member(team, name, now)
        self._change_role(member, now)
        return member

    def _change_role(self, member: Member, now: float) -> None:
        tasks.take_role(member, now)
        self._follow_presence(member, now)
        self._review_board(member.team, now)
        self._schedule.changed.add(member)

    def _follow_presence(self, member: Member, now: float) -> None:
        team = member.team
        was_online = bool(team.online)
        self.mark_presence(member)
        if bool(team.online) != was_online:
            team.online_since = now
            self._schedule.changed.update(team.active.values())  # An absent teammate matters now, or no more.
            self._review_board(team, now)

    def _change_task(self, team: Team, task_id: str, task: ev.Task | None, now: float) -> None:
        if self.snapshot:
            self.will_change(team, tasks.within_reach(team, task_id, task))
        self.task_count += (task is not None) - (task_id in team.board.tasks)
        for member in tasks.change_task(team, task_id, task, now):
            if member.root and member.root.asked_at is None:
                self._look_unless_working(member, now)
            else:
                self._schedule.changed.add(member)
        self._review_board(team, now)

    def _review_board(self, team: Team, now: float) -> None:
        if team.board.tasks or team.stuck:
            self._schedule.set(
                team, now + (team.policy.settle if team.stuck else team.policy.board_stuck_after)
            )

    def _pause(self, team: Team, event: ev.Paused | ev.Resumed, now: float) -> None:
        key = name_key(event.member) if event.member else WHOLE_TEAM
        if isinstance(event, ev.Paused) and (event.until is None or event.until > now):
            team.pauses[key] = FOREVER if event.until is None else event.until
        elif team.pauses.get(key, LONG_AGO) > now:
            team.pauses[key] = now
        if key == WHOLE_TEAM:
            self._schedule.changed.update((team, *team.members.values()))

    def record(self, decision: de.Decision) -> None:
        if isinstance(decision, de.Woke):
            self._wake(decision)
            return
        if (team := self.teams.get(name_key(decision.team))) is None:
            return
        member = team.members.get(name_key(decision.member or ""))
        self.will_change(team, (member,))
        if decision.member is not None:
            if member:
                effects.apply_to_member(member, decision)
                self.session_count -= len(decision.sessions) if isinstance(decision, de.Forget) else 0
                self._schedule.changed.add(member)
        elif isinstance(decision, de.Escalate | de.Resolve):
            effects.apply_to_team(team, decision)
        elif isinstance(decision, de.Forget) and not decision.is_whole_team:
            gone = [team.members[key] for key in map(name_key, decision.members) if key in team.members]
            self._schedule.drop(*gone)
            self.forget_members(team, gone)
            for task_id in decision.tasks:
                self._change_task(team, task_id, None, decision.at)
        else:
            self._schedule.drop(team, *team.members.values())
            self.forget(team)
            return
        if team.untold:
            self._schedule.changed.update(team.leads.values())

    def _wake(self, woke: de.Woke) -> None:
        self.now = woke.at
        if woke.away < 0:
            self.shared.paused_until = clock_jumps.moved(self.shared.paused_until, woke.away)
            clock_jumps.moved(self.shared.reservations, woke.away)
        for team in self.teams.values():
            self.will_change(team, team.members.values())
            clock_jumps.wake(team, woke)
            self.apply_rules(team)
        self.look_at_everything()


def _halt(member: Member, session: Session) -> de.Halt:
    return de.Halt(member.team.name, member.name, session.id, session.breaker.reason or "")


def _warning(member: Member, session: Session, now: float) -> de.Warn:
    repeats = trips.repeats_of(session)
    return de.Warn(
        at=now,
        team=member.team.name,
        member=member.name,
        session=session.id,
        reason="repetition",
        text=warning_text(repeats, member.team.policy.repeats),
        evidence=repeats,
    )
