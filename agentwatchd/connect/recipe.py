"""What a host's recipe is made of. A whole one, as hosts/example/connect.py:

    def changes(site: Site) -> Iterator[Change]:
        folder = site.project / ".example" if site.project else site.folder("EXAMPLE_HOME", ".example")
        settings = folder / "settings.json"
        yield SetKey(settings, ("mcpServers", SERVER_NAME), {"url": site.mcp_url})
        for event in ("Stop", "PreToolUse"):
            yield AddItem(settings, ("hooks", event), {"command": site.hook_command, "timeout": 2})

    RECIPE = Recipe(title="Example", changes=changes, program="example", tested_version="1.2.3")

A recipe only describes. It writes nothing itself, and needs no code to undo or to verify its changes.
"""

import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from agentwatchd.connect import forwarder
from agentwatchd.connect.changes import AddItem, Change, SetKey, WriteFile
from agentwatchd.connect.documents import read_settings
from agentwatchd.core.model.traits import SERVER_NAME

__all__ = [
    "SERVER_NAME",
    "AddItem",
    "Change",
    "Check",
    "Recipe",
    "SetKey",
    "Site",
    "WriteFile",
    "read_settings",
]


@dataclass(frozen=True)
class Site:
    """Where a host is being connected. Recipes take the home and the environment from here alone."""

    host: str
    url: str
    state_dir: Path
    home: Path
    token: str = field(repr=False)
    """The host token. Prefer `token_file` where the host can read one."""
    env: Mapping[str, str] = field(repr=False)
    project: Path | None = None
    """The project's directory under `--project`; None for all of the user's sessions."""
    directory: Path | None = None
    """The value of `--dir`, for a recipe that takes it."""

    @property
    def mcp_url(self) -> str:
        return f"{self.url}/mcp"

    @property
    def token_file(self) -> Path:
        """A 0600 file with the host token and no newline, there for as long as the host is connected."""
        return self.state_dir / "hooks" / f"{self.host}.token"

    @property
    def forwarder(self) -> Path:
        return self.state_dir / "hooks" / f"{self.host}.sh"

    @property
    def hook_command(self) -> str:
        """The shell command for every hook. A new port or token does not change it, so its trust lasts."""
        return forwarder.command(self.forwarder)

    @property
    def headers_command(self) -> str:
        """Prints the MCP headers as JSON, so that no settings file and no command line holds the token."""
        script = r's/[\"]/\\&/g; s/.*/{"Authorization": "Bearer &"}/'
        return shlex.join(["sed", script, str(self.token_file)])

    def folder(self, variable: str, default: str) -> Path:
        """The directory that an environment variable names, or else `default` under the home directory."""
        return Path(self.env.get(variable) or self.home / default).absolute()

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.env.get("PATH"))

    def would_commit(self, file: Path) -> bool:
        """Whether `file` could end up in a repository. `connect` refuses to put the token in such a file."""
        real = file.resolve()
        if git := self.which("git"):
            folder = next(parent for parent in real.parents if parent.is_dir())
            asked = [git, "-C", str(folder), "check-ignore", "--quiet", str(real)]
            status = subprocess.run(asked, env=self.env, capture_output=True, check=False).returncode
            if status in (0, 1):  # Anything else: not in a repository.
                return status == 1
        return self.project is not None and real.is_relative_to(self.project)


@dataclass(frozen=True)
class Check:
    """One line of `doctor`. `fail` is a broken link and sets the exit code; `warn` does not."""

    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str = ""


@dataclass(frozen=True)
class Recipe:
    title: str
    changes: Callable[[Site], Iterable[Change]]
    details: Callable[[Site], Mapping[str, Any]] = lambda site: {}
    """What the daemon's adapter needs to know: the content of STATE_DIR/connected/HOST.json."""
    advice: Callable[[Site], Iterable[str]] = lambda site: ()
    """What the user must do by hand, printed after `connect`."""
    checks: Callable[[Site, Mapping[str, Any]], Iterable[Check]] = lambda site, live: ()
    """The host's own checks. `live` is its entry in `GET /v1/hosts`, empty while the daemon is down."""
    program: str | None = None
    """The executable whose `--version` is compared with `tested_version`."""
    tested_version: str | None = None
    uses_forwarder: bool = True
    """Whether to install the script that `Site.hook_command` runs."""
    takes_project: bool = True
    takes_directory: bool = False


def all_but(tools: Iterable[str]) -> str:
    """A hook's matcher for every other tool."""
    return f"^(?!({'|'.join(tools)})$)"


def check_mcp_lists(settings: Mapping[str, Any], file: Path) -> Iterator[Check]:
    """For a host whose settings can list the servers that are allowed, or excluded."""
    lists = mcp if isinstance(mcp := settings.get("mcp"), dict) else {}
    allowed, excluded = lists.get("allowed"), lists.get("excluded")
    if (allowed and SERVER_NAME not in allowed) or SERVER_NAME in (excluded or ()):
        fix = f"let mcp.allowed and mcp.excluded in {file} admit {SERVER_NAME}"
        yield Check("tools", "fail", "the MCP server is shut out, so the agent cannot report", fix)
