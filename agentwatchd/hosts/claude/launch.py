"""Claude Code gets the hooks as a plugin for one session, which leaves `--settings` to its user."""

import os
import re
from dataclasses import replace
from typing import Any

from agentwatchd.connect.recipe import SERVER_NAME
from agentwatchd.errors import UserError
from agentwatchd.hosts.claude import connect as recipe
from agentwatchd.hosts.claude import settings
from agentwatchd.hosts.claude.spec import HOOK_EVENTS
from agentwatchd.hosts.command_line import Grammar
from agentwatchd.hosts.launcher import Job, Launch

_GRAMMAR = Grammar(
    flags="-p --print -c --continue --fork-session --verbose --dangerously-skip-permissions --brief --chrome"
    " --allow-dangerously-skip-permissions --allow-account-switch --ax-screen-reader --no-chrome --ide"
    " --disable-slash-commands --exclude-dynamic-system-prompt-sections --forward-subagent-text --restricted"
    " --include-hook-events --include-partial-messages --no-session-persistence --replay-user-messages"
    " --strict-mcp-config",
    lists="--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --betas --file"
    " --mcp-config --tools",
)
_CHOOSE_SESSION = "-c --continue -r --resume --session-id --fork-session --from-pr --teleport"


def launch(job: Job) -> Launch:
    _refuse_other_modes(job)
    is_set_up = job.connected and _loads_settings(job)
    may_sideload = not settings.merged(settings.managed_files()).get("disableSideloadFlags")
    # With a space in place of `=`, these options would take the prompt for a further value.
    options = [f"--allowedTools={recipe.ALLOW_RULE}"]
    if not is_set_up:
        options.append(_hooks_option(job, may_sideload))
    lacks_server = not is_set_up or "--strict-mcp-config" in job.options
    if lacks_server and may_sideload and not (settings.MANAGED / "managed-mcp.json").exists():
        servers = job.write_json("mcp.json", {"mcpServers": {SERVER_NAME: recipe.mcp_entry(job.site)}})
        options.append(f"--mcp-config={servers}")
    launch = Launch(job.with_options(*options), {recipe.TASK_TOOLS: "1"})
    if job.line(_GRAMMAR).value("--output-format") == "stream-json":
        return replace(launch, result_types=("result",))
    return replace(launch, prints_at_end=True, answer_in=_answer_in)


def resume(job: Job, session: str, prompt: str) -> Job:
    line = job.line(_GRAMMAR)
    line.refuse("--no-session-persistence", "its session is not saved")
    line.refuse("-w --worktree", "it would get another worktree")
    line.refuse("--max-budget-usd --max-turns", "it would get its whole limit again")
    if line.value("--input-format") == "stream-json":
        raise UserError("with --input-format stream-json the prompts are another program's to give")
    return job.with_arguments(*line.without(f"{_CHOOSE_SESSION} --file"), f"--resume={session}", "--", prompt)


def _hooks_option(job: Job, may_sideload: bool) -> str:
    hooks = {event: [recipe.hook_entry(job.site, event)] for event in HOOK_EVENTS}
    file = job.write_json("plugin/hooks/hooks.json", {"hooks": hooks})
    if may_sideload:
        job.write_json("plugin/.claude-plugin/plugin.json", {"name": SERVER_NAME})
        return f"--plugin-dir={file.parents[1]}"
    job.line(_GRAMMAR).refuse(
        "--settings",
        "and managed settings that forbid plugins, `run` cannot add its hooks;"
        " start the daemon, and run: agentwatchd connect claude",
    )
    return f"--settings={file}"


def _answer_in(row: dict[str, Any]) -> str:
    blocks = row["message"]["content"] if row["type"] == "assistant" else ()
    return "\n".join(block["text"] for block in blocks if block["type"] == "text")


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
