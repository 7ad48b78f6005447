"""Gemini CLI takes no extra settings file from a user, so it gets a home of links to the real one."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentwatchd.connect.recipe import AddItem, read_settings
from agentwatchd.errors import UserError
from agentwatchd.hosts.command_line import CommandLine, Grammar
from agentwatchd.hosts.gemini import connect as recipe
from agentwatchd.hosts.launcher import Job, Launch

_GRAMMAR = Grammar(
    flags="-d --debug --skip-trust -s --sandbox -y --yolo --screen-reader --raw-output"
    " --accept-raw-output-risk",
    lists="--policy --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions"
    " --include-directories",
)


def launch(job: Job) -> Launch:
    line = job.line(_GRAMMAR)
    form = line.value("-o --output-format")
    results = ("result",) if form == "stream-json" else ()
    launch = Launch(job.command, repeat=_repeat(job, line), result_types=results)
    if form == "json":
        launch = replace(launch, prints_at_end=True, answer_in=_answer_in)
    if job.connected or job.connected_elsewhere:
        return launch
    file = recipe.settings_file(job.site)
    settings = read_settings(file)
    for change in recipe.changes(job.site):
        section, key = change.keys
        try:
            if isinstance(change, AddItem):
                settings.setdefault(section, {}).setdefault(key, []).append(change.value)
            else:
                settings.setdefault(section, {})[key] = change.value
        except (AttributeError, TypeError):
            raise UserError(f"{file}: {section}.{key} does not have the form that Gemini CLI reads") from None
    home = job.write_json("home/.gemini/settings.json", settings).parents[1]
    for kept in ("tmp", "history"):  # Made now, or a first session could not be resumed.
        (file.parent / kept).mkdir(parents=True, exist_ok=True)
    _link_the_rest(file.parent, home / ".gemini")
    _link_the_rest(file.parents[1], home)
    return replace(launch, env={"GEMINI_CLI_HOME": str(home)})


def resume(job: Job, session: str, prompt: str) -> Job:
    line = job.line(_GRAMMAR)
    line.refuse("-i --prompt-interactive --acp --experimental-acp", "it is no headless run")
    line.refuse("-w --worktree", "it would get another worktree")
    kept = line.without("-p --prompt -r --resume --session-id --session-file")
    return job.with_arguments(*kept, f"--resume={session}", "-p", prompt)


def _answer_in(row: dict[str, Any]) -> str:
    return row["content"] if row["type"] == "gemini" and isinstance(row["content"], str) else ""


def _repeat(job: Job, line: CommandLine) -> Job:
    """A session whose only prompt is forgotten cannot be resumed, and yet its id is taken."""
    if line.value("--session-id") is None:
        return job
    return job.with_arguments(*line.operands, *line.without("--session-id"))


def _link_the_rest(real: Path, mirror: Path) -> None:
    for entry in real.iterdir():
        # A link to another process's lock would never be released.
        if not os.path.lexists(mirror / entry.name) and entry.suffix != ".lock":
            (mirror / entry.name).symlink_to(entry)
