"""The command that resumes a session keeps the user's options, and loses their prompt."""

import shlex

import pytest

from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.hosts.launcher import Job
from agentwatchd.run.detect import find_host


def resumed(typed):
    command = shlex.split(typed)
    host, at = find_host(command, None)
    job = Job(command, at, scratch=None, site=None, connected=False)
    return shlex.join(HOSTS[host].load("launch").resume(job, "ID", "GO").command)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("claude -p task --model opus", "claude -p --model opus --resume=ID -- GO"),
        ("claude -cp task --allowedTools Bash Edit", "claude -p --allowedTools Bash Edit --resume=ID -- GO"),
        (
            "npx claude --model opus task -p -r old --fork-session",
            "npx claude --model opus -p --resume=ID -- GO",
        ),
        (
            "claude --system-prompt '- be brief' -p -- --odd",
            "claude --system-prompt '- be brief' -p --resume=ID -- GO",
        ),
        (
            "codex -c a=b exec --json task -o out -s read-only",
            "codex -c a=b exec --json -o out -s read-only resume ID GO",
        ),
        ("codex e resume --last -mbig -", "codex exec -mbig resume ID GO"),
        ("gemini -y task -ojson --resume latest", "gemini -y -ojson --resume=ID -p GO"),
        ("gemini --prompt=task -e one two", "gemini -e one two --resume=ID -p GO"),
        ("copilot -sp task --yolo --deny-tool a b", "copilot -s --yolo --deny-tool a b --resume=ID -p GO"),
        ("qwen --yolo task --session-id new", "qwen --yolo --resume=ID -p GO"),
    ],
)
def test_the_command_that_resumes(typed, expected):
    assert resumed(typed) == expected


@pytest.mark.parametrize(
    "typed",
    [
        "claude -p task --max-budget-usd=5",
        "claude -p --input-format stream-json",
        "codex exec --ephemeral task",
        "codex exec review",
        "gemini -w -p task",
    ],
)
def test_a_command_that_cannot_be_resumed_as_it_was_meant(typed):
    with pytest.raises(UserError):
        resumed(typed)
