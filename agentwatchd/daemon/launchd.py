"""The launchd agent, fitted to one installation. Its keys are those of launchd.plist(5)."""

import plistlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from agentwatchd.errors import UserError

LABEL = "agentwatchd"


def log_file() -> Path:
    """Where the daemon's standard error goes, since launchd keeps none."""
    return Path.home() / "Library" / "Logs" / f"{LABEL}.log"


def user_agent(program: Sequence[str], environment: Mapping[str, str]) -> str:
    agent = {
        "Label": LABEL,
        "ProgramArguments": [*program, "serve"],
        "EnvironmentVariables": dict(environment),
        "WorkingDirectory": str(Path.home()),
        "StandardErrorPath": str(log_file()),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": 30,
        "ProcessType": "Interactive",  # Any other is throttled, and a hook waits under a second.
        # 10240 is OPEN_MAX. A core dump would hold tokens and prompts.
        "SoftResourceLimits": {"NumberOfFiles": 10240, "Core": 0},
        "Umask": 0o077,
    }
    try:
        return plistlib.dumps(agent, sort_keys=False).decode()
    except ValueError:
        raise UserError("launchd cannot take a path that holds a control character or is not UTF-8") from None
