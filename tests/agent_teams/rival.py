"""A second writer that follows the app's lock protocol: `rival.py INBOX COUNT`."""

import json
import os
import sys
import time
from pathlib import Path

inbox = Path(sys.argv[1])
lock, draft = inbox.with_name(inbox.name + ".lock"), inbox.with_name(".tmp.rival")
print("ready", flush=True)
for number in range(int(sys.argv[2])):
    while True:
        try:
            with lock.open("x") as file:
                file.write(f"{os.getpid()}\n{int(time.time() * 1000)}\n")
            break
        except FileExistsError:
            time.sleep(0.001)
    rows = json.loads(inbox.read_text()) if inbox.exists() else []
    draft.write_text(json.dumps([*rows, {"messageId": f"rival-{number}"}]))
    draft.replace(inbox)
    lock.unlink()
    time.sleep(0.005)
