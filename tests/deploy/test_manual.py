"""The README's commands, in a copy of the checkout, and the manual's links."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.daemon import COMMAND, clean_env, free_port
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.timeout(900)
def test_the_readmes_commands_work_in_a_fresh_copy(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    install, *commands = (line for block in blocks for line in block.splitlines())
    copy, home = tmp_path / "agentwatchd", tmp_path / "home"
    shutil.copytree(
        ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "tests", "__pycache__")
    )
    home.mkdir()
    installing = {name: value for name, value in os.environ.items() if not name.startswith("AGENTWATCHD_")}
    installing |= {f"PIPX_{name}": str(home / name) for name in ("HOME", "MAN_DIR")}
    installing |= {"PIPX_BIN_DIR": str(home / "bin"), "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", install], cwd=copy, env=installing, check=True)  # It needs pip's settings.
    shutil.rmtree(copy)  # What was installed must not lean on it.
    (home / "bin/claude").write_text("#!/bin/sh\necho 2.1.358\n")  # A stand-in, which only knows its version.
    (home / "bin/claude").chmod(0o755)
    env = clean_env(home) | {
        "PATH": f"{home}/bin:/usr/bin:/bin",
        "AGENTWATCHD_LISTEN": f"127.0.0.1:{free_port()}",
    }

    def shell(script):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=home, env=env, input="y\n\n", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "nudge" in shell("agentwatchd demo").lower()
    log = tmp_path / "serve.log"
    with log.open("w") as file:  # With a daemon running, `setup` installs no service.
        daemon = subprocess.Popen([home / "bin/agentwatchd", "serve"], env=env, stderr=file)
    try:
        wait_for(lambda: '"ready"' in log.read_text(), 60)
        output = shell("\n".join(commands))
    finally:
        daemon.terminate()
        daemon.wait()
    assert "agentwatchd" in (home / ".claude/settings.json").read_text()
    assert "make test" in output


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_each_test_that_the_manual_names_exists():
    named = re.findall(r"`([\w/]+\.py)::(\w+)`", (ROOT / "docs/reliability.md").read_text())
    assert named
    for file, name in named:
        assert f"def {name}(" in (ROOT / "tests" / file).read_text(), f"{file}::{name}"
