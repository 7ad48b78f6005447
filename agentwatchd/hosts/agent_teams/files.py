"""A directory of `teams/` and `tasks/`, read as one team."""

from collections.abc import Collection
from pathlib import Path

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import MAX_NAME, name_key, printable
from agentwatchd.hosts.agent_teams import roster, tasks
from agentwatchd.hosts.agent_teams.values import an_object, text
from agentwatchd.sessions.files.reading import JsonFile, JsonFolder
from agentwatchd.sessions.updates import TeamCopy, Teammate

APP = "Agent Teams AI"


def team_names(root: Path) -> list[str]:
    names = (config.parent.name for config in root.glob("teams/*/config.json"))
    return sorted(filter(is_team_name, names))


def is_team_name(name: str) -> bool:
    return bool(name_key(name)) and not name.startswith(".") and printable(name)[:MAX_NAME] == name


class TeamFiles:
    def __init__(self, root: Path, name: str) -> None:
        self.name, self.folder = name, root / "teams" / name
        self._config = JsonFile(self.folder / "config.json", an_object)
        self._meta = JsonFile(self.folder / "members.meta.json", an_object)
        self._cards = JsonFile(self.folder / "kanban-state.json", tasks.parse_cards)
        self._tasks: JsonFolder[tasks.TaskFile | None] = JsonFolder(root / "tasks" / name, tasks.parse_task)
        self._singles = (self._config, self._meta, self._cards)
        self.source = f"{APP} ({self._tasks.path})"
        self.members: list[roster.Teammate] = []
        self._board: list[ev.Task] = []

    @property
    def lead_session(self) -> str:
        return text((self._config.value or {}).get("leadSessionId"))

    def depends_on(self, path: Path) -> bool:
        own = (self.folder, self._tasks.path, *(file.path for file in self._singles))
        return path in own or (path.parent == self._tasks.path and path.suffix == ".json")

    def refresh(self, changed: Collection[Path] | None = None) -> None:
        """Read what has changed; without a list, find that out from each file's size and time."""
        for file in self._singles:
            file.refresh(changed or ())
        if changed is None or self._tasks.path in changed:
            self._tasks.refresh(changed or ())
        else:
            self._tasks.refresh_only([path for path in changed if path.parent == self._tasks.path])
        config = self._config.value
        active = config is not None and roster.is_active(config)
        self.members = roster.active_members(config, self._meta.value or {}) if config and active else []
        files = [file for file in self._tasks.values() if file]
        self._board = list(tasks.board(files, self._cards.value or {})) if active else []

    def problems(self) -> dict[str, str]:
        return {
            str(file.path): file.problem for file in self._singles if file.problem
        } | self._tasks.problems()

    @property
    def is_readable(self) -> bool:
        return not any(file.problem and file.value is None for file in self._singles)

    def copy(self) -> TeamCopy:
        members = [Teammate(each.name, each.host, each.lead) for each in self.members]
        return TeamCopy(self.name, self.source, members, self._board, self._tasks.never_read(), shadow=True)
