"""The edits of `jsonc`, for TOML."""

import tomllib
from collections.abc import Sequence
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable, Item, Table


def load(text: str) -> Any:
    # Not tomlkit: this names the line of every error, and is a second opinion on what tomlkit wrote.
    return tomllib.loads(text)


def source(text: str, keys: Sequence[str]) -> str:
    value = _find(tomlkit.parse(text), keys)
    if not isinstance(value, Item) or isinstance(value, dict | list):
        value = _inline(_find(load(text), keys))
    return str(value.as_string())


def restore(text: str, keys: Sequence[str], written: str) -> str:
    value = tomlkit.value(written)
    return put(text, keys, value.unwrap() if isinstance(value, dict) else value)


def put(text: str, keys: Sequence[str], value: Any) -> str:
    document = tomlkit.parse(text)
    parent = _find(document, keys[:-1])
    if _takes_headers(document, keys):
        parent[keys[-1]] = value
    else:
        parent[keys[-1]] = value if isinstance(value, Item) else _inline(value)
    return document.as_string()


def append(text: str, keys: Sequence[str], value: Any) -> str:
    document = tomlkit.parse(text)
    items = _find(document, keys)
    items.append(_inline(value) if isinstance(items, Array) else value)
    return document.as_string()


def remove(text: str, keys: Sequence[str], key: str | int) -> str:
    document = tomlkit.parse(text)
    del _find(document, keys)[key]
    return document.as_string()


def _find(node: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        node = node[key]
    return node


def _takes_headers(document: tomlkit.TOMLDocument, keys: Sequence[str]) -> bool:
    """Whether a [table] may go at `keys`: not inside braces, nor in place of a value."""
    node: Any = document
    for key in keys:
        if key not in node:
            return True
        node = node[key]
        if isinstance(node, InlineTable) or not isinstance(node, dict):
            return False
    return isinstance(node, Table)


def _inline(value: Any) -> Any:
    holder = tomlkit.array()
    holder.append(value)
    return holder.item(0)
