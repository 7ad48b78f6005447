"""A project's other checkouts, which `--project` covers too."""

import os
import subprocess
from pathlib import Path

from agentwatchd.connect.recipe import Site


def other_worktrees(site: Site) -> list[Path]:
    """The project's directory in each other git worktree of its repository that has it."""
    if not (site.project and (git := site.which("git"))):
        return []
    asked = [git, "-C", str(site.project), "worktree", "list", "--porcelain"]
    listing = os.fsdecode(subprocess.run(asked, env=site.env, capture_output=True, check=False).stdout)
    entries = (entry.split("\n") for entry in listing.split("\n\n") if entry)
    roots = [Path(lines[0].removeprefix("worktree ")).resolve() for lines in entries if "bare" not in lines]
    # One worktree may lie inside another.
    if not (own := max(filter(site.project.is_relative_to, roots), default=None)):
        return []
    twins = (root / site.project.relative_to(own) for root in roots if root != own)
    return sorted(filter(Path.is_dir, twins))
