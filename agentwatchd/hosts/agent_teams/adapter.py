"""Follows the directory, seats other hosts' sessions in its teams, and routes nudges to its inboxes."""

import re
from collections import defaultdict
from pathlib import Path

import anyio

from agentwatchd.core.limits import OverLimit
from agentwatchd.core.model.names import name_key
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.hosts.agent_teams.files import APP, TeamFiles, is_team_name, team_names
from agentwatchd.hosts.agent_teams.inbox import InboxChannel
from agentwatchd.sessions.adapter import Adapter, HostContext, Json
from agentwatchd.sessions.files.watching import Watcher
from agentwatchd.sessions.updates import Sighting
from agentwatchd.sessions.view import Seat

_CLAUDE_CODES_OWN = re.compile(r"session-[0-9a-f]{8}")  # They share the directory.


class AgentTeams(Adapter):
    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._teams: dict[str, TeamFiles] = {}  # By directory name.
        self._problems: dict[str, dict[str, str]] = {}

    async def run(self) -> None:
        if self.context.connection is None:
            return
        root = Path(self.context.connection["directory"])
        with self.tracker.assignment.consulting(self._seat), Watcher(recursive=True) as watcher:
            watcher.follow([root / "teams", root / "tasks"])
            while True:
                await self._follow(root, await watcher.changes())

    async def _follow(self, root: Path, changed: set[Path]) -> None:
        by_team: dict[str, set[Path]] = defaultdict(set)
        for path in changed:
            by_team["".join(path.relative_to(root).parts[1:2])].add(path)
        if everything := bool(by_team.pop("", None)):  # teams/ or tasks/ itself is new or replaced.
            mirrored = self.tracker.copied_teams(APP)
            by_team |= {name: set() for name in (*team_names(root), *mirrored) if name not in by_team}
        for name, paths in by_team.items():
            if is_team_name(name) and not _CLAUDE_CODES_OWN.fullmatch(name):
                whole = everything or name not in self._teams
                team = self._teams.setdefault(name, TeamFiles(root, name)) if whole else self._teams[name]
                if whole or any(map(team.depends_on, paths)):
                    await self._mirror(team, None if whole else paths)

    async def _mirror(self, team: TeamFiles, changed: set[Path] | None) -> None:
        await anyio.to_thread.run_sync(team.refresh, changed)
        self._problems[team.name] = team.problems()
        try:
            if team.is_readable or not self.tracker.has_team(team.name):  # Else the journal's copy is better.
                await self.tracker.apply([team.copy()])
        except OverLimit as error:
            self._problems[team.name][str(team.folder)] = str(error)
        if not team.members and not self._problems[team.name]:
            del self._teams[team.name], self._problems[team.name]

    def _seat(self, host: str, sighting: Sighting) -> Seat | None:
        """The lead by its recorded session; anyone else only if the host and directory fit nobody else."""
        fits = []
        for team in self._teams.values():
            for member in team.members:
                if member.lead and team.lead_session == sighting.session:
                    return Seat(team.name, member.name)
                if (member.host, member.cwd) == (host, sighting.cwd):
                    fits.append(Seat(team.name, member.name))
        return fits[0] if len(fits) == 1 else None

    def board_channel(self, target: Target) -> Channel | None:
        """Only a name from the roster becomes a file's name."""
        team = self._teams.get(target.team)
        if team is None or target.board_source != team.source:
            return None
        name = next(
            (each.name for each in team.members if name_key(each.name) == name_key(target.member)), "/"
        )
        return None if "/" in name else InboxChannel(team.folder / "inboxes" / f"{name.lower()}.json")

    def details(self) -> Json:
        unreadable = {path: cause for problems in self._problems.values() for path, cause in problems.items()}
        return {"teams": len(self._teams), "unreadable": unreadable}


ADAPTER = AgentTeams
