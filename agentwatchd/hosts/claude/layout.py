"""Claude Code's configuration directory. Every path that the adapter uses is made or checked here."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from agentwatchd.core.model.names import Name

LEAD = "team-lead"
TEAM_NAME = re.compile(r"session-[A-Za-z0-9_-]{1,40}")
Seconds = Annotated[float, AfterValidator(lambda milliseconds: milliseconds / 1000)]


class _File(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, allow_inf_nan=False)


class Status(_File):
    """`sessions/PID.json`. It speaks for the whole process, subagents and teammates included."""

    pid: int = Field(gt=0, lt=2**31)
    session_id: str
    cwd: str | None = None
    name: str | None = None
    tmux: str | None = None  # As `session:@window.%pane`.
    pid_domain: str = ""
    started_at: Seconds | None = None
    entrypoint: str = ""
    messaging_socket_path: str | None = None
    status: str | None = None
    waiting_for: str | None = None
    status_updated_at: Seconds = 0
    prompted_at: Seconds | None = None  # Only a prompt that a person typed changes it.

    @property
    def at_rest(self) -> bool:
        return self.status in ("idle", "shell")  # The latter: idle, with a command in the background.

    @property
    def pane(self) -> str | None:
        return self.tmux and self.tmux.rpartition(".")[2]

    @property
    def headless(self) -> bool:
        return self.entrypoint.startswith("sdk")


class Teammate(_File):
    name: Name
    agent_type: str = ""
    backend_type: str = ""
    tmux_pane_id: str = ""
    joined_at: Seconds = 0
    is_active: bool | None = None

    @property
    def in_process(self) -> bool:
        return "in-process" in (self.backend_type, self.tmux_pane_id)


class LeadProcess(_File):
    pid_space: str = ""


class TeamConfig(_File):
    members: list[Teammate] = Field(max_length=1000)
    lead_process: LeadProcess | None = None

    @property
    def teammates(self) -> dict[str, Teammate]:
        return {member.name: member for member in self.members if member.name != LEAD}


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def sessions(self) -> Path:
        return self.root / "sessions"

    def tasks(self, team_or_session: str) -> Path:
        return self.root / "tasks" / _file_name(team_or_session)

    def team_config(self, team: str) -> Path:
        return self.root / "teams" / _file_name(team) / "config.json"

    def inbox(self, team: str, member: str) -> Path | None:
        path = self.team_config(team).with_name("inboxes") / f"{_file_name(member)}.json"
        return self._within("teams", path)

    def transcript(self, claimed: str | None) -> Path | None:
        return self._within("projects", Path(claimed)) if claimed and claimed.endswith(".jsonl") else None

    def find_transcript(self, session_id: str) -> Path | None:
        found = self.root.glob(f"projects/*/{_file_name(session_id)}.jsonl")
        return next(filter(None, (self.transcript(str(path)) for path in found)), None)

    def team_led_by(self, session_id: str) -> str | None:
        """A team is named after its lead's first session. After `/clear`, a file leads back to it."""
        name = f"session-{session_id[:8]}"
        with suppress(OSError, ValueError):
            if (pointer := self.tasks(name) / ".session-list").is_file():
                name = pointer.read_text(encoding="utf-8-sig").strip()
            if TEAM_NAME.fullmatch(name) and self.team_config(name).exists():
                return name
        return None

    def _within(self, folder: str, path: Path) -> Path | None:
        with suppress(OSError, ValueError, RuntimeError):
            if path.is_absolute() and (real := path.resolve()).is_relative_to((self.root / folder).resolve()):
                return real
        return None


def subagent_transcript(transcript: str | None, agent_id: str) -> str | None:
    return transcript and f"{transcript.removesuffix('.jsonl')}/subagents/agent-{_file_name(agent_id)}.jsonl"


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", name)
