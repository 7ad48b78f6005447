"""A settings file in memory, JSON or TOML, with edits that are verified against a fresh parse."""

import copy
import json
from pathlib import Path
from types import ModuleType
from typing import Any

from agentwatchd.connect import jsonc
from agentwatchd.connect.changes import Keys
from agentwatchd.connect.files import read
from agentwatchd.errors import UserError

_BOM = "\ufeff"
MISSING: Any = object()


def same(one: Any, other: Any) -> bool:
    """Equality in which `true` is not `1`."""
    return json.dumps(one, sort_keys=True, default=repr) == json.dumps(other, sort_keys=True, default=repr)


def read_settings(file: Path) -> dict[str, Any]:
    """The content of a JSON or TOML file; empty when there is no such file."""
    content = read(file)
    return Document(file, content.text if content else "").data


class Document:
    def __init__(self, file: Path, text: str) -> None:
        self._file = file
        self._syntax: ModuleType = jsonc
        if file.suffix == ".toml":
            from agentwatchd.connect import toml  # A megabyte, and the daemon reads only JSON.

            self._syntax = toml
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._newline = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
        self._text = text.removeprefix(_BOM).replace(self._newline, "\n")
        try:
            self.data: dict[str, Any] = self._syntax.load(self._text)
        except ValueError as error:
            raise UserError(f"{file}: {error}") from None
        self._expect((), dict)

    @property
    def text(self) -> str:
        return self._bom + self._text.replace("\n", self._newline)

    def get(self, keys: Keys) -> Any:
        node: Any = self.data
        for key in keys:
            node = node.get(key, MISSING) if isinstance(node, dict) else MISSING
        return node

    def index(self, keys: Keys, value: Any) -> int | None:
        """Where the list at `keys` last holds `value`."""
        items = self.get(keys)
        found = [at for at, item in enumerate(items) if same(item, value)] if isinstance(items, list) else []
        return found[-1] if found else None

    def missing(self, keys: Keys) -> list[Keys]:
        """`keys` and the paths above it that do not exist, outermost first."""
        return [keys[:depth] for depth in range(1, len(keys) + 1) if self.get(keys[:depth]) is MISSING]

    def source(self, keys: Keys) -> str:
        return str(self._syntax.source(self._text, keys))

    def restore(self, keys: Keys, written: str) -> None:
        text = self._syntax.restore(self._text, keys, written)
        wrapped = f"v = {written}" if self._syntax is not jsonc else f'{{"v": {written}}}'
        self.get(keys[:-1])[keys[-1]] = self._syntax.load(wrapped)["v"]
        self._accept(text, keys)

    def put(self, keys: Keys, value: Any) -> None:
        while len(keys) > 1 and self.get(keys[:-1]) is MISSING:
            keys, value = keys[:-1], {keys[-1]: value}
        self._expect(keys[:-1], dict)[keys[-1]] = copy.deepcopy(value)
        self._accept(self._syntax.put(self._text, keys, value), keys)

    def append(self, keys: Keys, value: Any) -> None:
        if self.get(keys) is MISSING:
            self.put(keys, [value])
        else:
            self._expect(keys, list).append(copy.deepcopy(value))
            self._accept(self._syntax.append(self._text, keys, value), keys)

    def remove(self, keys: Keys, key: str | int) -> None:
        del self.get(keys)[key]
        self._accept(self._syntax.remove(self._text, keys, key), keys)

    def _expect(self, keys: Keys, kind: type) -> Any:
        if not isinstance(node := self.get(keys), kind):
            wanted = "a list" if kind is list else "a table of keys"
            raise UserError(f"{self._file}: {'.'.join(keys) or 'the top level'} should be {wanted}")
        return node

    def _accept(self, text: str, keys: Keys) -> None:
        """Take the new text only if it means what `data` now holds."""
        try:
            data = self._syntax.load(text)
        except ValueError:
            data = None
        if data is None or not same(_without_empty(data, keys), _without_empty(self.data, keys)):
            raise UserError(f"{self._file}: cannot change {'.'.join(keys)} without disturbing other settings")
        self._text, self.data = text, data


def _without_empty(node: Any, keys: Keys) -> Any:
    """Drop what is empty along `keys`: a TOML table with no header of its own goes with its last key."""
    if not keys or not isinstance(node, dict) or keys[0] not in node:
        return node
    inner = _without_empty(node[keys[0]], keys[1:])
    others = {key: value for key, value in node.items() if key != keys[0]}
    return others if inner in ({}, []) else {**others, keys[0]: inner}
