import json
import os
import subprocess
from dataclasses import replace

import pytest

from agentwatchd.connect.recipe import Site
from agentwatchd.errors import UserError
from agentwatchd.hosts.claude import connect as recipe
from agentwatchd.hosts.claude import settings as claude_settings
from agentwatchd.hosts.claude.launch import launch
from agentwatchd.hosts.launcher import Job
from tests.claude.stand_in import write_json

TOOLS_ON = {"env": {recipe.TASK_TOOLS: "1"}}
BYPASSING = {"permissions": {"defaultMode": "bypassPermissions"}}


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(claude_settings, "MANAGED", tmp_path / "managed")
    return Site("claude", "http://127.0.0.1:1", tmp_path / "it's state", tmp_path, "the-token", {})


@pytest.mark.parametrize("token", ["the-token", 'a"b\\c&d'])
def test_the_token_stays_in_its_file(site, token):
    site.token_file.parent.mkdir(parents=True)
    site.token_file.write_text(token)
    helper = recipe.mcp_entry(site)["headersHelper"]
    output = subprocess.check_output(helper, shell=True, env={"PATH": "/usr/bin:/bin"})
    assert json.loads(output) == {"Authorization": f"Bearer {token}"}
    assert site.token not in repr(list(recipe.changes(site)))


@pytest.mark.parametrize(
    ("settings", "live", "problems"),
    [
        (TOOLS_ON, {}, {}),
        ({}, {}, {"agenda": "fail"}),
        (TOOLS_ON, {"unreadable": {"1.json": "not JSON"}}, {"agenda": "warn"}),
        (TOOLS_ON | {"disableAllHooks": True}, {}, {"hooks": "fail"}),
        (TOOLS_ON | {"crossSessionInbound": "refuse"}, {}, {}),
        (TOOLS_ON | BYPASSING, {}, {}),
        (TOOLS_ON, {"unwakeable": 1}, {"wake-up": "fail"}),
    ],
)
def test_doctor(site, settings, live, problems):
    write_json(site.home / ".claude/settings.json", settings)
    assert problems_of(site, live) == problems


def problems_of(site, live):
    return {check.name: check.status for check in recipe.checks(site, live) if check.status != "ok"}


@pytest.mark.parametrize(
    ("file", "content", "problems"),
    [
        ("here/.claude/settings.json", {"disableAllHooks": True}, {"hooks": "fail"}),
        ("open/.claude/settings.local.json", {"disableAllHooks": True}, {"hooks": "fail"}),
        ("other/.claude/settings.json", {"disableAllHooks": True}, {}),
        ("managed/managed-settings.json", {"disableAllHooks": True}, {"hooks": "fail"}),
        ("managed/managed-settings.d/10.json", {"allowManagedHooksOnly": True}, {"hooks": "fail"}),
        ("managed/managed-settings.json", {"allowedMcpServers": []}, {"tools": "warn"}),
        ("managed/managed-mcp.json", {}, {"tools": "warn"}),
    ],
)
def test_doctor_reads_the_settings_of_projects_and_administrators(site, file, content, problems):
    write_json(site.home / ".claude/settings.json", TOOLS_ON)
    write_json(site.home / file, content)
    here = replace(site, env={"PWD": str(site.home / "here")})
    assert problems_of(here, {"directories": [str(site.home / "open")]}) == problems


def test_a_worktree_is_connected_through_its_main_checkout(site):
    main, linked = site.home / "main", site.home / "linked"
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (
        ["init", main],
        ["-C", main, "commit", "--allow-empty", "-m."],
        ["-C", main, "worktree", "add", linked],
    ):
        subprocess.run([*git, *words], env={"PATH": os.environ["PATH"]}, check=True, capture_output=True)
    assert list(recipe.changes(replace(site, project=linked))) == list(
        recipe.changes(replace(site, project=main))
    )


@pytest.mark.parametrize(
    ("connected", "arguments", "adds_hooks"),
    [
        (False, [], True),
        (True, [], False),
        (True, ["--setting-sources", "user,project"], False),
        (True, ["--setting-sources=project"], True),
    ],
)
def test_a_run_has_the_hooks_once(site, tmp_path, connected, arguments, adds_hooks):
    write_json(site.home / ".claude/settings.json", {"permissions": {"allow": [recipe.ALLOW_RULE]}})
    command = launch(Job(["claude", *arguments, "-p", "Go"], 1, tmp_path, site, connected)).command
    assert any(word.startswith("--plugin-dir=") for word in command) == adds_hooks


def test_a_run_without_hooks_is_refused(site, tmp_path):
    with pytest.raises(UserError, match="--bare"):
        launch(Job(["claude", "--bare", "-p", "Go"], 1, tmp_path, site, False))


@pytest.mark.parametrize(
    ("command", "at_terminal", "refused"),
    [
        (["claude", "Go"], True, True),
        (["@anthropic-ai/claude-code@2", "--", "-p"], True, True),
        (["claude", "Go"], False, False),
        (["claude", "--print", "Go"], True, False),
        (["claude", "-cp", "Go"], True, False),
        (["./review.sh"], True, False),
    ],
)
def test_run_refuses_the_terminal_app(site, tmp_path, monkeypatch, command, at_terminal, refused):
    monkeypatch.setattr(os, "isatty", lambda _descriptor: at_terminal)
    job = Job(command, 1, tmp_path, site, False, names_host=command != ["./review.sh"])
    if refused:
        with pytest.raises(UserError, match="agentwatchd connect claude"):
            launch(job)
    else:
        assert launch(job).command[0] == command[0]
