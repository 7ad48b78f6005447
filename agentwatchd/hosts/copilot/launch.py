"""Copilot CLI gets the hooks as a plugin for one session."""

from signal import SIGINT

from agentwatchd.connect.recipe import SERVER_NAME
from agentwatchd.hosts.command_line import Grammar
from agentwatchd.hosts.copilot import connect as recipe
from agentwatchd.hosts.launcher import Job, Launch

_GRAMMAR = Grammar(
    flags="-s",  # It takes no operand, so its other flags need not be known.
    lists="--allow-tool --deny-tool --available-tools --excluded-tools --secret-env-vars"
    " --allow-url --deny-url",
)


def launch(job: Job) -> Launch:
    options = [f"--allow-tool={SERVER_NAME}"]
    if not (job.connected or job.connected_elsewhere):
        job.write_json("plugin/hooks.json", recipe.hooks(job.site))
        manifest = job.write_json("plugin/plugin.json", {"name": SERVER_NAME, "hooks": "hooks.json"})
        servers = job.write_json("mcp.json", {"mcpServers": {SERVER_NAME: recipe.server(job.site)}})
        options += [f"--plugin-dir={manifest.parent}", f"--additional-mcp-config=@{servers}"]
    results = ("result",) if job.line(_GRAMMAR).value("--output-format") == "json" else ()
    # A hook can refuse a read but not end the turn with it, so a loop of reads takes a signal.
    return Launch(job.with_options(*options), halt_signal=SIGINT, halt_after_steps=3, result_types=results)


def resume(job: Job, session: str, prompt: str) -> Job:
    line = job.line(_GRAMMAR)
    line.refuse("-i --interactive --acp", "it is no headless run")
    line.refuse("--max-ai-credits", "it would get its whole limit again")
    kept = line.without("-p --prompt -r --resume --continue --session-id -n --name --attachment")
    return job.with_arguments(*kept, f"--resume={session}", "-p", prompt)
