"""Claude Code's own settings, as they are in force in a directory."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentwatchd.connect.recipe import read_settings

MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


def managed_files() -> list[Path]:
    return [MANAGED / "managed-settings.json", *sorted(MANAGED.glob("managed-settings.d/*.json"))]


def files_in_force(config_dir: Path, project: Path | None) -> list[Path]:
    """Each overrides those before it."""
    files = [config_dir / "settings.json"]
    if project:
        local = (folder / ".claude" / "settings.local.json" for folder in (project, repository_of(project)))
        files += [project / ".claude" / "settings.json", *dict.fromkeys(local)]
    return files + managed_files()


def merged(files: list[Path]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for settings in map(read_settings, files):
        for key, value in settings.items():
            nested = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = result[key] | value if nested else value
    return result


def repository_of(project: Path) -> Path:
    """The main checkout, under which Claude Code files what is local to any of a repository's worktrees."""
    root = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), project)
    with suppress(OSError, ValueError):
        own = root / (root / ".git").read_text().removeprefix("gitdir:").strip()
        shared = (own / (own / "commondir").read_text().strip()).resolve()
        return shared.parent if shared.name == ".git" else shared
    return root
