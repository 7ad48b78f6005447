"""What a recipe can ask for. A file named *.toml is TOML; any other is JSON, with comments allowed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Keys = tuple[str, ...]


@dataclass(frozen=True)
class SetKey:
    """Set one value, making the file and the tables above it as needed."""

    file: Path
    keys: Keys
    value: Any
    kind: Literal["key"] = field(default="key", repr=False)


@dataclass(frozen=True)
class AddItem:
    """Append to the list at `keys`, unless an equal item is there."""

    file: Path
    keys: Keys
    value: Any
    kind: Literal["item"] = field(default="item", repr=False)


@dataclass(frozen=True)
class WriteFile:
    """Write a file that is wholly ours."""

    file: Path
    text: str
    mode: int = 0o644
    kind: Literal["file"] = field(default="file", repr=False)


Edit = SetKey | AddItem
Change = SetKey | AddItem | WriteFile


def target(change: Change) -> tuple[object, ...]:
    """What a change claims. Of two changes with one target, only one can hold."""
    match change:
        case SetKey():
            return (change.file, change.keys)
        case AddItem():
            return (change.file, change.keys, repr(change.value))
        case WriteFile():
            return (change.file,)
