"""What an adapter saw, in terms that every host shares. Import it as `seen`.

Unlike events, these are addressed to nobody and may hold text. The interpreter reads the text and drops it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from agentwatchd.core.model.events import Goal, Origin
from agentwatchd.core.present.messages import MARK
from agentwatchd.sessions.errors import ProviderError

Exit = Literal["closed", "lost"]
InputKind = Literal["permission", "question"]


@dataclass(slots=True)
class Observation:
    at: float | None = field(default=None, kw_only=True)  # By the host's clock, where it gives one.


# The session


@dataclass(slots=True)
class Started(Observation):
    """A process has taken the session up, new or resumed."""

    resumed: bool = False


@dataclass(slots=True)
class Alive(Observation):
    """The session exists now, whatever the journal last heard."""


@dataclass(slots=True)
class Ended(Observation):
    how: Exit = "closed"


@dataclass(slots=True)
class Vanished(Observation):
    """It went while nobody watched, so its goodbye may have been missed."""


@dataclass(slots=True)
class Feed(Observation):
    """Whether the host's news of it is getting through."""

    up: bool


@dataclass(slots=True)
class Todos(Observation):
    items: Sequence[tuple[object, object]]  # Each one's text, and its status in the host's own word.


@dataclass(slots=True)
class Mode(Observation):
    """What is left out stays as it was. Tell a goal only when it changes: a person's prompt overrules it."""

    planning: bool | None = None
    goal: Goal | None = None


@dataclass(slots=True)
class Usage(Observation):
    """One model call, told once. The four counts do not overlap, and reasoning is output."""

    model: str
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # The part of `cache_write` that is kept for an hour, which costs more.
    cost: float | None = None  # The host's own figure, in US dollars.
    cursor: str | None = None  # How far the adapter has read. `SessionView.usage_cursor` gives it back.


# A turn's beginning


@dataclass(slots=True)
class Prompt(Observation):
    text: str
    sender: Origin | None = "person"  # As far as the host tells.

    @property
    def is_ours(self) -> bool:
        return self.sender == "nudge" or self.text.lstrip().startswith(MARK)


@dataclass(slots=True)
class TurnOpened(Observation):
    """A turn whose prompt was not seen."""

    sender: Origin | None = "host"


# Its work


@dataclass(slots=True)
class Step(Observation):
    empty: bool = False  # No model was reached.
    toolless: bool = False  # The host says that it called no tool, and yet the turn goes on.


@dataclass(slots=True)
class Compacted(Observation):
    pass


@dataclass(slots=True)
class Output(Observation):
    pass


@dataclass(slots=True)
class CallStarted(Observation):
    call: str
    tool: str


@dataclass(slots=True)
class CallFinished(Observation):
    call: str
    tool: str = ""  # Left out where nothing is known of the call.
    input: object = None
    result: object = None
    waits: bool = False  # It is the host's own way to wait, so repeating it is no loop.
    failed: bool = False
    takes_warning: bool = False  # The agent would read a warning that came in the answer.


@dataclass(slots=True)
class Retrying(Observation):
    """The host is waiting to ask its provider again."""

    until: float | None = None
    error: ProviderError | None = None


@dataclass(slots=True)
class DialogOpened(Observation):
    kind: InputKind = "permission"
    request: str = ""


@dataclass(slots=True)
class DialogClosed(Observation):
    kind: InputKind = "permission"
    request: str = ""  # Every open one, if left out.


# Its end


@dataclass(slots=True)
class Stopped(Observation):
    words: str | None = None  # The turn's last message alone; None if it could not be read.
    asks: bool = False  # The host itself says that a person's answer is wanted.
    background: int = 0
    takes_nudge: bool = False  # The host would go on with a nudge that came in the reply.


@dataclass(slots=True)
class Failed(Observation):
    error: ProviderError
    host_resumes: bool = False  # The host has arranged to go on by itself when the limit ends.


@dataclass(slots=True)
class Interrupted(Observation):
    """A person stopped the turn."""

    with_subagents: bool = False  # They stop too, and nothing else will say so.


# Only these bring back a session that has ended. Anything else is a straggler.
SIGNS_OF_LIFE = frozenset({Started, Alive, Prompt, TurnOpened, CallStarted})
