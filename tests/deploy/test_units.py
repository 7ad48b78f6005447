"""The units under systemd's own checks. None is started."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from agentwatchd.daemon.unit import user_unit
from tests.support.daemon import COMMAND, DaemonProcess, clean_env

UNITS = Path(__file__).parents[2] / "deploy/systemd"
NAME = "agentwatchd.service"


@pytest.fixture
def env(tmp_path):
    (tmp_path / "run").mkdir(mode=0o700)
    return clean_env(tmp_path) | {"XDG_RUNTIME_DIR": str(tmp_path / "run")}


def run(env, *command):
    return subprocess.run(command, env=env, cwd=env["HOME"], capture_output=True, text=True, timeout=120)


def verify(env, unit, scope):
    result = run(env, "systemd-analyze", scope, "verify", unit)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def values(text, key):
    return re.findall(rf"^{key}=(.*)$", text, re.MULTILINE)


def test_the_user_unit_as_shipped(env, tmp_path):
    (program := tmp_path / ".local/bin/agentwatchd").parent.mkdir(parents=True)
    program.symlink_to(COMMAND)
    verify(env, UNITS / "user" / NAME, "--user")


def test_the_system_unit_is_valid_and_hardened(env, tmp_path):
    text = (UNITS / "system" / NAME).read_text()
    (tmp_path / NAME).write_text(text.replace("/opt/agentwatchd/bin/agentwatchd", COMMAND))
    verify(env, tmp_path / NAME, "--system")
    result = run(env, "systemd-analyze", "security", "--offline=true", "--threshold=15", tmp_path / NAME)
    assert result.returncode == 0, result.stdout


def test_install_writes_the_shipped_unit_and_its_command_runs(env, tmp_path):
    daemon = DaemonProcess(tmp_path / "a folder", env=env)
    del env["AGENTWATCHD_CONFIG"]
    result = run(env, COMMAND, "service", "install", "--config", "a folder/agentwatchd.toml")
    assert "systemctl --user enable --now agentwatchd" in result.stdout
    unit = tmp_path / ".config/systemd/user" / NAME
    verify(env, unit, "--user")
    text, shipped = unit.read_text(), (UNITS / "user" / NAME).read_text()
    differing = set(text.splitlines()) ^ set(shipped.splitlines())
    assert {line.split("=")[0] for line in differing} == {"Environment", "ExecStart", "ExecReload"}
    env |= dict(shlex.split(value)[0].split("=", 1) for value in values(text, "Environment"))
    try:
        daemon.start(shlex.split(values(text, "ExecStart")[0]))
        assert run(env, *shlex.split(values(text, "ExecReload")[0])).returncode == 0
    finally:
        daemon.kill()


def test_install_keeps_an_edited_unit_and_writes_no_secret(env, tmp_path):
    env |= {"AGENTWATCHD_TOKEN": "hush-hush", "AGENTWATCHD_STATE_DIR": "state"}
    unit = tmp_path / ".config/systemd/user" / NAME
    shown = run(env, COMMAND, "service", "install", "--dry-run")
    assert "will not see AGENTWATCHD_TOKEN" in shown.stderr and not unit.exists()
    assert values(shown.stdout, "Environment") == [f"AGENTWATCHD_STATE_DIR={tmp_path}/state"]
    assert [run(env, COMMAND, "service", "install").returncode for _ in range(2)] == [0, 0]
    unit.write_text("mine")
    assert "--yes" in run(env, COMMAND, "service", "install").stderr and unit.read_text() == "mine"
    run(env, COMMAND, "service", "install", "--yes")
    assert unit.read_text() == shown.stdout
    described = json.loads(run(env, COMMAND, "service", "install", "--json").stdout)
    assert described == {"file": str(unit), "unit": shown.stdout, "dry_run": False}
    removals = [json.loads(run(env, COMMAND, "service", "uninstall", "--json").stdout) for _ in range(2)]
    assert [each["removed"] for each in removals] == [True, False] and not unit.exists()


def test_odd_paths_reach_systemd_as_they_are(env, tmp_path):
    program, value = tmp_path / "100% $mine 工具" / "python", '/a "b" %h $c\\d\nExecStart=e'
    program.parent.mkdir()
    program.symlink_to(sys.executable)
    (tmp_path / NAME).write_text(user_unit([str(program)], {"AGENTWATCHD_CONFIG": value}))
    verify(env, tmp_path / NAME, "--user")
    dump = run(env | {"SYSTEMD_LOG_LEVEL": "debug"}, "systemd-analyze", "--user", "verify", tmp_path / NAME)
    assert f"Environment: AGENTWATCHD_CONFIG={value}\n" in dump.stdout
