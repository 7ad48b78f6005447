"""`codex exec`: everything is passed with `-c`, which lasts for the one process."""

from signal import SIGINT
from typing import Any

import tomlkit

from agentwatchd.connect.recipe import SERVER_NAME
from agentwatchd.errors import UserError
from agentwatchd.hosts.codex.connect import handler, installed_hooks, mcp_entry, trust_hash, trust_key
from agentwatchd.hosts.codex.spec import HOOK_EVENTS
from agentwatchd.hosts.launcher import Job, Launch

_FLAGS_LAYER = "/<session-flags>/config.toml"  # Codex's name for the source of what `-c` sets.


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
    return Launch(job.with_options(*options), halt_signal=SIGINT)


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
