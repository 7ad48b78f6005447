"""What is remembered about one of Claude Code's session ids. All of it can be lost and picked up again."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from agentwatchd.core.model.events import Task
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.hosts.claude.layout import Layout, Status, TeamConfig, Teammate, subagent_transcript
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.files.reading import JsonFile, JsonFolder
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.view import SessionView


@dataclass(eq=False)
class Conversation:
    id: str
    pid: int | None = None
    team: str | None = None
    pane_teammate: str | None = None  # Its name, if it is one.
    # Whether its process can be in bypassPermissions mode, which a key switches to without any hook.
    may_bypass: bool | None = None
    is_wakeable: bool = True
    noticed_at: float = field(default_factory=time.time)
    started_at: float | None = None  # If its SessionStart was heard.

    prompt_id: str | None = None
    prompted_at: float = LONG_AGO  # Prompts typed up to here are in the journal.
    escaped_at: float = LONG_AGO  # So is every Esc in the transcript up to here.
    untyped_prompt_at: float = LONG_AGO  # The last prompt that the status file did not call typed.
    finished_calls: Recent[str, None] = field(default_factory=Recent)  # Until their step ends.
    job_owners: Recent[str, str] = field(default_factory=Recent)
    called_tasks: dict[str, Task] | None = None  # From tool calls, for when there are no task files.
    writes_todos: bool = False
    is_limited: bool = False  # Its last turn hit a rate limit, of which the transcript will say more.
    told_limit: seen.Failed | None = None
    leavers: Recent[str, None] = field(default_factory=Recent)  # Subagents whose last calls may be unread.
    has_unread_calls: bool = False

    # From files, with a connection only.
    transcript: Path | None = None
    config: JsonFile[TeamConfig] | None = None
    tasks: JsonFolder[Task | None] | None = None
    status: Status | None = None
    status_seen_at: float | None = None

    def note_mode(self, permission_mode: str) -> None:
        self.may_bypass = self.may_bypass or permission_mode == "bypassPermissions"

    @property
    def lacks_prompt(self) -> bool:
        """Whether the status file shows a typed prompt that the journal does not."""
        return bool(self.status and self.status.prompted_at and self.status.prompted_at > self.prompted_at)

    @property
    def leads(self) -> str | None:
        """The team whose lead it is."""
        return None if self.pane_teammate else self.team

    @property
    def teammates(self) -> dict[str, Teammate]:
        return self.config.value.teammates if self.config and self.config.value else {}


def transcript_of(session: SessionView, main: SessionView, layout: Layout | None) -> Path | None:
    """If it may be read. A run needs no connection, and may have a configuration directory of its own."""
    claimed = subagent_transcript(main.transcript, session.id) if session.parent else session.transcript
    if main.run:
        return Path(claimed) if claimed and claimed.endswith(f"{session.id}.jsonl") else None
    return layout.transcript(claimed) if layout else None


def is_in_process(session: SessionView) -> bool:
    return "/subagents/agent-" in (session.transcript or "")
