"""Stands in for Gemini CLI: `gemini CODE` runs Python code that fires the hooks in its settings."""

import json
import os
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

HOME = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
SETTINGS = json.loads((HOME / ".gemini/settings.json").read_text())
SESSION = str(uuid.uuid4())


def fire(event, **fields):
    now = datetime.now(UTC).isoformat()
    payload = {"hook_event_name": event, "session_id": SESSION, "cwd": str(Path.cwd()), "timestamp": now}
    [group] = SETTINGS["hooks"][event]
    command = ["sh", "-c", group["hooks"][0]["command"]]
    return json.loads(subprocess.check_output(command, input=json.dumps(payload | fields), text=True) or "{}")


def todo(status):
    shown = {"todos": [{"description": "Écrire", "status": status}]}
    fire("AfterTool", tool_name="write_todos", tool_response={"returnDisplay": shown})


def stop(words="Step one is done. Now I will do step two."):
    """Ends the turn, and returns how many nudges that took."""
    nudges = 0
    while fire("AfterAgent", prompt_response=words):
        nudges += 1
    return nudges


def spin():
    while fire("BeforeModel").get("continue", True):
        pass


def wait():
    print("waiting", os.getpid(), SETTINGS["mcpServers"]["agentwatchd"]["url"], flush=True)
    while not Path("go").exists():
        time.sleep(0.02)


fire("SessionStart")
fire("BeforeAgent")
exec(sys.argv[1])
