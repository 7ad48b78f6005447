"""What makes two tool calls the same: a keyed digest of each, with its noise masked.

Times, durations, process ids and generated ids are noise. Any other number counts, so a rising one is no
repeat. This runs in the writer, so each pattern begins with a literal, which `re` finds many times faster
than a class of characters. The patterns read a *shape* of the text, in which every digit is `0`.
"""

import re
from collections.abc import Iterator
from hashlib import blake2b
from string import ascii_lowercase, ascii_uppercase
from zlib import crc32

from pydantic_core import to_json

LONG = 1 << 16  # Characters. Of a longer text only the ends are masked, and the middle counts as it is.
_END, _END_LINES = LONG // 4, 100
_CHUNK = 1 << 18
_FEW = 16

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_HEX = bytes.maketrans(b"123456789abcdef", b"0" * 15)
_LOWER = bytes.maketrans(ascii_uppercase.encode(), ascii_lowercase.encode())

_TIME = re.compile(
    rb"""0(?<![0.]0)(?:
        000[-/]00[-/]00[T _]00[:-]00(?:[:-]00)?(?:[.,]0++)?   # 2027-01-05T12:02:02.123
      | 0?:00:00(?:[.,]0++)?                                  # 12:02:02
      | (?<![:\w]0)0?:00(?![:0])(?:\.0++)?                    # 00:03, but not `a.py:12:34`
      | (?<!\w0)0*+(?:[hm]\ ?0++){0,2}(?:[.,]0++)?\ ?         # 0.42s, 1m 3s, 12 seconds
        (?:[mnu]?s|\xc2\xb5s|[hm]|(?:(?:milli)?second|m?sec|minute|min|hour)s?)\b
    )""",
    re.VERBOSE,
)
_TEMPORARY = re.compile(rb"tmp(?<=[/.]tmp)[._-]?[A-Za-z0_]{6,12}\b")  # `mktemp`'s, Python's and Rust's.
_HEX_RUN = re.compile(rb"00000000*+(?:-0000++)*+")
_GENERATED = re.compile(rb"(?=[^a-f]*[a-f])\D*\d|1[6-9]\d{8}(?:\d{3}){0,3}$")  # Or Unix time.
_IS = rb"""\\?["']?[:=\ \#]{1,3}\\?["']?"""
_LABELLED = tuple(  # In lower case.
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        rb"""id(?:(?<=\bpid)|(?<=[_p]pid)|(?<=pgid)|(?<=process[_\ ]id)|(?<=session\ id)|(?<=chunk\ id)
            |(?<=request[-_\ ]id)|(?<=requestid)|(?<=trace[-_\ ]id)|(?<=traceid)|(?<=agentid)
            |(?<=backgroundtaskid)|(?<=with\ id))"""
        + _IS
        + rb"[\w-]++",
        rb"duration\w{0,12}" + _IS + rb"[0.]++",
        rb"elapsed\w{0,12}" + _IS + rb"[0.]++",
        rb"node:0++\)",
        rb"_(?=[a-z]{0,20}0)[a-z0]{20,}+",  # `toolu_…`, `req_…`
        rb"/(?:(?:tmp|t)/(?!go-)[\w.-]{1,60}[-.](?=[a-z]*0)\w{6}\b|pytest-0++|go-build0++|tasks/\w{6,20}\.output)",
    )
)
Spans = Iterator[tuple[int, int]]


def masked_input(value: object) -> bytes:
    """An id in a call's input says what it acts on, so there it counts."""
    text = _as_text(value)
    return _without(text, _times_and_temporary_names(text.translate(_ZEROS)))


def masked_result(value: object) -> bytes:
    text = _as_text(value)
    return _without(text, _noise(text))


def call_digest(key: bytes, tool: str, tool_input: object, result: object) -> str:
    """Equal for equal calls. It is keyed, so a guess at the content cannot be tested."""
    digest = blake2b(_as_json(tool), digest_size=12, key=key)
    for part in (tool_input, result):
        digest.update(b"\0")
        digest.update(part if isinstance(part, bytes) else _as_json(_shortened(part)))
    return digest.hexdigest()


def _times_and_temporary_names(shape: bytes) -> Spans:
    return (found.span() for pattern in (_TIME, _TEMPORARY) for found in pattern.finditer(shape))


def _noise(text: bytes) -> Spans:
    shape = text.translate(_ZEROS)
    yield from _times_and_temporary_names(shape)
    for found in _HEX_RUN.finditer(text.translate(_HEX)):
        if _GENERATED.match(text, *found.span()):
            yield found.span()
    shape = shape.translate(_LOWER)
    for pattern in _LABELLED:
        for found in pattern.finditer(shape):
            yield found.span()


def _without(text: bytes, spans: Spans) -> bytes:
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    return b"#".join([*kept, text[position:]])


def _as_text(value: object) -> bytes:
    text = _as_json(_shortened(value))
    if len(text) > 2 * LONG:  # Very many short values.
        text = b" ".join((text[:_END], f"{crc32(memoryview(text)[_END:-_END]):_}".encode(), text[-_END:]))
    # An escape's letter would join the word that follows it.
    return text.replace(b"\\n", b"\n").replace(b"\\t", b"\t").replace(b"\\r", b"\r")


def _as_json(value: object) -> bytes:
    try:
        return to_json(value, bytes_mode="hex", fallback=repr)
    except ValueError:  # Half a surrogate pair, as output that was cut short may hold.
        return ascii(value).encode()


def _shortened(value: object, depth: int = 3) -> object:
    if isinstance(value, str):
        return _ends(value) if len(value) > LONG else value
    if depth and isinstance(value, dict) and len(value) <= _FEW:
        return {name: _shortened(each, depth - 1) for name, each in value.items()}
    if depth and isinstance(value, list) and len(value) <= _FEW:
        return [_shortened(each, depth - 1) for each in value]
    return value


def _ends(text: str) -> str:
    """Its first and last lines around a checksum of the rest. Noise of another length moves no line."""
    rest = text[:_END].split("\n", _END_LINES)
    start = _END - len(rest[-1]) * (len(rest) > 1)
    rest = text[-_END:].rsplit("\n", _END_LINES)
    end = len(text) - _END + len(rest[0]) * (len(rest) > 1)
    checksum = 0
    for at in range(start, end, _CHUNK):
        checksum = crc32(text[at : min(at + _CHUNK, end)].encode(errors="surrogatepass"), checksum)
    return f"{text[:start]} {checksum:_} {text[end:]}"  # Grouped, or it might be masked as a time.
