"""`kill -9` at random moments under load: `python -m tests.reliability.crashes COUNT`."""

import itertools
import random
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import httpx2

from tests.support.daemon import COMMAND, DaemonProcess
from tests.support.events import event, stalled
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

CONFIG = {"policy": {"settle": "20ms", "idle_grace": "50ms"}, "journal": {"checkpoint_every": 500}}


def crash(folder, count, seed=1):
    """Each member stalls once and never wakes, so a second id for it would be a repeated nudge."""
    chance, numbers = random.Random(seed), itertools.count()
    acknowledged, members = set(), set()

    def send(stopped):
        with suppress(httpx2.TransportError):
            while not stopped.is_set():
                number = next(numbers)
                stalls = stalled(f"m{number}", f"team-{number % 50}") if number % 5 == 0 else []
                noise = [event("runtime_activity", f"busy-{number % 20}", "noise")] * 10
                events = [each | {"id": f"{number}-{index}"} for index, each in enumerate(stalls + noise)]
                daemon.post(*events)
                acknowledged.update(each["id"] for each in events)
                members.update([f"m{number}"] if stalls else [])

    with closing(Receiver()) as receiver:
        receiver.answer = lambda _: time.sleep(chance.random() / 20) or chance.choice([200, 200, 200, 503])
        delivery = {"webhook": receiver.url, "first_retry": "20ms", "max_retry": "100ms", "attempts": 100}
        daemon = DaemonProcess(folder, CONFIG | {"delivery": delivery, "log_level": "error"})
        for number in range(count):
            if number % 10 == 9:  # During start-up.
                with subprocess.Popen([COMMAND, "serve"], env=daemon.env, stderr=subprocess.DEVNULL) as early:
                    time.sleep(chance.uniform(0.4, 1.2))
                    early.kill()
                continue
            daemon.start()
            stopped = threading.Event()
            senders = [threading.Thread(target=send, args=(stopped,)) for _ in range(4)]
            for sender in senders:
                sender.start()
            time.sleep(chance.uniform(0.05, 0.8))
            daemon.kill()
            stopped.set()
            for sender in senders:
                sender.join()
            # Read-only, so that the next start has the same recovery to do.
            with closing(sqlite3.connect(f"file:{daemon.state_dir}/journal.db?mode=ro", uri=True)) as db:
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

        def delivered():
            return {post.body["member"] for post in receiver.posts if post.status == 200}

        with daemon:
            wait_for(lambda: members <= delivered(), 300, "every stalled member to be nudged")
            stored = {record.get("id") for record in daemon.records()}
    ids = defaultdict(set)
    for post in receiver.posts:
        ids[post.body["member"]].add(post.body["id"])
    assert members, "no load got through"
    assert not acknowledged - stored, "acknowledged events are lost"
    assert all(len(each) == 1 for each in ids.values()), "a nudge was repeated under a new id"
    return (
        f"{count} kills: {len(acknowledged):,} events acknowledged and kept, {len(ids):,} nudges, one id each"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(crash(Path(folder), int(sys.argv[1])))
