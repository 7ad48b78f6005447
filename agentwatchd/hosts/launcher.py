"""How `run` makes one process of a host report to the daemon. A whole launcher, as example/launch.py:

    def launch(job: Job) -> Launch:
        if job.connected:
            return Launch(job.command)
        hooks = {"Stop": [{"command": job.site.hook_command}]}
        settings = job.write_json("settings.json", {"hooks": hooks, "mcp": job.site.mcp_url})
        return Launch(job.with_options("--settings", str(settings)), {"EXAMPLE_TODOS": "1"})

    def resume(job: Job, session: str, prompt: str) -> Job:
        kept = job.line(Grammar(flags="--print --continue")).without("--continue --resume")
        return job.with_arguments(*kept, f"--resume={session}", prompt)

After a provider's error or a failed check, `run` launches what `resume` gives.

A launcher writes only under `job.scratch`, puts no token in a command line, and raises `UserError` for a
command that it cannot supervise or resume. `run` does the rest: it sets AGENTWATCHD_RUN and
AGENTWATCHD_MEMBER, finds the child's sessions by the `Sighting.run` that the adapter gives them, and ends
them when the child exits.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from signal import Signals
from typing import Any

from agentwatchd.connect.recipe import Site
from agentwatchd.hosts.command_line import CommandLine, Grammar


@dataclass(frozen=True)
class Job:
    command: Sequence[str]
    """As the user typed it. It may begin with a wrapper, as in `npx claude` or `./review.sh`."""
    arguments_at: int
    """Where the host's own arguments begin: after the word that names it, or else at the end."""
    scratch: Path
    """A 0700 directory that is removed when the run ends."""
    site: Site
    """The daemon of this run, as a recipe sees it: `url`, `mcp_url`, `token`, `token_file`, `hook_command`.

    `home` and `env` are the user's. `state_dir` is the scratch directory, where the token file and the
    forwarder already are, so `hook_command` differs from run to run.
    """
    connected: bool
    """The host's own settings already reach this daemon from this directory: add no hooks.

    It is false with a private daemon. Whatever `connect` installed then points at a daemon that is down, so
    the launcher's MCP entry must win over one of the same name.
    """
    connected_elsewhere: bool = False
    """The host reaches this daemon, but was connected for other projects only."""
    names_host: bool = True
    """The command names the host's program or package. A wrapper script may add any arguments."""
    input: str = ""
    """The standard input of a job that resumes a session."""

    @property
    def arguments(self) -> Sequence[str]:
        return self.command[self.arguments_at :]

    @property
    def options(self) -> list[str]:
        """The arguments before `--`, after which a word is the prompt's however it looks."""
        return list(takewhile(lambda word: word != "--", self.arguments))

    def with_options(self, *options: str) -> list[str]:
        """The command with these put before the host's own arguments."""
        return [*self.command[: self.arguments_at], *options, *self.arguments]

    def line(self, grammar: Grammar) -> CommandLine:
        return CommandLine.read(self.arguments, grammar)

    def with_arguments(self, *arguments: str) -> "Job":
        """The same job with these in place of the host's own arguments."""
        return replace(self, command=[*self.command[: self.arguments_at], *arguments])

    def write_json(self, name: str, content: object) -> Path:
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(json.dumps(content), encoding="utf-8")
        return path


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Added to the user's environment."""
    halt_signal: Signals | None = None
    """For a host that no hook can halt: sent to the child's process tree on a trip, before SIGKILL."""
    halt_after_steps: int = 0
    """Where hooks halt most loops: how many more steps a tripped session may take before that signal."""
    exit_hook: str | None = None
    """For a host that fires no hook as it exits: the event that `run` sends its adapter in its place."""
    repeat: Job | None = None
    """If it forgets a prompt whose first model call fails: the job that gives it again."""
    prints_at_end: bool = False
    """Its standard output is one result. `run` holds that back, since a resumed run has another."""
    result_types: tuple[str, ...] = ()
    """Where its standard output is a stream of JSON lines: each `type` that is a result, to hold likewise."""
    answer_in: Callable[[dict[str, Any]], str] | None = None
    """If it prints only its last answer: the answer in a row of its transcript, to show the others."""
