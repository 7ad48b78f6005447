"""Claude Code: interactive, `-p`, and agent teams."""

import json
import os
import re
import time
from contextlib import suppress

from tests.hosts.harness.script import Call, ExactCall, HttpError
from tests.hosts.harness.waiting import wait_for

API_KEY = "sk-ant-dummy-key-for-the-scripted-model"


class Claude:
    """Leaves `settings_file` absent and the task tools off, as a new user has them."""

    def __init__(self, sandbox, model):
        self.sandbox = sandbox
        self._program = ["claude"]
        self.config_dir = sandbox.home / ".claude"
        self.settings_file = self.config_dir / "settings.json"
        self.config_dir.mkdir(exist_ok=True)
        sandbox.env |= {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": API_KEY,
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": sandbox.env["TMPDIR"],
        }
        onboarding = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [API_KEY[-20:]], "rejected": []},
            "projects": {str(sandbox.project): {"hasTrustDialogAccepted": True}},
        }
        sandbox.write(".claude.json", onboarding)

    def configure(self, **settings):
        """Merges settings into the user's file."""
        self.sandbox.merge(self.settings_file, settings)

    def subscribe(self):
        """Signs in with a dummy subscription instead of a key, which alone has usage limits."""
        del self.sandbox.env["ANTHROPIC_API_KEY"]
        login = {
            "accessToken": "sk-ant-oat01-dummy-token-for-the-scripted-model",
            "refreshToken": "dummy",
            "expiresAt": int(time.time() + 86400) * 1000,
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        }
        self.sandbox.write(self.config_dir / ".credentials.json", {"claudeAiOauth": login})

    def give_up_root(self):
        """Later terminals run as `nobody`, who gets the sandbox: root may not bypass permissions."""
        if os.getuid() == 0:
            self.sandbox.run("chown", "--recursive", "--no-dereference", "65534:65534", self.sandbox.root)
            self._program = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "claude"]

    def terminal(self, *arguments, mode="manual", allow=("Bash",), **options):
        """Pass `allow=()` to get a permission prompt for a command that writes."""
        terminal = self.sandbox.terminal(
            *self._program, *self._permissions(mode, allow), *arguments, **options
        )
        terminal.wait_for(re.compile(r"^❯", re.MULTILINE))
        return terminal

    def team(self, teammate_mode, *arguments, allow=("Bash",), **options):
        """Starts a lead, whose teammates (see `spawn_teammate`) run "in-process" or in "tmux" panes."""
        self.sandbox.env["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"] = "1"
        # A teammate in a pane inherits --settings, but not --allowedTools.
        settings = self.sandbox.write("team-settings.json", {"permissions": {"allow": allow}})
        flags = [f"--teammate-mode={teammate_mode}", f"--settings={settings}"]
        return self.terminal(*flags, *arguments, allow=(), **options)

    def headless(self, prompt, *arguments, mode="manual", allow=("Bash",)):
        """The command line, for `sandbox.run` or `sandbox.start`."""
        return ["claude", "-p", prompt, *self._permissions(mode, allow), *arguments]

    def _permissions(self, mode, allow):
        return [f"--permission-mode={mode}", *(f"--allowedTools={tool}" for tool in allow)]

    def status(self):
        """The status file of the one session that is open."""

        def read():
            with suppress(OSError, ValueError):  # It is being written.
                [file] = self.config_dir.glob("sessions/*.json")
                return json.loads(file.read_text())

        return wait_for(read, "one status file")

    def teams(self):
        """The config.json of each live team."""
        return [json.loads(path.read_text()) for path in self.config_dir.glob("teams/*/config.json")]


def spawn_teammate(name, prompt):
    """The lead's call. It puts the name in the prompt, which is all that names a teammate in a pane."""
    arguments = {"description": f"Start {name}", "subagent_type": "general-purpose"}
    return Call("Agent", arguments, name=name, prompt=f"Your name is {name}. {prompt}")


def usage_limit(resets_at):
    limit = {"status": "rejected", "reset": resets_at, "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    return HttpError(429, headers=headers | {"x-should-retry": "false"})


def member(request):
    """Who is asking the model: a teammate's name, or team-lead."""
    named = re.search(r"Your name is ([\w-]+)\.", request.prompts[0])
    return named[1] if named else "team-lead"


# The task tools are deferred: once switched on they can be called, but a request does not list them.
def create_task(subject):
    """Tasks get the ids "1", "2" and so on."""
    return ExactCall("TaskCreate", subject=subject, description=subject)


def update_task(task_id, **changes):
    """`changes` can be `status`, `owner` and `addBlockedBy`."""
    return ExactCall("TaskUpdate", taskId=str(task_id), **changes)
