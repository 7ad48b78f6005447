"""Copilot CLI gets the hooks as a plugin for one session."""

from signal import SIGINT

from agentwatchd.connect.recipe import SERVER_NAME
from agentwatchd.hosts.copilot import connect as recipe
from agentwatchd.hosts.launcher import Job, Launch


def launch(job: Job) -> Launch:
    options = [f"--allow-tool={SERVER_NAME}"]
    if not (job.connected or job.connected_elsewhere):
        job.write_json("plugin/hooks.json", recipe.hooks(job.site))
        manifest = job.write_json("plugin/plugin.json", {"name": SERVER_NAME, "hooks": "hooks.json"})
        servers = job.write_json("mcp.json", {"mcpServers": {SERVER_NAME: recipe.server(job.site)}})
        options += [f"--plugin-dir={manifest.parent}", f"--additional-mcp-config=@{servers}"]
    # A hook can refuse a read but not end the turn with it, so a loop of reads takes a signal.
    return Launch(job.with_options(*options), halt_signal=SIGINT, halt_after_steps=3)
