"""Which team and member a host's session is. The answer is in the journal, so it outlives a restart."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import PurePath
from typing import NamedTuple, TypedDict

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import HostName, printable
from agentwatchd.core.model.state import Binding, Member, Session
from agentwatchd.core.world import World
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.transaction import Receipt, Transaction


class Who(TypedDict):
    """The fields that address an event: `Step(**who)`."""

    team: str
    member: str
    session: str


class Seat(NamedTuple):
    team: str
    member: str


@dataclass(frozen=True, slots=True)
class Sighting:
    """What an adapter knows of a session. All but the first two fields matter only the first time."""

    host: HostName
    session: str
    parent: str | None = None
    cwd: str | None = None
    transcript: str | None = None
    headless: bool = False
    run: str | None = None
    seat: Seat | None = None  # Where the host itself says who the session is.
    wanted: Seat | None = None  # Where its user does; it is taken only if it is free.


Translate = Callable[[Who], Sequence[ev.Event]]


@dataclass
class Directory:
    engine: Engine
    # Further ways to tell who a new session is, such as another program's roster. They come after bindings.
    seaters: list[Callable[[Sighting], Seat | None]] = field(default_factory=list)
    last_event_at: dict[str, float] = field(default_factory=dict)

    async def report(self, sighting: Sighting, translate: Translate = lambda _who: ()) -> Receipt:
        """Journal a session's events, with its `session_started` first if it is new.

        If a `turn_settled` with `can_continue` earns a nudge, the turn that it will start is journalled too.
        """
        return await self.engine.transact(
            lambda tx: self.report_in(tx, sighting, translate), sighting.session
        )

    def report_in(self, tx: Transaction, sighting: Sighting, translate: Translate) -> Receipt:
        who, introduction = self._place(tx.world, sighting)
        self.last_event_at[sighting.host] = tx.now
        receipt = tx.ingest([*introduction, *translate(who)])
        if receipt.inline_nudge:
            tx.ingest([ev.TurnStarted(**who, origin="nudge")])
        return receipt

    def _place(self, world: World, sighting: Sighting) -> tuple[Who, list[ev.Event]]:
        if member := world.member_of_session(sighting.session):
            return who_is(member, sighting.session), []
        introduction: list[ev.Event] = []
        seat, solo = sighting.seat, False
        if seat is None and sighting.parent:
            parent = replace(sighting, session=sighting.parent, parent=None, transcript=None)
            parents, introduction = self._place(world, parent)
            seat = Seat(parents["team"], parents["member"])
        elif seat is None and (seat := self._free_seat(world, sighting)):
            introduction = self._joining(world, seat, sighting.host)
        elif seat is None:
            seat, solo = _own_seat(world, sighting), True
        who = Who(team=seat.team, member=seat.member, session=sighting.session)
        started = ev.SessionStarted(
            **who,
            parent=sighting.parent,
            host=sighting.host,
            cwd=sighting.cwd,
            transcript=sighting.transcript,
            headless=sighting.headless,
            run=sighting.run,
            solo=solo,
        )
        return who, [*introduction, started]

    def _free_seat(self, world: World, sighting: Sighting) -> Seat | None:
        """One with no live session: bound by the session's id, else by the deepest directory."""
        bindings = [each for each in self._bindings(world) if _fits(each, sighting)]
        bindings.sort(key=lambda each: (each.session is None, -len(each.cwd or "")))
        seats = [
            sighting.wanted,
            *(Seat(each.team, each.member) for each in bindings),
            *(find(sighting) for find in self.seaters),
        ]
        return next((seat for seat in seats if seat and not is_taken(world, seat)), None)

    def _bindings(self, world: World) -> Iterator[Binding]:
        yield from world.shared.bindings
        for team_name, team in self.engine.settings.teams.items():
            for name, member in team.members.items():
                cwd = str(member.cwd.resolve()) if member.cwd else None
                yield Binding(team_name, name, member.session, cwd, member.host)

    def _joining(self, world: World, seat: Seat, host: HostName) -> list[ev.Event]:
        team = self.engine.settings.teams.get(seat.team)
        configured = team.members.get(seat.member) if team else None
        if configured is None:
            return []
        return [ev.MemberJoined(team=seat.team, member=seat.member, host=host, lead=configured.lead)]


def who_is(member: Member, session_id: str) -> Who:
    return Who(team=member.team.name, member=member.name, session=session_id)


def subagent_ends(member: Member, root: str) -> Iterator[ev.SessionEnded]:
    for session in member.sessions.values():
        if session.top == root and session.id != root and not session.ended:
            yield ev.SessionEnded(**who_is(member, session.id))


def sessions_of(world: World, host: str) -> list[tuple[Member, Session]]:
    """That host's sessions that have not ended."""
    found = ((member, member.sessions.get(session_id)) for session_id, member in world.hosted.items())
    return [(member, s) for member, s in found if s and s.host == host and not s.ended]


def is_taken(world: World, seat: Seat) -> bool:
    member = world.member(*seat)
    return member is not None and member.root is not None


def is_within(cwd: str | None, directory: str) -> bool:
    return cwd is not None and PurePath(cwd).is_relative_to(directory)


def _fits(binding: Binding, sighting: Sighting) -> bool:
    if binding.host not in (None, sighting.host):
        return False
    if binding.session:
        return binding.session == sighting.session
    return binding.cwd is not None and is_within(sighting.cwd, binding.cwd)


def _own_seat(world: World, sighting: Sighting) -> Seat:
    """A team of one, named after its directory, as in `shop-3fa2/claude`."""
    stem = "-".join(printable(PurePath(sighting.cwd or "").name).split())[:40] or sighting.host
    suffix = blake2b(sighting.session.encode(), digest_size=16).hexdigest()
    names = (f"{stem}-{suffix[:length]}" for length in range(4, 32))
    return Seat(next((name for name in names if not world.team(name)), f"{stem}-{suffix}"), sighting.host)
