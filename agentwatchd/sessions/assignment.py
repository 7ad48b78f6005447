"""Which team and member a host's new session is. The answer is journalled, so it outlives a restart."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import PurePath

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import MAX_NAME, is_within, name_key, printable
from agentwatchd.core.model.state import Binding
from agentwatchd.core.world import World
from agentwatchd.sessions.updates import Sighting
from agentwatchd.sessions.view import Seat
from agentwatchd.settings import Settings

Roster = Callable[[str, Sighting], Seat | None]  # Given the host's name.


@dataclass
class Assignment:
    _rosters: list[Roster] = field(default_factory=list)
    _configured: list[Binding] = field(default_factory=list)
    _leads: dict[tuple[str, str], bool] = field(default_factory=dict)  # Of configured members, by key.

    def configure(self, settings: Settings) -> None:
        """Follows links in the configured directories, which the writer must not wait for."""
        self._configured, self._leads = [], {}
        for team_name, team in settings.teams.items():
            for name, member in team.members.items():
                cwd = str(member.cwd.resolve()) if member.cwd else None
                self._configured.append(Binding(team_name, name, member.session, cwd, member.host))
                self._leads[name_key(team_name), name_key(name)] = member.lead

    @contextmanager
    def consulting(self, roster: Roster) -> Iterator[None]:
        """Adds a further way to tell who a new session is, such as a program's files. Bindings come first."""
        self._rosters.append(roster)
        try:
            yield
        finally:
            self._rosters.remove(roster)

    def introduce(self, world: World, host: str, sighting: Sighting, resumed: bool = False) -> list[ev.Event]:
        """The events that make a new session known, its `session_started` last."""
        before: list[ev.Event] = []
        seat, solo = sighting.teammate, False
        if seat is None and sighting.parent:
            seat, before = self._parents_seat(world, host, sighting, sighting.parent)
        elif seat is None and (seat := self._free_seat(world, host, sighting)):
            if (lead := self._leads.get((name_key(seat.team), name_key(seat.member)))) is not None:
                before = [ev.MemberJoined(team=seat.team, member=seat.member, host=host, lead=lead)]
        elif seat is None:
            seat, solo = _own_seat(world, host, sighting), True
        return [*before, session_started(seat, host, sighting, solo=solo, resumed=resumed)]

    def _parents_seat(
        self, world: World, host: str, child: Sighting, parent: str
    ) -> tuple[Seat, list[ev.Event]]:
        if member := world.member_of_session(parent):
            return Seat(member.team.name, member.name), []
        unseen = Sighting(parent, cwd=child.cwd, headless=child.headless, run=child.run, wanted=child.wanted)
        events = self.introduce(world, host, unseen)
        started = events[-1]
        assert isinstance(started, ev.SessionStarted)
        return Seat(started.team, started.member), events

    def _free_seat(self, world: World, host: str, sighting: Sighting) -> Seat | None:
        return next((seat for seat in self._seats(world, host, sighting) if not is_taken(world, seat)), None)

    def _seats(self, world: World, host: str, sighting: Sighting) -> Iterator[Seat]:
        """The one it asks for; then those bound by its id; then by directory, the deepest first."""
        if sighting.wanted:
            yield sighting.wanted
        bound = [each for each in (*world.shared.bindings, *self._configured) if _fits(each, host, sighting)]
        bound.sort(key=lambda each: (each.session is None, -len(each.cwd or "")))
        yield from (Seat(each.team, each.member) for each in bound)
        yield from filter(None, (roster(host, sighting) for roster in self._rosters))


def session_started(
    seat: Seat, host: str, sighting: Sighting, *, solo: bool = False, resumed: bool = False
) -> ev.SessionStarted:
    return ev.SessionStarted(
        team=seat.team,
        member=seat.member,
        session=sighting.session,
        parent=sighting.parent,
        host=host,
        cwd=sighting.cwd,
        transcript=sighting.transcript,
        headless=bool(sighting.headless),
        run=sighting.run,
        solo=solo,
        teammate=sighting.teammate is not None,
        process=None if sighting.parent else sighting.process,
        resumed=resumed,
        title=sighting.title and sighting.title[:MAX_NAME],
        pane=sighting.pane and sighting.pane[:MAX_NAME],
        wakeable=sighting.wakeable,
    )


def is_taken(world: World, seat: Seat) -> bool:
    member = world.member(*seat)
    return member is not None and member.root is not None


def _fits(binding: Binding, host: str, sighting: Sighting) -> bool:
    if binding.host not in (None, host):
        return False
    if binding.session:
        return binding.session == sighting.session
    return binding.cwd is not None and is_within(sighting.cwd, binding.cwd)


def _own_seat(world: World, host: str, sighting: Sighting) -> Seat:
    """A team of one, named after its directory, as in `shop-3fa2/claude`."""
    stem = "-".join(printable(PurePath(sighting.cwd or "").name).split())[:40] or host
    suffix = blake2b(sighting.session.encode(), digest_size=16).hexdigest()
    names = (f"{stem}-{suffix[:length]}" for length in range(4, 32))
    return Seat(next((name for name in names if not world.team(name)), f"{stem}-{suffix}"), host)
