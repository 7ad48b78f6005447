"""A person who sets up, leaves a real host at its terminal for the night, and comes back."""

import json
import re
import time
from typing import NamedTuple

from tests.hosts.harness.claude import usage_limit
from tests.hosts.harness.script import HttpError
from tests.hosts.harness.terminal import submit_at
from tests.hosts.harness.waiting import wait_for

NUDGE = re.compile(r"(\[agentwatchd [0-9a-f]{8}\])(?:(?!\[agentwatchd ).)*", re.DOTALL)
OVERLOADED = HttpError(529, "Overloaded", {"retry-after-ms": "1"})  # So that a host's own retries are quick.


class Nudge(NamedTuple):
    text: str
    at: float


class ClaudeAtNight:
    """On a subscription, with permissions bypassed."""

    name = "claude"
    limit = staticmethod(usage_limit)

    def __init__(self, driver):
        self.driver = driver
        driver.sandbox.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        driver.configure(skipDangerousModePermissionPrompt=True)
        driver.subscribe()

    def open(self):
        self.driver.give_up_root()
        return self.driver.terminal("--dangerously-skip-permissions", mode="bypassPermissions")


class CodexAtNight:
    name = "codex"

    def __init__(self, driver):
        self.driver = driver
        driver.configure(sandbox_mode="danger-full-access", thread_unload_delay_secs=2)

    def open(self):
        self.driver.trust_hooks()  # As `setup` tells the person to.
        return self.driver.terminal()

    def limit(self, resets_at):
        headers = {"x-codex-primary-used-percent": 100, "x-codex-primary-reset-at": resets_at}
        return HttpError(429, headers=headers, code="usage_limit_reached")


class OpenCodeAtNight:
    name = "opencode"

    def __init__(self, driver):
        self.driver = driver
        driver.configure(snapshot=False)

    def open(self):
        return self.driver.terminal()

    def limit(self, resets_at):
        return HttpError(429, "Usage limit reached", {"retry-after": int(resets_at - time.time()) + 1})


HOSTS = {host.name: host for host in (ClaudeAtNight, CodexAtNight, OpenCodeAtNight)}


class Night:
    def __init__(self, host, sandbox, model, daemon, receiver):
        self.host, self.sandbox, self.model = host, sandbox, model
        self.daemon, self.receiver = daemon, receiver
        self.nudges = []  # As the model read them.

    def set_up(self):
        url = f"json://127.0.0.1:{self.receiver.port}/"
        self.type("setup", self.host.name, "--yes", "--no-service", "--alert", url)
        self.daemon.start()
        self.terminal = self.host.open()

    def type(self, *arguments):
        """What an `agentwatchd` command prints in the project's directory, on one line."""
        output = self.daemon.cli(*arguments, cwd=self.sandbox.project, check=True).stdout
        print(f"$ agentwatchd {' '.join(arguments)}\n{output}")  # pytest shows it when the test fails.
        return " ".join(output.split())

    def begin(self, prompt, *scenes):
        """The first scene answers the prompt, and each nudge brings the next. The last one stays."""
        earlier = len(self.nudges)

        def script(request):
            for message in request.messages:  # After a failed turn, a host may merge several into one.
                for found in NUDGE.finditer(message.text):
                    if all(found[1] not in nudge.text for nudge in self.nudges):
                        self.nudges.append(Nudge(found[0], time.time()))
            return scenes[min(len(self.nudges) - earlier, len(scenes) - 1)]

        self.model.script = script
        submit_at(self.terminal, self.daemon, prompt)

    @property
    def alerts(self):
        return [f"{post.body['title']}\n{post.body['message']}" for post in self.receiver.posts]

    def wait_for_alert(self, words, **options):
        __tracebackhide__ = True
        return wait_for(lambda: [each for each in self.alerts if words in each], f"{words!r}", **options)[0]

    def stays_quiet(self, seconds):
        __tracebackhide__ = True
        before = len(self.model.requests), self.alerts
        time.sleep(seconds)
        assert (len(self.model.requests), self.alerts) == before

    def written(self):
        return {file.stem for file in self.sandbox.project.glob("*.py")}

    def morning(self):
        """What `status` and `report` print, and the report's figures."""
        [figures] = json.loads(self.daemon.cli("report", "--json", check=True).stdout)["members"]
        return self.type("status"), self.type("report"), figures

    def print_story(self):
        """pytest shows it when the test fails."""
        records = self.daemon.records()
        for each in records:
            facts = filter(None, map(each.get, ("type", "origin", "outcome", "ending", "reason", "kind")))
            print(f"{each['received'] - records[0]['received']:6.1f} s", *facts)
        print(*(each.text for each in self.nudges), *self.alerts, sep="\n\n")
