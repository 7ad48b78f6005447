import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from agentwatchd.dispatch.channel import NotSent
from agentwatchd.hosts.agent_teams.inbox import app_lock
from agentwatchd.sessions.files.inbox import Inbox

pytestmark = pytest.mark.anyio


async def test_a_thousand_appends_racing_another_process_lose_and_repeat_nothing(tmp_path):
    path = tmp_path / "ana.json"
    command = [sys.executable, Path(__file__).with_name("rival.py"), path, "1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as rival:
        rival.stdout.readline()
        for number in [*range(1000), 0, 999]:
            await Inbox(path, app_lock).append({"messageId": f"ours-{number}"})
    ids = [row["messageId"] for row in json.loads(path.read_text())]
    assert sorted(ids) == sorted(f"{who}-{number}" for who in ("ours", "rival") for number in range(1000))
    assert len({each[:4] for each in ids[:1000]}) == 2, "the writers did not overlap"
    assert [each.name for each in tmp_path.iterdir()] == ["ana.json"]


@pytest.mark.parametrize("holder", ["a directory", "a live process", "a dead process"])
async def test_only_an_abandoned_lock_is_cleared(tmp_path, monkeypatch, holder):
    monkeypatch.setattr("agentwatchd.sessions.files.inbox.LOCK_WAIT", 0.5)
    lock = tmp_path / "ana.json.lock"
    with subprocess.Popen(["true"]) as gone:
        pid = os.getpid() if holder == "a live process" else gone.pid
    lock.mkdir() if holder == "a directory" else lock.write_text(f"{pid}\n{int(time.time() - 60) * 1000}\n")
    with suppress(NotSent):
        await Inbox(tmp_path / "ana.json", app_lock).append({"messageId": "1"})
    assert (lock.exists(), (tmp_path / "ana.json").exists()) == (
        holder != "a dead process",
        holder == "a dead process",
    )
