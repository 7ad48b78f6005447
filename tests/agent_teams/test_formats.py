import json
import subprocess

import pytest

from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.world import World
from agentwatchd.hosts.agent_teams.files import TeamFiles
from agentwatchd.hosts.agent_teams.roster import active_members
from agentwatchd.sessions.mirroring import mirror
from tests.support.daemon import COMMAND, clean_env

REQUESTED = ("review_requested", {"to": "review", "reviewer": "Bo"})
STARTED = ("review_started", {"to": "review", "actor": "team-lead"})
SENT_BACK = [("review_changes_requested", {"to": "needsFix"}), ("status_changed", {"to": "pending"})]
UUID = "3FA2B9F4-0000-4000-8000-000000000000"


def agendas(app):
    world, files = World(Rulebook()), TeamFiles(app.root, "pay")
    files.refresh()
    for event in mirror(None, files.copy()):
        world.fold(event, 0)
    return {
        m.key: [item.obligation or item.reason for item in m.agenda] for m in world.members() if m.agenda.size
    }


@pytest.mark.parametrize(
    ("status", "history", "card", "owed"),
    [
        ("completed", [], None, {}),
        ("odd", [], None, {"ana": ["owned_pending_task"]}),
        ("completed", [REQUESTED], None, {"bo": ["review_pickup_required"]}),
        ("completed", [REQUESTED, STARTED], None, {"bo": ["review_in_progress"]}),
        ("completed", [STARTED], None, {"team-lead": ["review_in_progress"]}),
        ("completed", [], {"column": "review", "reviewer": "bo"}, {"bo": ["review_in_progress"]}),
        ("completed", [], {"column": "review", "reviewer": "ana"}, {"team-lead": ["self_review_invalid"]}),
        ("in_progress", [], {"column": "approved"}, {}),
        ("pending", [REQUESTED, *SENT_BACK], {"column": "review"}, {"ana": ["review_changes_requested"]}),
        ("pending", [REQUESTED, *SENT_BACK, SENT_BACK[1]], None, {"ana": ["owned_pending_task"]}),
        ("in_progress", [REQUESTED], None, {"ana": ["owned_in_progress_task"]}),
    ],
)
def test_history_and_cards_decide_whose_turn_it_is(app, status, history, card, owed):
    app.team("team-lead", "Ana", "bo")
    app.task("1", status, history=history)
    app.write("teams/pay/kanban-state.json", {"tasks": {"1": card and card | {"movedAt": "2026-08-01"}}})
    assert agendas(app) == owed


def test_a_dependency_is_found_by_id_or_by_one_display_id(app):
    app.team("team-lead", "ana", "bo")
    app.task(UUID, "completed")
    app.task(2, blockedBy=[" #3fa2b9f4", ""])
    app.task("3", "completed", displayId="twin")
    app.task("4", "completed", displayId="twin")
    app.task("5", "deleted")
    app.task("6", owner="bo", blockedBy=["twin"])
    app.task("7", owner="bo", blockedBy=["5"])
    app.task("8", owner="bo", metadata={"_internal": True})
    assert agendas(app) == {
        "ana": ["owned_in_progress_task"],
        "team-lead": ["task_has_broken_dependency"] * 2,
    }


def test_the_meta_file_is_laid_over_the_roster():
    config = [
        {"name": "user"},
        {"name": "Ana", "removedAt": 1},
        {"name": "bo"},
        {"name": "cy", "model": "gpt-6"},
    ]
    meta = [
        {"name": "ana"},
        {"name": "ana-2"},
        {"name": "BO", "removedAt": 1},
        {"name": "di", "agentType": "lead"},
    ]
    members = active_members({"members": config}, {"members": meta})
    assert [(each.name, each.host, each.lead) for each in members] == [
        ("ana", "claude", False),
        ("cy", "codex", False),
        ("di", "claude", True),
    ]


def test_the_agenda_command_reads_files_as_windows_saves_them_and_reports_a_bad_one(app, tmp_path):
    app.team("Zoë", name="Pay")
    app.team("ana", name="gone", deletedAt="2026-08-01")
    task = {"id": 1, "subject": "解析器", "owner": "ZOË"}
    app.write(
        "tasks/Pay/1.json",
        json.dumps(task, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
    )
    app.write("tasks/Pay/2.json", b'{\n"id": ')
    command = [COMMAND, "agenda", app.root, "--json"]
    done = subprocess.run(command, env=clean_env(tmp_path), capture_output=True, text=True, check=True)
    item = {
        "task": "1",
        "subject": "解析器",
        "kind": "work",
        "reason": "owned_pending_task",
        "review_obligation": None,
    }
    assert json.loads(done.stdout) == {"pay": {"zoë": [item]}}
    assert "2.json: not JSON" in done.stderr
    assert "line 2" in done.stderr
