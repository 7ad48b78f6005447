"""What `connect` of release 0.1.0 made, for every host, is undone by today's `disconnect`.

Each fixture is a home directory before and after that release's `connect`, with its path as @HOME@.
"""

import json
import stat
from hashlib import sha256
from pathlib import Path

import pytest

from tests.support.commands import clean_env, cli
from tests.support.daemon import free_port

HOSTS = ("claude", "codex", "gemini", "copilot", "opencode", "agent-teams")
LEDGER = "state/connect-ledger.json"


def digest(text):
    return sha256(text.encode()).hexdigest()


def unpack(entries, home):
    """The ledger's digests follow the texts, which change with the home's path."""
    stored = {name: entry["text"] for name, entry in entries.items() if "text" in entry}
    texts = {name: text.replace("@HOME@", str(home)) for name, text in stored.items()}
    for name in stored.keys() - {LEDGER}:
        texts[LEDGER] = texts[LEDGER].replace(digest(stored[name]), digest(texts[name]))
    for name, entry in entries.items():
        if name in texts:
            (home / name).write_bytes(texts[name].encode())
        else:
            (home / name).mkdir()
        (home / name).chmod(int(entry["mode"], 8))


def users_entries(home):
    """In the fixtures' form, without the daemon's own directory."""
    return {
        str(path.relative_to(home)): {"mode": f"{stat.S_IMODE(path.stat().st_mode):o}"}
        | ({"text": path.read_bytes().decode()} if path.is_file() else {})
        for path in home.rglob("*")
        if not path.is_relative_to(home / "state")
    }


@pytest.fixture(params=["fresh", "lived-in"])
def before(request, tmp_path):
    """Makes `tmp_path` the connected home, and gives what it held before."""
    file = Path(__file__).with_name("fixtures") / f"connect-0.1.0-{request.param}.json"
    home = json.loads(file.read_bytes())
    unpack(home["connected"], tmp_path)
    return home["before"]


@pytest.fixture
def run(tmp_path):
    own = {"AGENTWATCHD_STATE_DIR": str(tmp_path / "state"), "AGENTWATCHD_LISTEN": f"127.0.0.1:{free_port()}"}
    env = clean_env(tmp_path) | own
    return lambda *words: json.loads(cli(*words, "--yes", "--json", env=env, cwd=tmp_path, check=True).stdout)


def assert_disconnects_cleanly(run, home, before):
    for host in HOSTS:
        assert (home / f"state/connected/{host}.json").exists()
        outcome = run("disconnect", host, "--all")
        assert (outcome["kept"], outcome["remaining"]) == ([], [])
    assert users_entries(home) == before
    assert [*home.glob("state/hooks/*"), *home.glob("state/connected/*")] == []


def test_disconnect_gives_back_the_users_files_byte_for_byte(run, tmp_path, before):
    assert users_entries(tmp_path) != before
    assert_disconnects_cleanly(run, tmp_path, before)


@pytest.mark.system
def test_so_it_does_after_todays_connect_has_renewed_them(run, tmp_path, before):
    for host in HOSTS:
        run("connect", host)
    assert_disconnects_cleanly(run, tmp_path, before)
