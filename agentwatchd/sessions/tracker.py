"""An adapter's only way to the journal: it shows that host's sessions, and takes news of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple, Protocol, TypeVar

import anyio
import structlog
from pydantic import ValidationError

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Delivery, Nudge
from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.rules.activation import RESUME
from agentwatchd.core.rules.plans import plan_for
from agentwatchd.core.world import World
from agentwatchd.errors import UserError
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.engine import RETRY_EVERY, Engine, Overloaded, Unavailable
from agentwatchd.journal.transaction import Memory, Transaction
from agentwatchd.sessions import prices
from agentwatchd.sessions.assignment import Assignment
from agentwatchd.sessions.observations import Observation
from agentwatchd.sessions.processes import ExitWatch
from agentwatchd.sessions.recorder import Recorder
from agentwatchd.sessions.updates import Answer, Report, Sighting, Translate, Update
from agentwatchd.sessions.view import Seat, SessionView
from agentwatchd.settings import Settings

T = TypeVar("T")
log = structlog.get_logger()

NOT_STORED = (Unavailable, Overloaded)  # What `apply` raises when it is worth another try.
COMMIT_MARGIN = 0.15  # A report's `reply_by` leaves this much for the commit and the reply.
_ROUTINE = frozenset({ev.Step, ev.ToolStarted, ev.ToolFinished, ev.RuntimeActivity, ev.Usage})


class Journal(Protocol):
    """The daemon's engine, or a replay's stand-in for it."""

    settings: Settings
    memory: Memory
    clock: Clock

    async def transact(
        self,
        work: Callable[[Transaction], T],
        sender: str | None = None,
        tells_nothing: Callable[[T], bool] | None = None,
    ) -> T: ...


class _Recorded(NamedTuple):
    answers: list[tuple[Report, Answer]]
    refusal: Exception | None = None
    is_routine: bool = False  # Only a step's work, which earned no answer.


class Tracker:
    """Views may be a round ahead of the disk, so they steer an adapter and are shown to nobody."""

    def __init__(self, host: str, engine: Journal, assignment: Assignment, key: bytes) -> None:
        self.host, self.assignment = host, assignment
        self.exits = ExitWatch()
        self.last_event_at: float | None = None
        self._engine, self._recorder = engine, Recorder(host, key, assignment)

    def now(self) -> float:
        return self._engine.clock.now()

    def session(self, session_id: str) -> SessionView | None:
        member = self._world.member_of_session(session_id)
        return SessionView.of(member, member.sessions[session_id]) if member else None

    def sessions(self) -> list[SessionView]:
        """This host's that have not ended."""
        return [SessionView.of(member, session) for member, session in sessions_of(self._world, self.host)]

    def family(self, session_id: str) -> list[SessionView]:
        """That session and its descendants, as far as they have not ended."""
        if (member := self._world.member_of_session(session_id)) is None:
            return []
        found = (each for each in member.sessions.values() if each.top == session_id and not each.ended)
        return [SessionView.of(member, each) for each in found]

    def root_at(self, seat: Seat) -> SessionView | None:
        member = self._world.member(*seat)
        return SessionView.of(member, member.root) if member and member.root else None

    def roots_of(self, team_name: str) -> list[SessionView]:
        members = team.members.values() if (team := self._world.team(team_name)) else ()
        return [SessionView.of(member, member.root) for member in members if member.root]

    def nudge_may_follow(self, session_id: str) -> bool:
        """Whether a session that is kept going only waits for its check, or for a pause after an error."""
        member = self._world.member_of_session(session_id)
        if not (member and member.kept_going and member.root and member.root.id == session_id) or member.busy:
            return False
        if member.outstanding or (member.check and member.check.state == "running"):
            return True
        plan, policy = plan_for(member, {}, now := self.now()), member.team.policy
        longest = {"check": 0, "check_failed": policy.cooldown, RESUME: 2 * policy.max_resume_wait}
        return plan.reason in longest and plan.at <= now + policy.settle + longest[plan.reason]

    def has_team(self, name: str) -> bool:
        return self._world.team(name) is not None

    def copied_teams(self, source: str) -> list[str]:
        """Those whose board's source begins so."""
        return [
            team.name for team in self._world.teams.values() if (team.board.source or "").startswith(source)
        ]

    async def apply(
        self,
        updates: Iterable[Update],
        sender: str | None = None,
        *,
        strict: bool = True,
        hurried: bool = False,
    ) -> dict[str, Answer]:
        """Journal the updates in one commit. Returns the halt or nudge for each session that has one.

        A generator is run inside the writer's round, so it sees what its earlier updates did, and it must
        read no file or process. `sender` is the session whose share of the writer this takes. Unless
        `strict`, an update that is refused, as over a limit, is logged and costs the others nothing.
        A `hurried` host waits in every step and never sends again, so routine work is not waited for.
        """
        if sender and (member := self._world.member_of_session(sender)):
            sender = member.sessions[sender].top
        record = partial(self._record, _Repeatable(updates), strict)
        try:
            outcome = await self._engine.transact(
                record, sender, attrgetter("is_routine") if hurried else None
            )
        except Unavailable:  # A halt must hold on a full disk too.
            halts = (session.halt(self.now()) for session in self.family(sender or ""))
            if held := {halt.session: halt for halt in halts if halt}:
                return dict(held)
            raise
        if outcome.refusal:
            raise outcome.refusal
        if outcome.answers and isinstance(
            self._engine, Engine
        ):  # Or its first usage would hold the writer up.
            prices.preload()
        answers: dict[str, Answer] = {}
        for report, answer in outcome.answers:
            if isinstance(sighting := report.session, Sighting) and sighting.process and not sighting.run:
                self.exits.watch(sighting.process)
            if isinstance(answer, Nudge) and self.now() > report.reply_by + COMMIT_MARGIN:
                await self._engine.transact(partial(_take_back, answer), sender)
            elif answer:
                answers[report.session_id] = answer
        return answers

    async def tell(self, session_ids: Iterable[str], *observations: Observation) -> None:
        """Journal the same of each of these sessions, however long the journal keeps refusing."""
        await self.insist([Report(session_id, observations) for session_id in session_ids])

    async def insist(self, updates: Sequence[Update]) -> None:
        """For news that no host will repeat, such as an exit."""
        while updates:
            try:
                await self.apply(updates, strict=False)
                return
            except NOT_STORED:
                await anyio.sleep(RETRY_EVERY)

    @property
    def _world(self) -> World:
        return self._engine.memory.world

    def _record(self, updates: Iterable[Update], strict: bool, tx: Transaction) -> _Recorded:
        recorder, answers, before = self._recorder, [], len(tx.events)
        recorder.nudges_at_stop = getattr(self._engine.settings.of_host(self.host), "nudge_at_stop", False)
        for update in updates:
            try:
                answer = recorder.record(tx, update)
            except (UserError, ValidationError) as refusal:  # Raised in here, it would cost the whole round.
                if strict:
                    return _Recorded([], refusal)
                cause = str(refusal) if isinstance(refusal, UserError) else "a value is not valid"
                log.warning("session_not_followed", host=self.host, error=cause)
                continue
            if isinstance(update, Report):
                answers.append((update, answer))
        if len(tx.events) > before:
            self.last_event_at = tx.now
        is_work = _ROUTINE.issuperset(type(event) for event, _ in tx.events[before:])
        return _Recorded(answers, is_routine=is_work and not any(answer for _, answer in answers))


class _Repeatable:
    """Updates that read the same a second time, for a round that another job has spoilt."""

    def __init__(self, updates: Iterable[Update]) -> None:
        self._rest, self._read = iter(updates), list[Update]()

    def __iter__(self) -> Iterator[Update]:
        yield from list(self._read)
        for update in self._rest:
            self._read.append(
                update._replace(seen=_once(update.seen)) if isinstance(update, Report) else update
            )
            yield self._read[-1]


def _once(seen: Iterable[Observation] | Translate) -> Translate | list[Observation]:
    if not callable(seen):
        return list(seen)
    found: list[list[Observation]] = []

    def translate(session: SessionView) -> list[Observation]:
        found.extend([] if found else [list(seen(session))])
        return found[0]

    return translate


def sessions_of(world: World, host: str) -> list[tuple[Member, Session]]:
    found = ((member, member.sessions.get(session_id)) for session_id, member in world.hosted.items())
    return [(member, each) for member, each in found if each and each.host == host and not each.ended]


def _take_back(nudge: Nudge, tx: Transaction) -> None:
    """The commit took so long that the host has stopped waiting, so the nudge's turn will not come."""
    tx.decide(Delivery.of(nudge, tx.now, "undeliverable").model_copy(update={"reason": "reply_too_late"}))
    ending: ev.Ending = "announces" if nudge.reason == "announced_work" else "progress"  # Work is still left.
    tx.ingest([ev.TurnSettled(team=nudge.team, member=nudge.member, session=nudge.session, ending=ending)])
