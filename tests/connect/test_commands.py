"""`connect`, `disconnect` and `doctor` on a made-up host, in a temporary home."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from agentwatchd import hosts
from agentwatchd.cli import connecting, examining
from agentwatchd.connect import files
from agentwatchd.connect.recipe import read_settings
from agentwatchd.errors import UserError
from agentwatchd.hosts.spec import HostSpec

pytestmark = pytest.mark.system

TOKEN = "host-token-0123456789abcdef0123456789"
RECIPE = """
from agentwatchd.connect.recipe import *

def changes(site):
    folder = (site.project or site.home) / ".example"
    yield AddItem(folder / "settings.json", ("hooks", "Stop"), {"command": site.hook_command})
    yield SetKey(folder / "settings.json", ("env", "TODOS"), "1")
    yield WriteFile(folder / "plugins" / "ours.js", f"// {site.url}")
    entry = {"url": site.mcp_url, "auth": site.token}
    yield SetKey((site.directory or site.home) / ".example" / "config.toml", ("mcp", SERVER_NAME), entry)

RECIPE = Recipe(
    title="Example",
    changes=changes,
    details=lambda site: {"config_dir": site.home / ".example"},
    advice=lambda site: ["Trust the hooks."],
    checks=lambda site, live: [Check("trust", "fail" if live.get("untrusted") else "ok", "hooks", "trust")],
    program="example",
    tested_version="1.2.3",
    takes_directory=True,
)
"""
SETTINGS = '\ufeff{\r\n  // mine\r\n  "env": {\r\n    "API_KEY": "sk-mine",\r\n    "TODOS": "0",\r\n  },\r\n}'


@pytest.fixture
def user(tmp_path, monkeypatch, closed_url):
    home, project, state, tools = (tmp_path / name for name in ("hôme", "project", "state", "tools"))
    for folder in (home, project, tools):
        folder.mkdir()
    (folder := tmp_path / "hosts" / "example").mkdir(parents=True)
    (folder / "connect.py").write_text(RECIPE)
    (tools / "example").write_text("#!/bin/sh\necho example 1.2.3\n")
    (tools / "example").chmod(0o755)
    monkeypatch.setattr(hosts, "__path__", [*hosts.__path__, str(folder.parent)])
    monkeypatch.setitem(connecting.HOSTS, "example", HostSpec("example"))
    path = f"{tools}:{os.environ['PATH']}"
    for name in list(os.environ):
        monkeypatch.delenv(name)
    env = {"PATH": path, "HOME": home, "AGENTWATCHD_STATE_DIR": state, "AGENTWATCHD_HOST_TOKEN": TOKEN}
    for name, value in env.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("AGENTWATCHD_TOKEN", "operator-token")
    monkeypatch.chdir(project)
    app = typer.Typer()
    for command in (connecting.connect, connecting.disconnect, examining.doctor):
        app.command()(command)

    def use(url):
        monkeypatch.setenv("AGENTWATCHD_LISTEN", url.removeprefix("http://"))

    use(closed_url)
    yield SimpleNamespace(
        run=lambda *args, answer="": CliRunner().invoke(app, args, input=answer, catch_exceptions=False),
        use=use,
        home=home,
        project=project,
        state=state,
        tools=tools,
        settings=home / ".example/settings.json",
        config=home / ".example/config.toml",
        marker=state / "connected/example.json",
    )
    for module in ("example", "example.connect"):
        sys.modules.pop(f"{hosts.__name__}.{module}", None)


def save(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode())


def tree(root):
    return {
        path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in sorted(root.rglob("*"))
    }


def test_on_a_fresh_home_disconnect_leaves_nothing(user):
    output = user.run("connect", "example", answer="y\n").output
    assert "Trust the hooks." in output
    assert "agentwatchd serve" in output
    assert json.loads(user.marker.read_text()) == {"config_dir": str(user.home / ".example")}
    assert read_settings(user.settings)["env"] == {"TODOS": "1"}
    user.run("disconnect", "example", "--yes")
    assert tree(user.home) == {}
    assert not user.marker.exists()
    assert not [file for file, (_, content) in tree(user.state).items() if content and "hooks" in file.parts]


def test_existing_files_come_back_byte_for_byte(user):
    save(user.home / "dotfiles/settings.json", SETTINGS)
    save(user.config, "model = 'm'  # mine")
    user.config.chmod(0o664)
    user.settings.symlink_to("../dotfiles/settings.json")
    user.settings.chmod(0o640)
    before = tree(user.home)

    user.run("connect", "example", "--yes")
    connected = tree(user.home)
    assert user.settings.is_symlink()
    assert user.settings.stat().st_mode & 0o777 == 0o640
    assert "No file needs to change" in user.run("connect", "example").output
    assert tree(user.home) == connected
    user.run("disconnect", "example", "--yes")
    assert tree(user.home) == before


def test_the_token_is_never_shown_and_only_its_owner_can_read_it(user, monkeypatch):
    save(user.settings, SETTINGS)
    save(user.config, "")
    output = user.run("connect", "example", "--yes").output
    holders = [
        mode for mode, content in (tree(user.home) | tree(user.state)).values() if TOKEN in str(content)
    ]
    assert {mode & 0o777 for mode in holders} == {0o600}
    monkeypatch.setenv("AGENTWATCHD_HOST_TOKEN", TOKEN[::-1])
    output += user.run("connect", "example", "--yes").output
    output += user.run("disconnect", "example", "--yes").output
    assert '+    "TODOS": "1",' in output
    assert not [secret for secret in (TOKEN, TOKEN[::-1], "sk-mine") if secret in output]


def test_a_dry_run_and_a_refusal_change_nothing(user):
    assert '+    "TODOS": "1"' in user.run("connect", "example", "--dry-run").output
    for answer in ("n\n", ""):
        with pytest.raises(UserError, match="nothing was changed"):
            user.run("connect", "example", answer=answer)
    assert tree(user.home) == {}
    assert not user.marker.exists()


def test_later_changes_survive_a_second_connect_and_disconnect(user, daemon):
    save(user.settings, SETTINGS)
    user.run("connect", "example", "--yes")
    save(user.settings, user.settings.read_bytes().decode().replace("// mine", '"theme": "dark",'))
    save(user.config, user.config.read_text() + "timeout = 5\n\n[mcp.theirs]\nurl = 'u'\n")
    user.use(daemon.url)
    user.run("connect", "example", "--yes")
    assert read_settings(user.config)["mcp"]["agentwatchd"]["url"] == f"{daemon.url}/mcp"
    assert len(read_settings(user.settings)["hooks"]["Stop"]) == 1
    user.run("disconnect", "example", "--yes")
    assert user.settings.read_bytes().decode() == SETTINGS.replace("// mine", '"theme": "dark",')
    assert read_settings(user.config) == {"mcp": {"theirs": {"url": "u"}}}
    assert [path for path, _, _ in daemon.requests] == ["/v1/hosts/reload"] * 2


def test_what_the_user_set_before_or_changed_since_stays(user):
    save(user.settings, '{"env": {"TODOS": "1"}}')
    user.run("connect", "example", "--yes")
    user.run("connect", "example", "--project", "--yes")
    theirs, plugin = user.project / ".example/settings.json", user.home / ".example/plugins/ours.js"
    save(theirs, theirs.read_text().replace('"1"', '"2"'))
    save(plugin, "// edited")
    output = user.run("disconnect", "example", "--all", "--yes").output
    assert read_settings(user.settings) == {"env": {"TODOS": "1"}}
    assert read_settings(theirs) == {"env": {"TODOS": "2"}}
    assert plugin.read_text() == "// edited"
    assert f"keep env.TODOS in {theirs}" in output
    assert f"keep {plugin}" in output


def test_a_file_that_the_user_deleted_is_not_brought_back(user):
    save(user.settings, SETTINGS)
    user.run("connect", "example", "--yes")
    user.settings.unlink()
    user.run("disconnect", "example", "--yes")
    assert not user.settings.exists()


def test_scopes_share_entries_until_the_last_goes(user, daemon):
    user.run("connect", "example", "--project", "--yes")
    assert json.loads(user.marker.read_text())["projects"] == [str(user.project)]
    user.use(daemon.url)
    user.run("connect", "example", "--yes")
    assert "projects" not in json.loads(user.marker.read_text())
    assert f"still connected for {user.project}" in user.run("disconnect", "example", "--yes").output
    assert read_settings(user.config)["mcp"]["agentwatchd"]["url"] == f"{daemon.url}/mcp"
    assert daemon.url in (user.state / "hooks/example.sh").read_text()
    assert user.marker.exists()
    user.run("disconnect", "example", "--project", "--yes")
    assert tree(user.home) == tree(user.project) == {}
    assert not user.marker.exists()


def test_with_json_the_diff_and_the_question_stay_off_standard_output(user):
    created = {"file": str(user.settings), "action": "create"}
    dry = json.loads(user.run("connect", "example", "--json", "--dry-run").stdout)
    assert dry["dry_run"] and created in dry["files"] and tree(user.home) == {}
    done = user.run("connect", "example", "--json", "--yes")
    assert f"create {user.settings}" in done.stderr and TOKEN not in done.output
    outcome = json.loads(done.stdout)
    assert created in outcome["files"] and outcome["advice"][0] == "Trust the hooks."
    elsewhere = json.loads(user.run("disconnect", "example", "--project", "--json").stdout)
    assert (elsewhere["files"], elsewhere["remaining"]) == ([], ["all projects"])
    gone = user.run("disconnect", "example", "--json", answer="y\n")
    assert "Make these changes?" in gone.stderr
    assert created | {"action": "remove"} in json.loads(gone.stdout)["files"]


def test_the_directory_option_is_remembered(user):
    user.run("connect", "example", "--dir", str(user.tools), "--yes")
    assert (user.tools / ".example/config.toml").exists()
    assert "No file needs to change" in user.run("connect", "example").output


def test_the_token_goes_into_a_project_only_where_git_ignores_it(user):
    args = ("connect", "example", "--project", "--dir", ".", "--yes")
    with pytest.raises(UserError, match="could be committed"):
        user.run(*args)
    subprocess.run(["git", "init", "-q"], check=True)
    with pytest.raises(UserError, match="could be committed"):
        user.run(*args)
    Path(".gitignore").write_text("config.toml\n")
    user.run(*args)
    assert TOKEN in Path(".example/config.toml").read_text()


@pytest.mark.parametrize("content", [b"a = 1\nb = \n", b"a = 1\nb = '\xe9'\n"])
def test_one_bad_file_stops_everything(user, content):
    save(user.config, "")
    user.config.write_bytes(content)
    before = tree(user.home)
    with pytest.raises(UserError, match=r"config\.toml: .*line 2"):
        user.run("connect", "example", "--yes")
    assert tree(user.home) == before


def test_a_failed_write_takes_back_the_earlier_ones(user, monkeypatch):
    save(user.settings, SETTINGS)
    before, replace = tree(user.home), files._replace

    def full_disk(file, content):
        if file == user.config:
            raise OSError(28, "No space left on device")
        replace(file, content)

    monkeypatch.setattr(files, "_replace", full_disk)
    with pytest.raises(UserError, match="No space left"):
        user.run("connect", "example", "--yes")
    assert tree(user.home) == before
    assert "not connected" in user.run("disconnect", "example").output


def test_an_unknown_host_is_told_the_known_ones(user):
    with pytest.raises(UserError, match=r"choose from .*copilot, example, gemini"):
        user.run("connect", "nope")


def diagnose(user, *args):
    result = user.run("doctor", "--json", *args)
    checks = json.loads(result.stdout)["checks"]
    assert all(check["fix"] for check in checks if check["status"] != "ok")
    return result.exit_code, {check["name"]: check["status"] for check in checks if check["status"] != "ok"}


def test_doctor_names_each_broken_link(user, daemon):
    def live(limits=(), **view):
        answer = {"hosts": {"example": view}, "limits_reached": limits}
        daemon.replies["/v1/hosts"] = (200, json.dumps(answer).encode())

    def alerts_go_to(*channels):
        daemon.replies["/v1/alerts"] = (200, json.dumps({"channels": channels}).encode())

    assert diagnose(user, "example") == (1, {"daemon": "fail", "settings": "fail"})
    user.use(daemon.url)
    user.run("connect", "example", "--yes")
    daemon.replies["/mcp"] = (200, b'{"result": {"serverInfo": {}}}')
    live(connected=True, last_event_at="2027-01-01T00:00:00Z")
    alerts_go_to()
    assert diagnose(user) == (0, {"alert": "warn"})
    alerts_go_to({"name": "slack", "failing": True})
    assert diagnose(user) == (1, {"alert": "fail"})
    alerts_go_to({"name": "slack", "failing": False})
    assert diagnose(user) == (0, {})

    live(connected=True, last_event_at="2027-01-01T00:00:00Z", crashes=1)
    assert diagnose(user) == (0, {"adapter": "warn"})
    live(["teams"], connected=True, last_event_at="2027-01-01T00:00:00Z", crashes=9)
    assert diagnose(user) == (1, {"adapter": "fail", "limits": "fail"})
    assert "raise limits.teams" in user.run("doctor").output
    live(connected=True, last_event_at="2027-01-01T00:00:00Z")

    channels = [{"name": "desktop", "ok": True}, {"name": "slack", "ok": False}]
    daemon.replies["/v1/alerts/test"] = (200, json.dumps({"channels": channels}).encode())
    assert diagnose(user, "--test-alert") == (1, {"alert": "fail"})

    live(connected=True, last_event_at=None)
    (user.tools / "example").write_text("#!/bin/sh\necho 2.0.0\n")
    assert diagnose(user) == (0, {"events": "warn", "version": "warn"})

    live(connected=False, untrusted=True)
    daemon.replies["/mcp"] = (401, b"{}")
    save(user.settings, "{}")
    broken = dict.fromkeys(["token", "settings", "trust", "events"], "fail")
    assert diagnose(user) == (1, broken | {"version": "warn"})
    assert "fix: agentwatchd connect example" in user.run("doctor").output
