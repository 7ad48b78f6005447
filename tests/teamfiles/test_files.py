import json
import os

import anyio
import pytest

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.world import World
from agentwatchd.dispatch.channel import NotSent
from agentwatchd.sessions.files import inbox as inboxes
from agentwatchd.sessions.files.inbox import Inbox
from agentwatchd.sessions.files.reading import JsonFolder
from agentwatchd.sessions.mirroring import mirror
from agentwatchd.sessions.updates import TeamCopy, Teammate


def test_only_what_changed_is_read_again(tmp_path):
    read = []
    folder = JsonFolder(tmp_path, lambda value: read.append(value) or value)
    for name, text in {"10.json": "10", "9.json": "9", ".hidden.json": "0", "9.json.lock": "0"}.items():
        (tmp_path / name).write_text(text)
    folder.refresh()
    (tmp_path / "9.json").write_text("900")
    folder.refresh()
    assert (read, folder.values()) == ([9, 10, 900], [900, 10])
    (tmp_path / "10.json").unlink()
    (tmp_path / "11.json").write_text("11")
    folder.refresh_only([tmp_path / "10.json", tmp_path / "11.json", tmp_path / ".hidden.json", tmp_path])
    assert list(folder.files) == ["9", "11"]


def test_a_broken_file_keeps_its_value_and_is_named_without_its_content(tmp_path):
    folder = JsonFolder(tmp_path, ev.Todo.model_validate)
    file = tmp_path / "1.json"
    file.write_bytes('\ufeff{\r\n"text": "Тест",\r\n\r\n"status": "pending"}\r\n'.encode())
    os.mkfifo(tmp_path / "2.json")
    folder.refresh()
    for broken, cause in [(b'{"text": "secret', "line 1"), (b'{"text": "", "status": "secret"}', "status:")]:
        file.write_bytes(broken)
        folder.refresh()
        assert folder.values() == [ev.Todo(text="Тест", status="pending")]
        assert cause in folder.problems()[str(file)]
        assert "secret" not in folder.problems()[str(file)]
    assert folder.never_read() == {"2"}


def test_text_that_was_cut_inside_an_emoji(tmp_path):
    (tmp_path / "1.json").write_text('"cut \\ud83d"')
    (folder := JsonFolder(tmp_path, str)).refresh()
    assert folder.values() == ["cut \ufffd"]


def test_a_board_is_mirrored_by_its_differences():
    world, copy = World(Rulebook()), TeamCopy("t", "files", [Teammate("ana", "generic", lead=False)], [])
    one, two, three = (ev.Task(id=str(number), status="pending") for number in (1, 2, 3))
    for event in mirror(None, copy._replace(tasks=[one, two, three])):
        world.ingest(event, 1)
    assert mirror(world.team("t"), copy._replace(tasks=[one], unread_tasks={"2"})) == [
        ev.TaskDeleted(team="t", task_id="3")
    ]


async def test_rows_are_added_once_and_others_are_kept(tmp_path):
    inbox = Inbox(tmp_path / "ana.json")
    inbox.path.write_text('[{"text": "привет", "unknown": 1}, 7]')
    inbox.path.chmod(0o640)
    async with anyio.create_task_group() as tasks:
        for number in [*range(10), 3]:
            tasks.start_soon(inbox.append, {"messageId": str(number)})
    rows = json.loads(inbox.path.read_text())
    assert (rows[:2], len(rows)) == ([{"text": "привет", "unknown": 1}, 7], 12)
    assert inbox.holds("3")
    assert inbox.path.stat().st_mode & 0o777 == 0o640
    assert list(tmp_path.iterdir()) == [inbox.path]


@pytest.mark.parametrize("text", ['[{"from": "ana", "te', "{}", ""])
async def test_an_unreadable_inbox_is_never_overwritten(tmp_path, text):
    (path := tmp_path / "ana.json").write_text(text)
    with pytest.raises(NotSent, match="inbox_unreadable"):
        await Inbox(path).append({"messageId": "1"})
    assert (path.read_text(), list(tmp_path.iterdir())) == (text, [path])


async def test_anothers_lock_is_respected(tmp_path, monkeypatch):
    monkeypatch.setattr(inboxes, "LOCK_WAIT", 0.1)
    (lock := tmp_path / "ana.json.lock").mkdir()
    with pytest.raises(NotSent, match="inbox_locked"):
        await Inbox(tmp_path / "ana.json").append({"messageId": "1"})
    assert list(tmp_path.iterdir()) == [lock]


async def test_a_team_that_is_gone_is_not_made_again(tmp_path):
    with pytest.raises(NotSent):
        await Inbox(tmp_path / "team" / "inboxes" / "ana.json").append({"messageId": "1"})
    assert not list(tmp_path.iterdir())
