"""The saved form of teams as they were at one moment, written out a little at a time while they go on."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from agentwatchd.core.model.state import Member, Team

Piece = tuple[str, bytes]  # A team's key, and the next bytes of its JSON. A team that is gone has none.

TEAM = TypeAdapter(Team)
_TABLES = ("tasks", "changed_at", "credited")  # A board's. Their values never change, so a copy is cheap.
_LONG: Any = {"members": True, "board": set(_TABLES)}
_PAGE = 200


class Snapshot:
    """Whatever is about to change must pass through `keep` first, until `pieces` has ended."""

    def __init__(self, shared: Piece, teams: dict[str, Team | None]) -> None:
        self.keys = teams.keys()
        self._untouched: set[Team | Member] = set(filter(None, teams.values()))
        self._teams: dict[Team, Iterator[bytes]] = {}
        self._members: dict[Member, bytes] = {}
        # For one member at a time, as a serializer of its own takes a megabyte.
        self._holder = Team("", 0, 0)
        self.pieces = self._pieces(shared, teams)

    def keep(self, team: Team, members: Iterable[Member | None] = ()) -> None:
        """The team's own fields and board, and those members."""
        if team in self._untouched:
            self._untouched.remove(team)
            self._untouched.update(everyone := list(team.members.values()))
            tables = {name: getattr(team.board, name).copy() for name in _TABLES}
            self._teams[team] = self._json(TEAM.dump_json(team, exclude=_LONG), tables, everyone)
        for member in filter(None, members):
            self._keep_member(member)

    def _keep_member(self, member: Member) -> None:
        if member not in self._untouched:
            return
        self._untouched.remove(member)
        self._holder.members = {member.key: member}
        self._members[member] = TEAM.dump_json(self._holder, include={"members"})[len(b'{"members":{') : -2]

    def _pieces(self, shared: Piece, teams: dict[str, Team | None]) -> Iterator[Piece]:
        yield shared
        for key, team in teams.items():
            if team:
                self.keep(team)
            for text in self._teams.pop(team) if team else [b""]:
                yield key, text

    def _json(self, head: bytes, tables: dict[str, dict[str, Any]], members: list[Member]) -> Iterator[bytes]:
        yield head.removesuffix(b"}}")  # The board is a team's last field, so this leaves both open.
        for name, table in tables.items():
            entries, comma = iter(table.items()), b""
            yield b',"%s":{' % name.encode()
            while page := dict(islice(entries, _PAGE)):
                yield comma + to_json(page)[1:-1]
                comma = b","
            yield b"}"
        yield b'},"members":{'
        for number, member in enumerate(members):
            self._keep_member(member)
            yield (b"," if number else b"") + self._members.pop(member)
        yield b"}}"


def joined(pieces: Iterable[Sequence[Any]]) -> list[Piece]:
    """One for each team."""
    return [(key, b"".join(text for _, text in own)) for key, own in groupby(pieces, itemgetter(0))]
