"""The same for the files of Claude Code and Agent Teams AI."""

import json
import os
from datetime import UTC, datetime
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.claude.stand_in import CAPTURES, write_json
from tests.robustness.mutating import ODD_TEXTS, anything, damaged, fuzzing
from tests.robustness.watched import Watched, surviving
from tests.support.waiting import wait_for

_serial = count()
NOW = datetime.now(UTC).isoformat()
HISTORY = [
    {"id": "e1", "type": "status_changed", "timestamp": NOW, "to": "completed"},
    {"id": "e2", "type": "review_requested", "timestamp": NOW, "to": "review", "reviewer": "alice"},
    {"id": "e3", "type": "review_started", "timestamp": NOW, "to": "review", "actor": "alice"},
]
TASK = {"id": "1", "subject": "Parser", "status": "in_progress", "owner": "alice", "blockedBy": ["2"]}
REVIEWED = TASK | {
    "id": "2",
    "status": "completed",
    "displayId": "d",
    "historyEvents": HISTORY,
    "metadata": {},
}
CONFIGS = [json.loads(file.read_text()) for file in sorted(CAPTURES.glob("*.config.json"))]
APP_FILES = {
    "teams/T/config.json": CONFIGS[0],
    "teams/T/members.meta.json": {"members": [{"name": "bo-2", "providerId": "codex", "removedAt": None}]},
    "teams/T/kanban-state.json": {"tasks": {"2": {"column": "review", "reviewer": "bo", "movedAt": NOW}}},
    "tasks/T/1.json": TASK | {"needsClarification": "lead"},
    "tasks/T/2.json": REVIEWED,
}
STATUS = {
    "pid": os.getpid(),
    "sessionId": "SESSION",
    "status": "waiting",
    "waitingFor": "permission",
    "statusUpdatedAt": 4e12,
    "promptedAt": 4e12,
    "startedAt": 4e12,
}
SAID = {"type": "assistant", "timestamp": NOW, "message": {"content": "Done", "stop_reason": "end_turn"}}
ESC = {"type": "user", "timestamp": NOW, "message": {"content": [{"text": "[Request interrupted by user"}]}}
CLAUDE_FILES = [
    [config, TASK, STATUS | {"status": status}, last]
    for config in CONFIGS
    for status in ("idle", "busy", "waiting")
    for last in (SAID, ESC)
]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for part in ("app/teams", "app/tasks"):
        (folder / part).mkdir(parents=True)
    connected = {
        "claude": {"config_dir": str(folder / "claude")},
        "agent-teams": {"directory": str(folder / "app")},
    }
    with surviving(folder, connected) as daemon:
        yield daemon


def wait_for_team(daemon, name):
    write_json(daemon.folder / "app/teams" / name / "config.json", {"name": name, "members": [{"name": "a"}]})
    wait_for(lambda: daemon.assert_unharmed() or daemon.http.get(f"/v1/teams/{name}").is_success)


@fuzzing(40)
@given(damaged([[APP_FILES]]), damaged([[APP_FILES]]), anything(APP_FILES), st.sampled_from(list(APP_FILES)))
def test_damaged_files_of_agent_teams(daemon, first, second, rubbish, place):
    team = f"team{next(_serial)}"
    for number, files in enumerate((first[0], second[0], {place: rubbish})):
        for path, content in files.items():
            write_json(daemon.folder / "app" / path.replace("/T/", f"/{team}/"), content)
        wait_for_team(daemon, f"{team}-mark{number}")


@fuzzing(60)
@given(damaged(CLAUDE_FILES).filter(lambda files: len(files) == 4) | damaged(CLAUDE_FILES), st.booleans())
def test_damaged_files_of_claude_code(daemon, files, at_the_start):
    root, session = daemon.folder / "claude", f"{next(_serial):08x}-1"
    team, transcript = f"session-{session[:8]}", root / "projects/p" / f"{session}.jsonl"
    paths = [
        root / "teams" / team / "config.json",
        root / "tasks" / team / "1.json",
        root / "sessions/1.json",
    ]

    def hook(name, **fields):
        common = {"session_id": session, "transcript_path": str(transcript), "cwd": "/p", "source": "resume"}
        assert daemon.send("/v1/hooks/claude", common | {"hook_event_name": name} | fields).is_success

    if not at_the_start:
        hook("UserPromptSubmit")
    for path, content in zip([*paths, transcript], files, strict=False):
        write_json(path, json.loads(json.dumps(content).replace("SESSION", session)))
    for name in ("SessionStart", "UserPromptSubmit", "Stop"):
        hook(name, prompt_id=name)
        hook(name, agent_id=f"alice-{session}", agent_type="alice")
    daemon.assert_unharmed()


def test_a_team_whose_files_pass_a_limit_does_not_stop_the_others(tmp_path):
    write_json(
        tmp_path / "app/teams/big/config.json", {"name": "b", "members": [{"name": n} for n in "abcd"]}
    )
    connected = {"agent-teams": {"directory": str(tmp_path / "app")}}
    with Watched(tmp_path, connected, limits={"members": 3}) as daemon:
        wait_for_team(daemon, "small")
        wait_for(lambda: "limits.members" in str(daemon.get("/v1/hosts")["hosts"]["agent-teams"]))


@pytest.mark.parametrize("moment", [text for text in ODD_TEXTS if text.startswith(("0001", "9999"))])
def test_a_time_at_the_edge_of_the_calendar_in_a_transcript(daemon, moment):
    session = f"{next(_serial):08x}-1"
    transcript = daemon.folder / "claude/projects/p" / f"{session}.jsonl"
    write_json(transcript, ESC | {"timestamp": moment})
    start = {"hook_event_name": "SessionStart", "source": "resume", "transcript_path": str(transcript)}
    assert daemon.send("/v1/hooks/claude", start | {"session_id": session}).is_success
    daemon.assert_unharmed()
