"""Edits to JSON with comments that leave every other character as it was.

Comments and trailing commas are blanked with spaces. That gives strict JSON with the same offsets, in which
the standard decoder finds the spans to splice in the real text.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# Each pattern skips a long run of other text in one match, or captures something to blank.
_COMMENT = re.compile(rf'(?:{_STRING}|[^"/]++)++|(//[^\r\n]*|/\*(?s:.*?)\*/)')
_TRAILING_COMMA = re.compile(rf'(?:{_STRING}|[\[{{](?:\s*,)?|[^",\[{{]++|,(?!\s*[\]}}]))++|(,)')
_BETWEEN = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Entry(NamedTuple):
    """An object's member, a list's item or the root."""

    key: str | int
    start: int
    value_start: int
    end: int


def load(text: str) -> Any:
    strict = _strict(text)
    try:
        return json.loads(strict) if strict.strip() else {}
    except json.JSONDecodeError as error:
        raise ValueError(f"{error.msg} (at line {error.lineno}, column {error.colno})") from None


def source(text: str, keys: Sequence[str]) -> str:
    """A value as it is written, for `restore`."""
    entry = _find(text, keys)
    return text[entry.value_start : entry.end]


def restore(text: str, keys: Sequence[str], written: str) -> str:
    entry = _find(text, keys)
    return text[: entry.value_start] + written + text[entry.end :]


def put(text: str, keys: Sequence[str], value: Any) -> str:
    """Set a key of an object that exists."""
    if not _strict(text).strip():
        text += "{}\n" if not text or text.endswith("\n") else "\n{}\n"
    parent = _find(text, keys[:-1])
    if all(entry.key != keys[-1] for entry in _entries(text, parent)):
        return _insert(text, parent, f"{_inline(keys[-1])}: ", value)
    start = _find(text, keys).start
    own_line = not text[text.rfind("\n", 0, start) + 1 : start].strip()
    return restore(text, keys, _block(text, value, _margin(text, start)) if own_line else _inline(value))


def append(text: str, keys: Sequence[str], value: Any) -> str:
    return _insert(text, _find(text, keys), "", value)


def remove(text: str, keys: Sequence[str], key: str | int) -> str:
    """Take a member or an item out of the container at `keys`. The comments around it stay."""
    parent = _find(text, keys)
    entries = _entries(text, parent)
    entry = {each.key: each for each in entries}[key]
    head, tail = text[: entry.start], text[entry.end :]
    if (comma := _comma_after(text, entry)) is not None:
        tail = text[entry.end : comma] + text[comma + 1 :]
    elif len(entries) > 1 and (comma := _comma_after(text, entries[-2])) is not None:
        head = head[:comma] + head[comma + 1 :]

    if len(entries) == 1 and len(head.rstrip()) == parent.value_start + 1 and tail.lstrip()[0] in "]}":
        return head.rstrip() + tail.lstrip()
    if re.match(r"[ \t]*\r?\n", tail):
        return head.rstrip(" \t").removesuffix("\n").removesuffix("\r") + tail
    if entry == entries[-1] and not head.rstrip(" \t").endswith("\n"):
        return head.rstrip(" \t") + tail
    return head + tail.lstrip(" \t")


def _insert(text: str, parent: _Entry, label: str, value: Any) -> str:
    entries = _entries(text, parent)
    closer = parent.end - 1
    at = len(text[:closer].rstrip())  # After any comment, which so stays with the line that it is about.
    if not entries:
        outer = _margin(text, parent.value_start)
        margin = outer + _indent(text)
        closing = text[at:closer] if "\n" in text[at:closer] else f"\n{outer}"
        return f"{text[:at]}\n{margin}{label}{_block(text, value, margin)}{closing}{text[closer:]}"

    last = entries[-1]
    before, after = (",", "") if _comma_after(text, last) is None else ("", ",")
    if "\n" in text[at:closer]:
        if text[at] != "\n":  # Spaces at the end of the line stay on it.
            at = text.index("\n", at)
        margin = _margin(text, last.start)
        added = f"\n{margin}{label}{_block(text, value, margin)}"
    else:
        added = f" {label}{_inline(value)}"
    return text[: last.end] + before + text[last.end : at] + added + after + text[at:]


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[1]) if match[1] else match[0]


@lru_cache(maxsize=2)
def _uncommented(text: str) -> str:
    return _COMMENT.sub(_blank, text)


@lru_cache(maxsize=2)
def _strict(text: str) -> str:
    return _TRAILING_COMMA.sub(_blank, _uncommented(text))


def _skip(strict: str, at: int) -> int:
    match = _BETWEEN.match(strict, at)
    return match.end() if match else at


def _entries(text: str, parent: _Entry) -> list[_Entry]:
    strict = _strict(text)
    entries: list[_Entry] = []
    end = parent.value_start + 1
    while (start := _skip(strict, end)) < parent.end - 1:
        key, value_start = len(entries), start
        if strict[parent.value_start] == "{":
            key, key_end = _decode(strict, start)
            value_start = _skip(strict, key_end)
        end = _decode(strict, value_start)[1]
        entries.append(_Entry(key, start, value_start, end))
    return entries


def _find(text: str, keys: Sequence[str]) -> _Entry:
    strict = _strict(text)
    start = _skip(strict, 0)
    entry = _Entry("", start, start, len(strict.rstrip()))
    for key in keys:
        # Of a repeated key the last one counts, as in the hosts.
        entry = {each.key: each for each in _entries(text, entry)}[key]
    return entry


def _comma_after(text: str, entry: _Entry) -> int | None:
    match = re.compile(r"\s*,").match(_uncommented(text), entry.end)
    return match.end() - 1 if match else None


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent(text: str) -> str:
    match = re.search(r'\n([ \t]+)"', text)
    return match[1] if match else "  "


def _inline(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _block(text: str, value: Any, margin: str) -> str:
    return json.dumps(value, ensure_ascii=False, indent=_indent(text)).replace("\n", f"\n{margin}")
