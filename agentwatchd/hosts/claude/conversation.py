"""What is remembered about one of Claude Code's session ids. All of it can be lost and picked up again."""

from dataclasses import dataclass, field
from pathlib import Path

from agentwatchd.core.model.events import Task
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.hosts.claude.layout import Status, TeamConfig, Teammate
from agentwatchd.sessions.files.reading import JsonFile, JsonFolder
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.view import SessionView


@dataclass(eq=False)
class Conversation:
    id: str
    pid: int | None = None
    team: str | None = None
    pane_teammate: str | None = None  # Its name, if it is one.
    permission_mode: str | None = None

    prompt_id: str | None = None
    prompted_at: float = LONG_AGO  # Prompts typed up to here are in the journal.
    escaped_at: float = LONG_AGO  # So is every Esc in the transcript up to here.
    untyped_prompt_at: float = LONG_AGO  # The last prompt that the status file did not call typed.
    finished_calls: Recent[str, None] = field(default_factory=Recent)  # Until their step ends.
    job_owners: Recent[str, str] = field(default_factory=Recent)
    called_tasks: dict[str, Task] | None = None  # From tool calls, for when there are no task files.
    writes_todos: bool = False

    # From files, with a connection only.
    transcript: Path | None = None
    config: JsonFile[TeamConfig] | None = None
    tasks: JsonFolder[Task | None] | None = None
    status: Status | None = None
    status_seen_at: float | None = None

    @property
    def leads(self) -> str | None:
        """The team whose lead it is."""
        return None if self.pane_teammate else self.team

    @property
    def teammates(self) -> dict[str, Teammate]:
        return self.config.value.teammates if self.config and self.config.value else {}


def is_in_process(session: SessionView) -> bool:
    return "/subagents/agent-" in (session.transcript or "")
