"""Gemini CLI takes no extra settings file from a user, so it gets a home of links to the real one."""

from pathlib import Path

from agentwatchd.connect.recipe import AddItem, read_settings
from agentwatchd.errors import UserError
from agentwatchd.hosts.gemini import connect as recipe
from agentwatchd.hosts.launcher import Job, Launch


def launch(job: Job) -> Launch:
    if job.connected or job.connected_elsewhere:
        return Launch(job.command)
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
    return Launch(job.command, {"GEMINI_CLI_HOME": str(home)})


def _link_the_rest(real: Path, mirror: Path) -> None:
    for entry in real.iterdir():
        # A link to another process's lock would never be released.
        if not (mirror / entry.name).exists() and entry.suffix != ".lock":
            (mirror / entry.name).symlink_to(entry)
