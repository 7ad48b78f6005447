import json
import os
import subprocess

import pytest

from agentwatchd.connect.recipe import Site
from agentwatchd.errors import UserError
from agentwatchd.hosts.claude import connect as recipe
from agentwatchd.hosts.claude.launch import launch
from agentwatchd.hosts.launcher import Job
from tests.claude.stand_in import write_json

TOOLS_ON = {"env": {recipe.TASK_TOOLS: "1"}}
BYPASSING = {"permissions": {"defaultMode": "bypassPermissions"}}


@pytest.fixture
def site(tmp_path):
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
        (TOOLS_ON | {"crossSessionInbound": "refuse"}, {}, {"wake-up": "fail"}),
        (TOOLS_ON | BYPASSING, {}, {"wake-up": "fail"}),
        (TOOLS_ON, {"bypassing": 1}, {"wake-up": "fail"}),
        (TOOLS_ON | BYPASSING | {"crossSessionInbound": "accept"}, {"bypassing": 1}, {}),
    ],
)
def test_doctor(site, settings, live, problems):
    write_json(site.home / ".claude/settings.json", settings)
    assert {
        check.name: check.status for check in recipe.checks(site, live) if check.status != "ok"
    } == problems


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
