"""Stands in for `claude -p`: each start plays the next part of plot.json, and tells the daemon in events."""

import json
import os
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

RUN, starts = os.environ["AGENTWATCHD_RUN"], Path("starts.jsonl")
with starts.open("a") as log:
    print(json.dumps({"arguments": sys.argv[1:], "input": sys.stdin.read(), "at": time.time()}), file=log)
parts = json.loads(Path("plot.json").read_text())
part = parts[min(len(starts.read_text().splitlines()), len(parts)) - 1]

opening = [{"type": "session_started", "run": RUN, "headless": True}, {"type": "turn_started"}]
events = [each | {"team": RUN, "member": "ana", "session": RUN} for each in opening + part["events"]]
headers = {"Authorization": f"Bearer {os.environ['TEST_TOKEN']}"}
urlopen(Request(os.environ["TEST_URL"] + "/v1/events", json.dumps(events).encode(), headers)).close()
print(part["output"], flush=True)
time.sleep(part["lingers"])
sys.exit(part["code"])
