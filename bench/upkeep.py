"""What backup, the start-up check and pruning cost: `python -m bench.upkeep [RECORDS]`."""

import signal
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

from agentwatchd.journal.schema import prepare
from tests.support.daemon import DaemonProcess
from tests.support.events import event

BATCH = 5000


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def ingest_while(daemon, going_on):
    times = []
    while going_on(times):
        times.append(timed(lambda: daemon.post(event("runtime_activity"))) * 1000)
    return f"one event takes {statistics.median(times):.1f} ms at the median, {max(times):.0f} ms at most"


def main(records):
    with tempfile.TemporaryDirectory() as folder:
        daemon = DaemonProcess(folder, {"log_level": "error"}).start()
        database = daemon.state_dir / "journal.db"
        try:
            for _ in range(records // BATCH):
                daemon.post(*(event("runtime_activity", id=uuid.uuid4().hex) for _ in range(BATCH)))
            print(f"{records} records, {database.stat().st_size / 1e6:.0f} MB")
            print(f"backup: {timed(lambda: daemon.cli('backup', Path(folder) / 'b.db', check=True)):.2f} s")
            daemon.stop()
            checking = timed(lambda: prepare(database))
            print(f"start-up check: {checking:.2f} s")
            daemon.start()
            print("at rest:", ingest_while(daemon, lambda times: len(times) < 1000))
            daemon.configure({"log_level": "error", "journal": {"retention": "1s"}})
            daemon.process.send_signal(signal.SIGHUP)
            started = time.perf_counter()

            def old_ones_remain(_times):
                return any(each["seq"] <= records for each in daemon.get("/v1/journal", limit=1)["records"])

            latency = ingest_while(daemon, old_ones_remain)
            print(f"pruning all of them: {time.perf_counter() - started:.1f} s; {latency}")
        finally:
            daemon.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500_000)
