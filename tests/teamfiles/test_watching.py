import shutil
import threading
from pathlib import Path

import anyio
import pytest
from watchdog.events import FileCreatedEvent

from agentwatchd.sessions.files.watching import Watcher
from tests.portability import fsevents


@pytest.fixture(params=["inotify", "fsevents"])
def kernel(request, monkeypatch):
    if request.param == "fsevents":
        fsevents.install(monkeypatch)


async def until_changed(watcher, path):
    with anyio.fail_after(20):
        while path not in await watcher.changes():
            pass


async def settle(watcher):
    while await watcher.changes(0.2):
        pass


async def test_a_directory_may_come_and_go(kernel, tmp_path):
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


async def test_a_file_is_followed_through_renames_and_its_neighbours_are_not(kernel, tmp_path):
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
async def test_depth(kernel, tmp_path, recursive):
    (deep := tmp_path / "team" / "1.json").parent.mkdir()
    with Watcher(recursive=recursive) as watcher:
        watcher.follow([tmp_path])
        await settle(watcher)
        deep.write_text("{}")
        assert (deep in await watcher.changes(20 if recursive else 0.3)) == recursive


@pytest.mark.parametrize("recursive", [False, True])
async def test_a_new_subdirectory_is_seen_in_a_home_that_is_a_link(kernel, tmp_path, recursive):
    (tmp_path / "private").mkdir()
    (home := tmp_path / "home").symlink_to("private")
    with Watcher(recursive=recursive) as watcher:
        watcher.follow([tasks := home / "tasks"])
        for folder in (tasks, tasks / "team"):
            await settle(watcher)
            folder.mkdir()
            await until_changed(watcher, folder)
        await settle(watcher)
        (file := (tasks / "team" if recursive else tasks) / "1.json").write_text("{}")
        assert await watcher.changes(20) == ({file} if recursive else {file, tasks})


async def test_a_followed_link_may_be_pointed_elsewhere(kernel, tmp_path):
    with Watcher() as watcher:
        watcher.follow([link := tmp_path / "tasks"])
        for name in ("one", "two"):
            (target := tmp_path / "dotfiles" / name).mkdir(parents=True)
            await settle(watcher)
            link.unlink(missing_ok=True)
            link.symlink_to(target)
            await until_changed(watcher, link)
            await settle(watcher)
            (target / "1.json").write_text("{}")
            await until_changed(watcher, link / "1.json")


async def test_a_file_is_told_under_each_name_that_is_followed(kernel, tmp_path):
    (file := tmp_path / "dotfiles" / "config.json").parent.mkdir()
    (link := tmp_path / "config.json").symlink_to(file)
    with Watcher() as watcher:
        watcher.follow([file, link])
        await settle(watcher)
        file.write_text("{}")
        assert await watcher.changes(20) == {file, link}


async def test_fsevents_may_spell_a_directory_otherwise(monkeypatch, tmp_path):
    fsevents.install(monkeypatch)
    with Watcher() as watcher:
        watcher.follow([folder := tmp_path / "caf\u00e9"])
        await settle(watcher)
        watcher.dispatch(FileCreatedEvent(str(tmp_path / "Cafe\u0301" / "A.json")))
        assert await watcher.changes(20) == {folder, folder / "A.json"}


async def test_old_news_of_a_directorys_creation_does_not_renew_its_watch_for_ever(monkeypatch, tmp_path):
    fsevents.install(monkeypatch)
    monkeypatch.setattr(fsevents.Stream, "tells_history", True)
    with Watcher() as watcher, anyio.fail_after(20):
        watcher.follow([tmp_path])
        await settle(watcher)


async def test_a_stream_that_cannot_start_is_reported(monkeypatch, tmp_path):
    def refuse(*_):
        raise SystemError("Cannot start fsevents stream")

    fsevents.install(monkeypatch)
    monkeypatch.setattr(fsevents.Stream, "run", refuse)
    with Watcher() as watcher:
        watcher.follow([tmp_path / "config.json"])
        assert watcher.unwatchable == {tmp_path}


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
