"""`setup`, and the real recipes without a ledger and across worktrees, in a temporary home."""

import json
import os
import shutil
import signal
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentwatchd.connect.recipe import read_settings
from tests.support.commands import LANG, cli
from tests.support.daemon import free_port

pytestmark = pytest.mark.system

HOSTS = ("claude", "codex", "opencode", "gemini", "copilot", "qwen")
# It notes what it is asked, and runs the unit's command.
SYSTEMCTL = """#!/bin/sh
echo "$*" >>"$HOME/../asked"
[ ! -e "$HOME/../no-manager" ] || exit 1
case $2 in
restart)
  $(sed -n 's/^ExecStart=//p' "$HOME/.config/systemd/user/$3") >"$HOME/../log" 2>&1 &
  echo $! >"$HOME/../pid" ;;
reload) kill -HUP "$(cat "$HOME/../pid")" ;;
esac
"""


@pytest.fixture
def user(tmp_path):
    """PATH holds only stand-ins and plain tools, so no real host or service manager is reached."""
    home, tools, project = tmp_path / "home", tmp_path / "tools", tmp_path / "shop"
    for folder in (home, tools, project):
        folder.mkdir()
    for name in ("git", "sed", "cat"):
        (tools / name).symlink_to(shutil.which(name))
    env = {"HOME": str(home), "PATH": str(tools), "LANG": LANG}
    env["AGENTWATCHD_LISTEN"] = f"127.0.0.1:{free_port()}"

    def install(name, script="#!/bin/sh\necho 1.0.0\n"):
        (tools / name).write_text(script)
        (tools / name).chmod(0o755)

    def run(*words, cwd=project, **options):
        return cli(*words, env=env, cwd=cwd, **options)

    def git(*words):
        who = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        subprocess.run([tools / "git", *who, *words], cwd=project, env=env, check=True, capture_output=True)

    install("systemctl", SYSTEMCTL)
    state, config = home / ".local/state/agentwatchd", home / ".config/agentwatchd/agentwatchd.toml"
    yield SimpleNamespace(
        home=home, project=project, state=state, config=config, env=env, install=install, run=run, git=git
    )
    with suppress(FileNotFoundError, ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)


def texts(user, folder=None):
    files = (folder or user.home).rglob("*")
    return {
        file: file.read_text() for file in files if file.is_file() and not file.is_relative_to(user.state)
    }


def save(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def test_a_newcomer_answers_three_questions_and_is_supervised_and_can_do_it_again(user, receiver, tmp_path):
    user.install("claude")
    user.install("opencode")
    url = f"json://127.0.0.1:{receiver.port}/first"
    first = user.run("setup", input=f"d\n\nmy phone\n{url}\ny\n", check=True).stdout
    summary, _, rest = first.partition("Make these changes?")
    assert "create ~/.claude/settings.json: " in summary and " hooks, " in summary
    assert "Codex" not in first and len(summary.splitlines()) < 12
    assert '+  "hooks": {' in rest and "That will not do" in rest and "sent to json-" in rest
    assert "Ready." in rest
    assert [post.body["title"] for post in receiver.posts] == ["agentwatchd: test alert"]
    assert user.config.stat().st_mode & 0o777 == 0o600
    assert "--user enable agentwatchd.service" in (tmp_path / "asked").read_text()

    before = texts(user)
    again = user.run("setup", check=True).stdout
    assert "Claude Code is already connected" in again and "already running" in again and "?" not in again
    assert texts(user) == before

    more = user.run("setup", "--alert", url, "--alert", f"{url}-not", "--json", check=True)
    assert [check["status"] for check in json.loads(more.stdout)["checks"] if check["name"] == "alert"] == [
        "ok"
    ] * 2
    assert tomllib.loads(user.config.read_text())["alerts"]["urls"] == [url, f"{url}-not"]


@pytest.mark.parametrize(
    "written",
    [
        "# Mine\nmode = 'shadow'  # for now",
        "\ufeff# Mine\r\n[alerts]  # for now\r\ndesktop = false\r\n\r\n[policy]\r\nkeep_going = true\r\n",
        "# Mine\nalerts.urls = [\n  'json://127.0.0.1:1/old',  # for now\n]\n",
        "# Mine\nalerts = { desktop = false }  # for now\n",
        (Path(__file__).parents[2] / "config/agentwatchd.toml").read_text(),
    ],
    ids=["no table", "from Windows", "dotted", "inline", "the example"],
)
def test_unattended_the_channel_joins_the_users_own_configuration(user, written, tmp_path):
    save(user.config, written)
    url = "json://me:hunter2@127.0.0.1:1/new"
    done = user.run("setup", "qwen", "--yes", "--no-service", "--alert", url, check=True)
    text = user.config.read_text("utf-8-sig")
    assert tomllib.loads(text)["alerts"]["urls"][-1] == url
    assert all(line[line.index("#") :] in text for line in written.splitlines() if "#" in line)
    assert user.config.stat().st_mode & 0o777 == 0o600
    assert "hunter2" not in done.stdout + done.stderr
    assert "Not ready yet" in done.stdout and "fix: agentwatchd serve" in done.stdout
    assert not (tmp_path / "asked").exists()


def test_a_dry_run_a_no_a_bad_url_and_no_answer_change_nothing(user):
    user.install("codex")
    assert '+  "hooks": {' in user.run("setup", "--dry-run", "--diff", "--alert", "json://127.0.0.1:1").stdout
    assert "left as they are" in user.run("setup", input="n\n\nn\n", check=True).stdout
    assert "--yes" in user.run("setup").stderr
    refused = user.run("setup", "--yes", "--alert", "slak://hunter2")
    assert refused.returncode == 1 and "hunter2" not in refused.stderr
    assert texts(user) == {}


def test_what_goes_wrong_is_named_and_the_rest_is_done(user, tmp_path):
    (tmp_path / "no-manager").touch()
    assert "no host is on PATH" in user.run("setup", "--yes").stderr
    user.install("claude")
    user.install("gemini")
    save(user.home / ".claude/settings.json", "{,")
    done = user.run("setup", "--yes", "--json")
    outcome = json.loads(done.stdout)
    assert (done.returncode, outcome["hosts"]) == (1, ["gemini"])
    assert ".claude/settings.json" in outcome["problems"][0]
    assert "No user service can be started here" in done.stderr
    assert not (user.home / ".config/systemd").exists()


@pytest.mark.parametrize("scope", [(), ("--project",)], ids=["user", "project"])
@pytest.mark.parametrize("connects_again", [False, True])
def test_with_the_state_directory_deleted_disconnect_leaves_nothing_of_ours(user, scope, connects_again):
    user.state = user.home / "Zoë's state"
    user.env["AGENTWATCHD_STATE_DIR"] = str(user.state)
    mine = {"hooks": [{"type": "command", "command": "say done"}]}
    save(settings := user.home / ".claude/settings.json", json.dumps({"hooks": {"Stop": [mine]}}))
    connect = ("setup", *HOSTS, *scope, "--yes", "--no-service")
    user.run(*connect, check=True)
    shutil.rmtree(user.state)
    if connects_again:
        user.run(*connect, check=True)
    kept = [user.run("disconnect", host, *scope, "--yes", "--json", check=True).stdout for host in HOSTS]
    left = texts(user) | texts(user, user.project)
    assert [file for file, text in left.items() if "agentwatchd" in text or "s state" in text] == []
    assert read_settings(settings)["hooks"] == {"Stop": [mine]}
    assert connects_again or "CLAUDE_CODE_ENABLE_TODO_TOOLS" in json.loads(kept[0])["kept"][0]
    assert "not connected" in user.run("disconnect", "claude", "--all").stdout


def test_another_daemons_entries_are_not_taken_for_strays(user):
    user.run("setup", *HOSTS, "--yes", "--no-service", check=True)
    before = texts(user)
    user.env["AGENTWATCHD_STATE_DIR"] = str(user.home / "other")
    for host in HOSTS:
        assert "not connected" in user.run("disconnect", host, "--all", "--yes").stdout
    assert texts(user) == before


def test_a_project_is_connected_in_all_of_its_worktrees(user, tmp_path):
    def covered():
        return set(map(Path, json.loads((user.state / "connected/opencode.json").read_text())["projects"]))

    def doubts():
        checks = json.loads(user.run("doctor", "--json").stdout)["checks"]
        return {each["name"]: each["status"] for each in checks if each["name"] in ("settings", "worktrees")}

    fix, later = tmp_path / "a fix", user.project / "inside/later"
    user.git("init")
    user.git("commit", "--allow-empty", "--message=First")
    user.git("worktree", "add", "--detach", fix)
    user.run("connect", "opencode", "--project", "--yes", check=True)
    assert covered() == {user.project, fix}
    assert (fix / ".opencode/plugins/agentwatchd.js").exists()

    user.git("worktree", "remove", "--force", fix)
    user.git("worktree", "add", "--detach", later)
    assert doubts() == {"settings": "ok", "worktrees": "warn"}
    user.run("connect", "opencode", "--project", "--yes", cwd=later, check=True)
    assert covered() == {user.project, later} and doubts() == {"settings": "ok"}
    assert not fix.exists()

    user.run("disconnect", "opencode", "--project", "--yes", check=True)
    assert (
        list(tmp_path.rglob("agentwatchd.js")) == [] and not (user.state / "connected/opencode.json").exists()
    )
