"""The git branch of a session's directory, read from `HEAD`: starting git would cost a process each."""

import re
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import anyio

from agentwatchd.core.present.places import Place

PATIENCE = 0.5  # A view does without its branches rather than wait for a slow disk.
_HEAD = re.compile(r"ref: refs/heads/([^.].*)|([0-9a-f]{7})[0-9a-f]{33,57}")
_reading = threading.Lock()  # A mount that hangs keeps one thread, not one for each view.


async def fill_branches(places: Iterable[Place]) -> None:
    """Set each place's `branch`. Call it outside the engine's reads and transactions."""
    located = [(place, place["directory"]) for place in places if place["directory"]]
    if not located:
        return
    with anyio.move_on_after(PATIENCE):
        directories = {directory for _, directory in located}
        branches = await anyio.to_thread.run_sync(_branches_of, directories, abandon_on_cancel=True)
        for place, directory in located:
            place["branch"] = branches.get(directory)


def _branches_of(directories: set[str]) -> dict[str, str | None]:
    if not _reading.acquire(timeout=PATIENCE):
        return {}
    try:
        search = cache(_branch_at)  # Sessions share the directories above theirs.
        return {each: _branch_of(Path(each), search) for each in directories}
    finally:
        _reading.release()


def _branch_of(directory: Path, search: Callable[[Path], str | None]) -> str | None:
    with suppress(OSError):
        if directory.is_absolute() and directory.is_dir():
            found = (search(each) for each in (directory, *directory.parents))
            return next((branch for branch in found if branch is not None), None) or None
    return None


def _branch_at(top: Path) -> str | None:
    """None unless a repository starts here. A detached head gives its short hash, and an unknown one ""."""
    if not (git := top / ".git").exists():
        return None
    if git.is_file():  # In a worktree or a submodule, it names the real directory.
        git = top / _first_line(git).removeprefix("gitdir: ")
    found = _HEAD.fullmatch(_first_line(git / "HEAD"))
    return found[1] or found[2] if found else ""


def _first_line(path: Path) -> str:
    if not path.is_file():  # Opening a pipe would wait for its writer.
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(4096).strip()
