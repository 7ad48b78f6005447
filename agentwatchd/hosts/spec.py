"""What is known of a host without loading its adapter."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

from agentwatchd.core.model.traits import HostTraits
from agentwatchd.settings.values import Section

# Seconds. A stop hook may be kept open for a job, and the forwarder gives up on a silent daemon by itself.
STOP_HOOK_TIMEOUT = 4 * 3600


class StopHookSettings(Section):
    """For a host that can be nudged only in the reply to its stop hook."""

    nudge_at_stop: bool = False


@dataclass(frozen=True)
class HostSpec:
    """Every command imports each host's `spec.py`, so it holds plain data and imports little."""

    name: str
    title: str = ""
    """What its makers call it, if that is not its name."""
    traits: HostTraits | None = None
    """None for a program that runs no session itself."""
    package: str | None = None
    """On npm. A host that has one also has a `launch.py`."""
    hooks: tuple[str, ...] = ()
    """The events that `connect` and `run` subscribe to."""
    known_fields: str = ""
    """The top-level fields that the tested version was seen to send. Any other is counted."""
    settings: type[Section] | None = None
    """Its table under `[hosts]`."""
    attaches: Callable[[Any], bool] = lambda _settings: False
    """Whether that table alone connects it."""
    has_history: bool = False
    """It has a `history.py`, so `audit` reads its past sessions."""

    def load(self, part: Literal["adapter", "connect", "launch", "history"]) -> ModuleType:
        return import_module(f"{__package__}.{self.name.replace('-', '_')}.{part}")
