import os
import subprocess

import pytest

from agentwatchd.branches import fill_branches


@pytest.mark.system
@pytest.mark.anyio
async def test_the_branch_is_the_one_that_git_gives(tmp_path):
    def git(*arguments):
        who = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        env = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
        return subprocess.check_output(["git", *who, *arguments], cwd=tmp_path / "shop", env=env, text=True)

    for folder in ("shop/src/deep", "plain", "piped/.git"):
        (tmp_path / folder).mkdir(parents=True)
    os.mkfifo(tmp_path / "piped/.git/HEAD")
    git("init", "-qb", "feature/größe")
    git("commit", "-qm", "Start", "--allow-empty")
    git("worktree", "add", "-qb", "hotfix", "../tree")
    git("worktree", "add", "-q", "--detach", "../detached")
    expected = {
        "shop": "feature/größe",
        "shop/src/deep": "feature/größe",
        "shop/gone": None,
        "tree": "hotfix",
        "detached": git("rev-parse", "HEAD")[:7],
        "plain": None,
        "piped": None,
        "nul\0": None,
    }
    places = {name: {"directory": f"{tmp_path}/{name}", "branch": "unset"} for name in expected}
    await fill_branches(places.values())
    assert {name: place["branch"] for name, place in places.items()} == expected
