"""What is done differently on macOS, with the platform's name and its system calls stood in for."""

import errno
import fcntl
import os
import plistlib
import sqlite3
import sys
from pathlib import Path

import platformdirs
import pytest
from platformdirs.macos import MacOS
from typer.testing import CliRunner

from agentwatchd.cli.service import service
from agentwatchd.config import load_settings
from agentwatchd.daemon.launchd import user_agent
from agentwatchd.dispatch.notifiers import AlertText, notifiers
from agentwatchd.errors import UserError
from agentwatchd.journal.backup import back_up
from agentwatchd.journal.schema import migrate
from agentwatchd.journal.store import open_store
from agentwatchd.settings.sections import AlertSettings

LIBRARY = "Library/Application Support/agentwatchd"


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("XDG_", "AGENTWATCHD_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(platformdirs, "PlatformDirs", MacOS)
    return tmp_path


def write(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def on_macos(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        return CliRunner().invoke(service, arguments)


def test_the_documented_paths_are_used(home):
    write(home / ".config/agentwatchd/agentwatchd.toml", 'mode = "shadow"')
    settings = load_settings()
    assert (settings.mode, settings.state_dir) == ("shadow", home / ".local/state/agentwatchd")


@pytest.mark.parametrize("kept", ["journal.db", "host.token", "connected/claude.json"])
def test_state_that_the_first_release_left_stays_in_use(home, kept):
    write(home / LIBRARY / kept)
    (home / ".local/state/agentwatchd").mkdir(parents=True)
    assert load_settings().state_dir == home / LIBRARY


def test_so_does_the_file_that_it_read(home):
    write(home / LIBRARY / "agentwatchd.toml", 'mode = "shadow"')
    write(home / ".config/agentwatchd/agentwatchd.toml", 'mode = "active"')
    settings = load_settings()
    assert (settings.mode, settings.state_dir) == ("shadow", home / ".local/state/agentwatchd")


def test_the_xdg_variables_outrank_both(home, monkeypatch):
    write(home / LIBRARY / "agentwatchd.toml", 'mode = "shadow"')
    write(home / LIBRARY / "journal.db")
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(home / "xdg"))
    settings = load_settings()
    assert (settings.mode, settings.state_dir) == ("active", home / "xdg/agentwatchd")


def test_install_writes_an_agent_without_secrets_and_uninstall_removes_it(home, monkeypatch):
    write(config := home / "a <b> & 工具.toml")
    monkeypatch.setenv("AGENTWATCHD_TOKEN", "hush-hush")
    file = home / "Library/LaunchAgents/agentwatchd.plist"
    shown = on_macos("install", "--config", str(config), "--dry-run")
    assert "will not see AGENTWATCHD_TOKEN" in shown.stderr and not file.exists()

    said = on_macos("install", "--config", str(config)).stdout
    assert f"launchctl bootstrap gui/{os.getuid()} {file}\n" in said
    assert file.read_text() == shown.stdout
    agent = plistlib.loads(file.read_bytes())
    assert f"launchctl kill HUP gui/{os.getuid()}/{agent['Label']}\n" in said
    assert agent["ProgramArguments"] == [sys.executable, "-P", "-m", "agentwatchd", "serve"]
    assert agent["EnvironmentVariables"] == {"AGENTWATCHD_CONFIG": str(config)}
    assert (agent["KeepAlive"], agent["Umask"]) == ({"SuccessfulExit": False}, 63)
    assert Path(agent["StandardErrorPath"]) == home / "Library/Logs/agentwatchd.log"

    assert "--yes" in str(on_macos("install").exception)
    assert f"launchctl bootout gui/{os.getuid()}/agentwatchd" in on_macos("uninstall").stdout
    assert not file.exists()


def test_a_path_that_a_property_list_cannot_hold_is_refused():
    with pytest.raises(UserError, match="control character"):
        user_agent(["python"], {"AGENTWATCHD_CONFIG": "/a\x1bb"})


async def test_a_notifications_text_is_not_part_of_its_script(tmp_path, monkeypatch):
    write(tool := tmp_path / "osascript", f'#!/bin/sh\nprintf "%s\\0" "$@" > {tmp_path}/shown')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("agentwatchd.dispatch.notifiers.sys", type("sys", (), {"platform": "darwin"}))
    text = AlertText("-e", '" & (do shell script "id") & "\nЯ')
    assert await notifiers(AlertSettings())["desktop"].send(text, 20) == "sent"
    option, script, *arguments, _ = (tmp_path / "shown").read_text().split("\0")
    assert (option, arguments) == ("-e", ["--", text.title, text.body])
    assert script.startswith("on run argv\n")  # As in osascript(1). `words` is a class in AppleScript.


async def test_each_connection_that_writes_the_journal_flushes_the_drive(tmp_path, monkeypatch):
    pragmas, found = ("synchronous", "fullfsync", "checkpoint_fullfsync"), []

    class Connection(sqlite3.Connection):
        def close(self):
            found.append([self.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas])
            super().close()

    connect = sqlite3.connect

    def connect_watched(path, **options):
        return connect(path, **options | ({} if "mode=ro" in str(path) else {"factory": Connection}))

    monkeypatch.setattr(sqlite3, "connect", connect_watched)
    async with open_store(tmp_path / "journal.db"):
        pass
    assert found == [[2, 1, 1]] * 2  # The migrations' and the writer's.


@pytest.mark.parametrize("refusal", [None, errno.ENOTSUP, errno.EIO])
def test_a_backup_flushes_the_drive_where_it_can(tmp_path, monkeypatch, refusal):
    flushed, target = [], tmp_path / "backup.db"

    def full_fsync(descriptor, command):
        flushed.append((os.fstat(descriptor).st_ino, command))
        if refusal:
            raise OSError(refusal, os.strerror(refusal))

    migrate(tmp_path / "journal.db")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_fsync)
    if refusal == errno.EIO:
        with pytest.raises(UserError, match="Input/output error"):
            back_up(tmp_path / "journal.db", target, replace=False)
        assert not target.exists()
    else:
        back_up(tmp_path / "journal.db", target, replace=False)
        assert flushed == [(target.stat().st_ino, 51), (tmp_path.stat().st_ino, 51)]
