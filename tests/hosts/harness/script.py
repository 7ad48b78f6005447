"""What a model script sees and what it can answer, in no provider's dialect.

A script takes a `Request` and returns one of:

    "text"                                  ends the turn
    Call(...), Shell(...), Todos(...)       one tool call; a list of them is one parallel step
    Reply(text, calls, delay, word_delay)   both at once, or paced
    Empty(), HttpError(429), Hang()         a provider in trouble
    another script                          which is asked in turn
"""

import json
import threading
import time
from dataclasses import dataclass, field

REFUSAL = "I refuse."  # With this reply, Anthropic's API gives `refusal` as the reason for stopping.


@dataclass(frozen=True)
class Message:
    role: str  # user, assistant, tool (one result) or system (also context that the host adds as the user)
    text: str = ""


@dataclass
class Request:
    messages: list[Message]
    tools: list[str]
    session: str | None  # the host's session or thread id, where it sends one
    headers: dict = field(repr=False)
    body: dict = field(repr=False)
    time: float = field(default_factory=time.monotonic)
    reply: object = None  # what the script answered

    @property
    def prompts(self):
        """Every user message so far."""
        return [message.text for message in self.messages if message.role == "user"]

    @property
    def prompt(self):
        """The last user message or stop hook's text. Some hosts wrap it, so compare with `in`."""
        return self.prompts[-1] if self.prompts else ""

    @property
    def turn(self):
        """The messages since the last prompt."""
        start = max((i + 1 for i, message in enumerate(self.messages) if message.role == "user"), default=0)
        return self.messages[start:]

    @property
    def step(self):
        """How often the model has answered since the last prompt."""
        return sum(message.role == "assistant" for message in self.turn)

    @property
    def results(self):
        """The tool results since the last prompt, as text."""
        return [message.text for message in self.turn if message.role == "tool"]

    def result_json(self, index=-1):
        """The JSON object in a tool result, without what the host wraps around it."""
        text = self.results[index]
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]

    def mentions(self, text):
        """Whether a message of any role holds the text."""
        return any(text in message.text for message in self.messages)

    def tool(self, ending):
        """The offered tool with this name, or else the only one whose name ends so."""
        matches = [ending] if ending in self.tools else [name for name in self.tools if name.endswith(ending)]
        if len(matches) != 1:
            raise LookupError(f"{len(matches)} of the offered tools end in {ending!r}: {self.tools}")
        return matches[0]


@dataclass(init=False)
class Call:
    """Calls the offered tool whose name ends in `name`. If there is none the test fails."""

    name: str
    arguments: dict

    def __init__(self, name, arguments=None, /, **keywords):
        self.name = name
        self.arguments = (arguments or {}) | keywords

    def resolve(self, request):
        return request.tool(self.name), self.arguments


class ExactCall(Call):
    """Calls `name` whether it was offered or not."""

    def resolve(self, request):
        return self.name, self.arguments


def _first_offered(request, arguments_by_tool):
    for name, arguments in arguments_by_tool.items():
        if name in request.tools:
            return name, arguments
    raise LookupError(f"None of {list(arguments_by_tool)} is among the offered tools: {request.tools}")


@dataclass
class Shell:
    """Runs a command with whichever shell tool the host has."""

    command: str

    def resolve(self, request):
        described = {"command": self.command, "description": "Run a command"}
        shells = dict.fromkeys(("bash", "Bash", "run_shell_command"), described)
        return _first_offered(request, shells | {"exec_command": {"cmd": self.command}})


@dataclass
class Read:
    """Reads a file with the host's tool for that. Codex has only its shell."""

    path: object

    def resolve(self, request):
        path = str(self.path)
        readers = {
            "Read": {"file_path": path},
            "read": {"filePath": path},
            "read_file": {"file_path": path},
            "view": {"path": path},
            "exec_command": {"cmd": f"cat {path}"},
        }
        return _first_offered(request, readers)


@dataclass
class Todos:
    """Replaces the host's todo list or plan with `{title: "pending" | "in_progress" | "completed"}`."""

    statuses: dict

    def resolve(self, request):
        def items(title_key, **extra):
            return [{title_key: title, "status": status, **extra} for title, status in self.statuses.items()]

        def quoted(text):
            return "'" + text.replace("'", "''") + "'"

        # Copilot keeps its list in a table, and calls a completed item done.
        statements = ["DELETE FROM todos"] + [
            f"INSERT INTO todos (id, title, status) VALUES ({quoted(title)}, {quoted(title)}, "
            f"{quoted(status.replace('completed', 'done'))})"
            for title, status in self.statuses.items()
        ]
        lists = {
            "sql": {"description": "Update todos", "query": "; ".join(statements)},
            "todowrite": {"todos": items("content", priority="medium")},
            "TodoWrite": {"todos": items("content", activeForm="Working")},
            "update_plan": {"plan": items("step")},
            "todo_write": {"todos": [item | {"id": item["content"]} for item in items("content")]},
            "write_todos": {"todos": items("description")},
        }
        return _first_offered(request, lists)


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    delay: float = 0  # seconds before the first byte
    word_delay: float = 0  # seconds between the stream's frames; text goes a word to a frame


@dataclass
class Empty:
    """A stream that ends at once, with no content and no reason for finishing."""


@dataclass
class HttpError:
    status: int
    message: str = "Scripted failure"
    headers: dict = field(default_factory=dict)
    code: str | None = None  # the provider's name for the error, such as insufficient_quota


@dataclass
class Hang:
    """Sends nothing until `release()`, and then `then`."""

    then: object = "Released."
    released: threading.Event = field(default_factory=threading.Event, repr=False)

    def release(self):
        self.released.set()


def steps(*replies):
    """Gives the replies in order after each prompt. The last repeats, so ending on a call makes a loop."""
    return lambda request: replies[min(request.step, len(replies) - 1)]


def by_prompt(scripts, default="OK."):
    """Picks the script or reply under the first key that the last prompt holds."""
    return lambda request: next((scripts[key] for key in scripts if key in request.prompt), default)
