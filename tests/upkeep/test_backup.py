import itertools
import json
import resource
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.daemon import COMMAND, DaemonProcess
from tests.support.events import event, stalled, storm
from tests.support.waiting import wait_for


def backup(daemon, *arguments, **options):
    command = [COMMAND, "backup", *arguments]
    return subprocess.run(command, env=daemon.env, capture_output=True, text=True, **options)


def test_a_backup_under_load_restores_by_the_commands_that_it_prints(start_daemon, tmp_path):
    daemon = start_daemon(journal={"checkpoint_every": 300})
    daemon.post(*stalled(), event("paused"), *storm(time.time(), "bo"))
    before = [daemon.member("t", name) for name in ("ana", "bo")]
    acknowledged, numbers, enough = [], itertools.count(), threading.Event()

    def send(member):
        while not enough.is_set():
            ids = [f"{number}:{part}" for number in [next(numbers)] for part in range(5)]
            daemon.post(*(event("runtime_activity", member, id=each) for each in ids))
            acknowledged.extend(ids)

    file = tmp_path / "Sauvegarde d'été.db"
    with ThreadPoolExecutor(4) as senders:
        sending = senders.map(send, "wxyz")
        try:
            wait_for(lambda: len(acknowledged) > 1000, 60)
            known_before = set(acknowledged)
            result = backup(daemon, file, check=True, umask=0)
        finally:
            enough.set()
        list(sending)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert all(name in result.stdout for name in ("operator.token", "signing.key", "agentwatchd.toml"))
    assert daemon.token.encode() not in file.read_bytes()

    daemon.post(event("resumed", id="too late"))
    daemon.kill()
    commands = [line for line in result.stdout.splitlines() if line.startswith(("  rm", "  install"))]
    subprocess.run(["sh", "-ec", "\n".join(commands)], check=True)
    records = daemon.start().records()
    ids = {record["id"] for record in records if record["type"] == "runtime_activity"}
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
    assert known_before <= ids and not daemon.records("resumed")
    assert len(ids) == 5 * len({each.split(":")[0] for each in ids}), (
        "a request is in it whole, or not at all"
    )
    for was in before:
        now = daemon.member("t", was["member"])
        assert (now["holds"], now["agenda"]) == (was["holds"], was["agenda"])


def test_it_overwrites_nothing_unasked_and_leaves_nothing_half_done(start_daemon, tmp_path):
    daemon = start_daemon()
    daemon.post(*stalled())
    last_seq = daemon.get("/v1/journal")["last_seq"]
    daemon.kill()
    (folder := tmp_path / "backups").mkdir()
    (file := folder / "backup.db").write_text("precious")

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (33_000, 33_000))

    assert "exists" in daemon.cli("backup", file).stderr
    assert "No such file" in daemon.cli("backup", folder / "missing" / "backup.db").stderr
    assert "cannot back up" in backup(daemon, file, "--yes", preexec_fn=fill_disk).stderr
    for own in ("journal.db", "journal.db-wal", "host.token"):
        assert "own files" in daemon.cli("backup", daemon.state_dir / own, "--yes").stderr
    assert (list(folder.iterdir()), file.read_text()) == ([file], "precious")

    assert json.loads(daemon.cli("backup", file, "--yes", "--json").stdout)["last_seq"] == last_seq
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_with_no_journal_it_makes_no_empty_backup(tmp_path):
    result = DaemonProcess(tmp_path).cli("backup", tmp_path / "backup.db")
    assert (result.returncode, "there is no journal" in result.stderr) == (1, True)
    assert not (tmp_path / "backup.db").exists()
