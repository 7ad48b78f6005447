import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from agentwatchd import __version__
from agentwatchd.cli import make_app
from tests.support.daemon import COMMAND, DaemonProcess, clean_env
from tests.support.events import event

MANUAL = Path(__file__).parents[2] / "docs" / "commands.md"
# They have no result to print, or are steps of a set-up that a person reads.
WITHOUT_JSON = {"serve", "run", "service", "connect", "disconnect"}


def registered():
    return get_command(make_app()).commands


def leaves(command):
    return list(getattr(command, "commands", {"": command}).values())


def test_the_manual_lists_every_command_and_only_real_options():
    table = MANUAL.read_text(encoding="utf-8").split("\n## ")[0]
    rows = re.findall(r"^\| `([a-z-]+)(.*?)` \|", table, re.MULTILINE)
    commands = registered()
    assert {name for name, _ in rows} == set(commands)
    for name, usage in rows:
        options = {
            option
            for leaf in leaves(commands[name])
            for param in leaf.params
            for option in param.opts + param.secondary_opts
        }
        assert set(re.findall(r"--[a-z][a-z-]*", usage)) <= options, name
        for subcommand in getattr(commands[name], "commands", ()):
            assert any(subcommand in text for each, text in rows if each == name), (name, subcommand)


def test_every_command_with_a_result_takes_json():
    for name, command in registered().items():
        for leaf in leaves(command) if name not in WITHOUT_JSON else ():
            assert any("--json" in param.opts for param in leaf.params), name


def test_version(tmp_path):
    output = subprocess.check_output([COMMAND, "--version"], env=clean_env(tmp_path), text=True)
    assert output == f"agentwatchd {__version__}\n"


@pytest.mark.parametrize(
    "command",
    ["status", "status --watch", "tail", "export", "report", "pause --all", "ignore /"]
    + [f"{verb} t" for verb in ("explain", "nudge", "pause", "resume", "reset", "dismiss", "attach")],
)
def test_one_clear_line_when_the_daemon_is_not_running(tmp_path, command):
    never_started = DaemonProcess(tmp_path)
    done = never_started.cli(*command.split())
    assert (done.returncode, done.stdout) == (3, "")
    assert done.stderr == (
        f"agentwatchd: no daemon is running at {never_started.url}; start one with `agentwatchd serve`\n"
    )


@pytest.mark.parametrize("command", ["status", "explain", "tail", "nudge", "task", "report", "attach"])
def test_short_commands_import_no_heavy_library(command):
    code = f"import sys, agentwatchd.cli as cli; cli.make_app({command!r}); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"mcp", "starlette", "uvicorn", "httpx2", "aiosqlite", "structlog", "rich.console"}


def test_bash_completes_commands_teams_and_members(start_daemon):
    daemon = start_daemon()
    daemon.post(*(event("member_joined", name, "pay") for name in ("ana", "小明", "$(date)", "two words")))

    def complete(*words):
        script = """
            eval "$(_AGENTWATCHD_COMPLETE=source_bash agentwatchd)"
            COMP_WORDS=(agentwatchd "$@") COMP_CWORD=$#
            _agentwatchd_completion agentwatchd
            echo "${COMPREPLY[@]}"
        """
        done = subprocess.run(
            ["bash", "-c", script, "-", *words], env=daemon.env, capture_output=True, text=True
        )
        assert done.stderr == ""
        return done.stdout.split()

    assert complete("exp") == ["explain", "export"]
    assert complete("nudge", "p") == ["pay", "pay/ana", "pay/小明"]
    assert complete("status", "") == complete("task", "list", "p") == ["pay"]
    daemon.stop()
    assert complete("nudge", "p") == []
