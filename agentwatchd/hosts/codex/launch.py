"""`codex exec`: everything is passed with `-c`, which lasts for the one process."""

from signal import SIGINT
from typing import Any

import tomlkit

from agentwatchd.connect.recipe import SERVER_NAME
from agentwatchd.errors import UserError
from agentwatchd.hosts.codex.connect import handler, installed_hooks, mcp_entry, trust_hash, trust_key
from agentwatchd.hosts.codex.spec import HOOK_EVENTS
from agentwatchd.hosts.command_line import CommandLine, Grammar
from agentwatchd.hosts.launcher import Job, Launch

_FLAGS_LAYER = "/<session-flags>/config.toml"  # Codex's name for the source of what `-c` sets.
_GRAMMAR = Grammar(
    flags="--strict-config --oss --approve-for-me --dangerously-bypass-approvals-and-sandbox --yolo"
    " --dangerously-bypass-hook-trust --worktree --skip-git-repo-check --trust --ephemeral --ignore-rules"
    " --ignore-user-config --json --last --all --search --full-auto",
)


def launch(job: Job) -> Launch:
    _refuse_other_modes(job)
    hook = handler(job.site)
    # Those that `connect` installed may not be trusted yet, so ours always take their place.
    states: dict[str, Any] = {key: {"enabled": False} for key, _, _ in installed_hooks(job.site)}
    states |= {
        trust_key(_FLAGS_LAYER, event): {"trusted_hash": trust_hash(event, hook)} for event in HOOK_EVENTS
    }
    settings = {
        **{f"hooks.{event}": [{"hooks": [hook]}] for event in HOOK_EVENTS},
        "hooks.state": states,
        f"mcp_servers.{SERVER_NAME}": mcp_entry(job.site),
        "tools.update_plan.enabled": True,
    }
    options = [word for key, value in settings.items() for word in ("-c", f"{key}={_inline(value)}")]
    results = ("turn.completed", "turn.failed", "error") if "--json" in job.options else ()
    return Launch(
        job.with_options(*options), halt_signal=SIGINT, prints_at_end=not results, result_types=results
    )


def resume(job: Job, session: str, prompt: str) -> Job:
    """`exec` takes every option that its `resume` does, and more, so they all go before that word."""
    line = job.line(_GRAMMAR)
    line.refuse("--ephemeral", "its session is not saved")
    line.refuse("--worktree", "it would get another worktree")
    if "review" in line.operands[:2]:
        raise UserError("a review cannot be resumed")
    start = next((at for at, word in enumerate(job.arguments) if word in ("exec", "e")), 0)
    before, after = (
        CommandLine.read(each, _GRAMMAR) for each in (job.arguments[:start], job.arguments[start:])
    )
    once = "-i --image --last --all"
    return job.with_arguments(*before.without(once), "exec", *after.without(once), "resume", session, prompt)


def _refuse_other_modes(job: Job) -> None:
    if any(word.partition("=")[0] in ("--remote", "--cloud") for word in job.options):
        raise UserError(
            "with --remote or --cloud the turn runs in another process, which `run` cannot supervise"
        )
    if job.names_host and not {"exec", "e", "review"}.intersection(job.options):
        raise UserError("`run` supervises `codex exec`; for the terminal app, use: agentwatchd connect codex")


def _inline(value: object) -> str:
    array = tomlkit.array()
    array.append(value)  # Within an array, tomlkit writes tables inline.
    return array.as_string()[1:-1]
