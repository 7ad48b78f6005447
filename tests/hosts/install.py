"""Installs the hosts pinned in package.json into .hosts/: `python -m tests.hosts.install`."""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

PINS = Path(__file__).with_name("package.json")
HOSTS = Path(__file__).parents[2] / ".hosts"
BIN = HOSTS / "node_modules" / ".bin"
STAMP = HOSTS / "installed.json"
COMMANDS = ("opencode", "claude", "codex", "gemini", "copilot")
SYSTEM_PROGRAMS = ("npm", "node", "tmux", "git")


def installed():
    return (
        STAMP.exists()
        and STAMP.read_bytes() == PINS.read_bytes()
        and all((BIN / command).exists() for command in COMMANDS)
    )


def main():
    if missing := [program for program in SYSTEM_PROGRAMS if not shutil.which(program)]:
        sys.exit(f"The real-host tests need {', '.join(missing)} on PATH. Install and run this again.")
    HOSTS.mkdir(exist_ok=True)
    with (HOSTS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if installed():
            return
        STAMP.unlink(missing_ok=True)
        shutil.copy(PINS, HOSTS)
        npm = subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--no-package-lock"], cwd=HOSTS)
        if npm.returncode:
            sys.exit(f"npm could not install the hosts pinned in {PINS}.")
        shutil.copy(PINS, STAMP)


if __name__ == "__main__":
    main()
