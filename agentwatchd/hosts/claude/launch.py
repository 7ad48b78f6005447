"""Claude Code gets the hooks as a plugin for one session, which leaves `--settings` to its user."""

import os
import re

from agentwatchd.connect.recipe import SERVER_NAME
from agentwatchd.errors import UserError
from agentwatchd.hosts.claude import connect as recipe
from agentwatchd.hosts.claude.spec import HOOK_EVENTS
from agentwatchd.hosts.launcher import Job, Launch


def launch(job: Job) -> Launch:
    _refuse_other_modes(job)
    servers = job.write_json("mcp.json", {"mcpServers": {SERVER_NAME: recipe.mcp_entry(job.site)}})
    # With a space in place of `=`, these two options would take the prompt for a further value.
    options = [f"--mcp-config={servers}", f"--allowedTools={recipe.ALLOW_RULE}"]
    if not (job.connected and _loads_settings(job)):
        hooks = {event: [recipe.hook_entry(job.site, event)] for event in HOOK_EVENTS}
        plugin = job.write_json("plugin/hooks/hooks.json", {"hooks": hooks}).parents[1]
        job.write_json("plugin/.claude-plugin/plugin.json", {"name": SERVER_NAME})
        options.append(f"--plugin-dir={plugin}")
    return Launch(job.with_options(*options), {recipe.TASK_TOOLS: "1"})


def _refuse_other_modes(job: Job) -> None:
    for flag in ("--bare", "--safe-mode"):
        if flag in job.options:
            raise UserError(f"{flag} turns Claude Code's hooks off, so the run cannot be supervised")
    # A run is nudged at every stop, even one that asks its user a question.
    prints = any(re.match(r"--print$|-c?p", word) for word in job.options) or not os.isatty(1)
    if job.names_host and not prints:
        raise UserError("`run` supervises `claude -p`; for the terminal app, use: agentwatchd connect claude")


def _loads_settings(job: Job) -> bool:
    """`--setting-sources` can leave out the file that `connect` put the hooks in."""
    words = [part for word in job.arguments for part in word.split("=", 1)]
    if "--setting-sources" not in words[:-1]:
        return True
    sources = words[words.index("--setting-sources") + 1].split(",")
    return ("user" if recipe.is_connected_for_user(job.site) else "local") in map(str.strip, sources)
