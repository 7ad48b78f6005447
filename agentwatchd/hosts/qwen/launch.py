"""Qwen Code gets the hooks in a copy of the machine's settings, which it merges with the user's."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentwatchd.connect.recipe import SERVER_NAME, read_settings
from agentwatchd.errors import UserError
from agentwatchd.hosts.command_line import Grammar
from agentwatchd.hosts.launcher import Job, Launch
from agentwatchd.hosts.qwen import connect as recipe
from agentwatchd.hosts.qwen.spec import EXIT_EVENT, HOOK_EVENTS

_SETTINGS, _DEFAULTS = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_SYSTEM = Path("/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code")
_GRAMMAR = Grammar(
    flags="-d --debug -s --sandbox -y --yolo -c --continue --checkpointing --screen-reader --chat-recording"
    " --experimental-lsp --openai-logging --include-partial-messages --telemetry --telemetry-log-prompts",
    lists="--allowed-mcp-server-names --allowed-tools -e --extensions --include-directories --add-dir"
    " --core-tools --exclude-tools --disabled-slash-commands",
)


def launch(job: Job) -> Launch:
    if "--bare" in job.options:
        raise UserError("--bare turns Qwen Code's hooks off, so the run cannot be supervised")
    results = ("result",) if job.line(_GRAMMAR).value("-o --output-format") == "stream-json" else ()
    launch = Launch(job.command, exit_hook=EXIT_EVENT, result_types=results)
    if not results:
        launch = replace(launch, prints_at_end=True, answer_in=_answer_in)
    if job.connected or job.connected_elsewhere:
        return launch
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
    return replace(
        launch, env={_SETTINGS: str(job.write_json("settings.json", settings)), _DEFAULTS: defaults}
    )


def resume(job: Job, session: str, prompt: str) -> Job:
    line = job.line(_GRAMMAR)
    line.refuse("-i --prompt-interactive --acp", "it is no headless run")
    line.refuse("--max-session-turns", "it would get its whole limit again")
    if line.value("--input-format") == "stream-json":
        raise UserError("with --input-format stream-json the prompts are another program's to give")
    kept = line.without("-p --prompt -c --continue -r --resume --session-id")
    return job.with_arguments(*kept, f"--resume={session}", "-p", prompt)


def _answer_in(row: dict[str, Any]) -> str:
    parts = row["message"]["parts"] if row["type"] == "assistant" else ()
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))


def _refuse_where_ours_are_ignored(job: Job) -> None:
    """The merged hooks count only in place of the user's or the project's, where one of them has none."""
    files = {recipe.settings_file(job.site).resolve(), Path(".qwen/settings.json").resolve()}
    if sum("hooks" in read_settings(file) for file in files) == 2:
        raise UserError(
            "Qwen Code takes no further hooks where both you and the project have some;"
            " start the daemon, and run: agentwatchd connect qwen"
        )
