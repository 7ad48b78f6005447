"""Qwen Code gets the hooks in a copy of the machine's settings, which it merges with the user's."""

import sys
from pathlib import Path

from agentwatchd.connect.recipe import SERVER_NAME, read_settings
from agentwatchd.errors import UserError
from agentwatchd.hosts.launcher import Job, Launch
from agentwatchd.hosts.qwen import connect as recipe
from agentwatchd.hosts.qwen.spec import HOOK_EVENTS

_SETTINGS, _DEFAULTS = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_SYSTEM = Path("/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code")


def launch(job: Job) -> Launch:
    if "--bare" in job.options:
        raise UserError("--bare turns Qwen Code's hooks off, so the run cannot be supervised")
    if job.connected or job.connected_elsewhere:
        return Launch(job.command)
    _refuse_where_ours_are_ignored(job)
    file = Path(job.site.env.get(_SETTINGS) or _SYSTEM / "settings.json")
    settings = read_settings(file)
    # Of two hooks with one name only the first is run, and `connect` may have installed the other.
    name = f"{SERVER_NAME}-run"
    try:
        for event in HOOK_EVENTS:
            settings.setdefault("hooks", {}).setdefault(event, []).append(
                recipe.hook_entry(job.site, event, name)
            )
        settings.setdefault("mcpServers", {})[SERVER_NAME] = recipe.server(job.site)
    except (AttributeError, TypeError):
        raise UserError(f"{file}: hooks or mcpServers does not have the form that Qwen Code reads") from None
    defaults = job.site.env.get(_DEFAULTS) or str(file.with_name("system-defaults.json"))
    return Launch(
        job.command, {_SETTINGS: str(job.write_json("settings.json", settings)), _DEFAULTS: defaults}
    )


def _refuse_where_ours_are_ignored(job: Job) -> None:
    """The merged hooks count only in place of the user's or the project's, where one of them has none."""
    files = {recipe.settings_file(job.site).resolve(), Path(".qwen/settings.json").resolve()}
    if sum("hooks" in read_settings(file) for file in files) == 2:
        raise UserError(
            "Qwen Code takes no further hooks where both you and the project have some;"
            " start the daemon, and run: agentwatchd connect qwen"
        )
