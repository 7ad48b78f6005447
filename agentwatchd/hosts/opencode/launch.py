"""`opencode run`: the plugin is named in the settings that OpenCode takes from its environment."""

import json
from dataclasses import replace

from agentwatchd.connect import jsonc
from agentwatchd.errors import UserError
from agentwatchd.hosts.command_line import Grammar
from agentwatchd.hosts.launcher import Job, Launch
from agentwatchd.hosts.opencode.connect import plugin_source

SETTINGS = "OPENCODE_CONFIG_CONTENT"
NPM_RETRIES = "npm_config_fetch_retries"  # Offline, they would hold OpenCode's start for 70 s.
_UNSUPERVISED = {
    "--pure": "it keeps OpenCode from loading the plugin",
    "--attach": "the session would run in that server; connect the server instead",
}
_GRAMMAR = Grammar(
    flags="--print-logs --pure -c --continue --fork --share --thinking --auto --yolo "
    "--dangerously-skip-permissions -i --interactive",
    lists="-f --file",
)


def launch(job: Job) -> Launch:
    options = {word.partition("=")[0] for word in job.options}
    for option in options & _UNSUPERVISED.keys():
        raise UserError(f"opencode {option} cannot be supervised by `run`: {_UNSUPERVISED[option]}")
    # These also lead a plugin that `connect` installed to this run's daemon.
    env = {"AGENTWATCHD_PLUGIN_URL": job.site.url, "AGENTWATCHD_PLUGIN_TOKEN_FILE": str(job.site.token_file)}
    results = ("error",) if job.line(_GRAMMAR).value("--format") == "json" else ()
    if job.connected:
        return Launch(job.command, env, result_types=results)
    for_start = {} if NPM_RETRIES in map(str.lower, job.site.env) else {NPM_RETRIES: "0"}
    plugin = job.scratch / "agentwatchd.js"
    plugin.write_text(plugin_source(job.site, unset=list(for_start)), encoding="utf-8")
    try:
        settings = dict(jsonc.load(job.site.env.get(SETTINGS) or "{}"))
        settings["plugin"] = [*settings.get("plugin", []), plugin.as_uri()]
    except (ValueError, TypeError) as error:
        raise UserError(f"{SETTINGS} does not hold OpenCode's settings as a JSON object: {error}") from None
    return Launch(job.command, env | for_start | {SETTINGS: json.dumps(settings)}, result_types=results)


def resume(job: Job, session: str, prompt: str) -> Job:
    kept = job.line(_GRAMMAR).without("-c --continue -s --session --fork --command -f --file --title")
    # As an argument, the prompt would be put in quotes, and so not be known for ours.
    return replace(job.with_arguments("run", f"--session={session}", *kept), input=prompt)
