import shutil
import threading
from pathlib import Path

import anyio
import pytest

from agentwatchd.sessions.files.watching import Watcher


async def until_changed(watcher, path):
    with anyio.fail_after(20):
        while path not in await watcher.changes():
            pass


async def settle(watcher):
    while await watcher.changes(0.2):
        pass


async def test_a_directory_may_come_and_go(tmp_path):
    folder = tmp_path / "a" / "b" / "tasks"
    with Watcher() as watcher:
        watcher.follow([folder])
        for _ in range(3):
            await settle(watcher)
            folder.mkdir(parents=True)
            await until_changed(watcher, folder)
            await settle(watcher)
            (folder / "1.json").write_text("{}")
            await until_changed(watcher, folder / "1.json")
            shutil.rmtree(tmp_path / "a")


async def test_a_file_is_followed_through_renames_and_its_neighbours_are_not(tmp_path):
    file = tmp_path / "config.json"
    with Watcher() as watcher:
        watcher.follow([file])
        await settle(watcher)
        (tmp_path / "new").write_text("{}")
        assert await watcher.changes(0.2) == set()
        (tmp_path / "new").replace(file)
        await until_changed(watcher, file)
        await settle(watcher)
        file.read_text()
        assert await watcher.changes(0.2) == set()


@pytest.mark.parametrize("recursive", [False, True])
async def test_depth(tmp_path, recursive):
    (deep := tmp_path / "team" / "1.json").parent.mkdir()
    with Watcher(recursive=recursive) as watcher:
        watcher.follow([tmp_path])
        await settle(watcher)
        deep.write_text("{}")
        assert (deep in await watcher.changes(20 if recursive else 0.3)) == recursive


async def test_more_directories_than_a_user_has_inotify_instances(tmp_path):
    folders = [tmp_path / str(number) for number in range(200)]
    for folder in folders:
        folder.mkdir()
    with Watcher() as watcher:
        watcher.follow(folders)
        assert not watcher.unwatchable


async def test_no_thread_wakes_at_rest(tmp_path):
    def switches(threads):
        files = [Path(f"/proc/self/task/{thread.native_id}/status") for thread in threads]
        return [line for file in files for line in file.read_text().splitlines() if "ctxt_switches" in line]

    others = set(threading.enumerate())
    with Watcher() as watcher:
        watcher.follow([tmp_path])
        await settle(watcher)
        threads = list(set(threading.enumerate()) - others)
        before = switches(threads)
        await anyio.sleep(1.5)
        assert before
        assert switches(threads) == before
