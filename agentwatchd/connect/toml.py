"""The edits of `jsonc`, for TOML."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.items import Array, Item


def load(text: str) -> Any:
    # Not tomlkit: this names the line of every error, and is a second opinion on what tomlkit wrote.
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        last_line = text.rstrip().count("\n") + 1
        raise ValueError(str(error).replace("end of document", f"line {last_line}, the last")) from None


def source(text: str, keys: Sequence[str]) -> str:
    value = _find(tomlkit.parse(text), keys)
    if not isinstance(value, Item) or isinstance(value, dict | list):
        value = _inline(_find(load(text), keys))
    return str(value.as_string())


def restore(text: str, keys: Sequence[str], written: str) -> str:
    value = tomlkit.value(written)
    return put(text, keys, value.unwrap() if isinstance(value, dict) else value)


def put(text: str, keys: Sequence[str], value: Any) -> str:
    # A [header] reads best, but inside braces it is invalid, and among dotted keys it captures the next ones.
    if isinstance(value, dict | list):
        with suppress(ValueError, KeyError):
            with_header = _assign(text, keys, value)
            if _find(load(with_header), keys) == value:
                return with_header
    return _assign(text, keys, _inline(value))


def append(text: str, keys: Sequence[str], value: Any) -> str:
    # tomlkit would join a new [[table]] to a last line that has no newline.
    document = tomlkit.parse(text.removesuffix("\n") + "\n")
    items = _find(document, keys)
    items.append(_inline(value) if isinstance(items, Array) else value)
    return document.as_string()


def remove(text: str, keys: Sequence[str], key: str | int) -> str:
    document = tomlkit.parse(text)
    del _find(document, keys)[key]
    return _keep_comments(text, document.as_string())


def _find(node: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        node = node[key]
    return node


def _assign(text: str, keys: Sequence[str], value: Any) -> str:
    document = tomlkit.parse(text)
    _find(document, keys[:-1])[keys[-1]] = value
    return _keep_comments(text, document.as_string())


def _keep_comments(before: str, after: str) -> str:
    """Put back lost comment lines: tomlkit drops a table with the comment that introduces the next one."""
    if before.count("#") <= after.count("#"):
        return after
    old, new = before.split("\n"), after.split("\n")
    lines: list[str] = []
    for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        lines += new[new_from:new_to]
        if tag != "equal":
            lines += [
                line
                for line in old[old_from:old_to]
                if line.lstrip().startswith("#") and line not in new[new_from:new_to]
            ]
    return "\n".join(lines)


def _inline(value: Any) -> Any:
    holder = tomlkit.array()
    holder.append(value)
    return holder.item(0)
