"""Names and ids: what is allowed, and when two are the same."""

import json
import re
import unicodedata
from functools import lru_cache
from typing import Annotated

from pydantic import StringConstraints

MAX_NAME = 200
MAX_TEXT = 4000

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME, pattern=r"^[^\p{Cc}]*$"),
]
Label = Annotated[str, StringConstraints(max_length=MAX_NAME)]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT)]
HostName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]{0,39}$")]

_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_HALF = re.compile(
    rb"\\ud(?:[89ab][0-9a-f]{2}(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f][0-9a-f]{2})", re.IGNORECASE
)
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def whole_characters(json_text: bytes) -> bytes:
    """JavaScript cuts text in the middle of an emoji, and strict parsers refuse the half that is left."""
    if b"\\ud" not in json_text:
        return json_text
    mended = bytearray(json_text)  # In place: `sub` takes 80 bytes for each piece that it joins.
    for half in _HALF.finditer(json_text.replace(b"\\\\", b"__")):
        mended[half.start() : half.end()] = b"\\ufffd"
    return bytes(mended)


@lru_cache(maxsize=16384)
def name_key(name: str) -> str:
    """The form in which team and member names are compared."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def id_part(name: str) -> str:
    return name.replace("%", "%25").replace(":", "%3A")


def printable(text: str) -> str:
    """Replace whatever could move a cursor, start a line or hide text."""
    return _INVISIBLE.sub(" ", text)


def quoted(text: str, limit: int = MAX_NAME) -> str:
    """Someone else's words as one JSON string, so that they read as data."""
    short = text if len(text) <= limit else text[: limit - 1] + "…"
    return _as_json(printable(short))


def is_within(path: str | None, directory: str) -> bool:
    """Both are absolute, and without links."""
    return path is not None and f"{path}/".startswith(f"{directory.rstrip('/')}/")
