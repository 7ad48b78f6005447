"""Installs the hosts pinned in package.json into .hosts/: `python -m tests.hosts.install`."""

import fcntl
import json
import shutil
import subprocess
import sys
from pathlib import Path

PINS = Path(__file__).with_name("package.json")
HOSTS = Path(__file__).parents[2] / ".hosts"
BIN = HOSTS / "node_modules" / ".bin"
RECEIPT = HOSTS / "node_modules" / ".package-lock.json"  # npm writes it once an install is whole.
COMMANDS = ("opencode", "claude", "codex", "gemini", "copilot", "qwen")
SYSTEM_PROGRAMS = ("npm", "node", "tmux", "git")


def installed():
    """Whether each pinned version is there. Others may be too, so checkouts can share the folder."""
    packages = json.loads(RECEIPT.read_text())["packages"] if RECEIPT.exists() else {}
    return all((BIN / command).exists() for command in COMMANDS) and all(
        packages.get(f"node_modules/{name}", {}).get("version") == version
        for name, version in json.loads(PINS.read_text())["dependencies"].items()
    )


def main():
    if missing := [program for program in SYSTEM_PROGRAMS if not shutil.which(program)]:
        sys.exit(f"The real-host tests need {', '.join(missing)} on PATH. Install and run this again.")
    HOSTS.mkdir(exist_ok=True)
    with (HOSTS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if installed():
            return
        shutil.copy(PINS, HOSTS)
        npm = subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--no-package-lock"], cwd=HOSTS)
        if npm.returncode:
            sys.exit(f"npm could not install the hosts pinned in {PINS}.")


if __name__ == "__main__":
    main()
