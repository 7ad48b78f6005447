"""What the breaker knows of a tool call."""

import re
from hashlib import blake2b

from pydantic_core import to_json

# Times, durations, process ids and generated ids. Any other number counts, so a rising one is no repeat.
_NOISE = re.compile(
    rb"(?:\d{4}-\d\d-\d\d[T ])?\b\d\d?:\d\d:\d\d(?:[.,]\d+)?|(?<=\d)T\d\d:\d\d:\d\d(?:\.\d+)?"
    rb"|\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?)\b|(?i:pid|pgid)[\"':= ]{1,4}\d+"
    rb"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
)


def masked(value: object) -> bytes:
    return _NOISE.sub(b"#", _as_bytes(value))


def _as_bytes(value: object) -> bytes:
    try:
        return to_json(value, bytes_mode="hex", fallback=repr)
    except ValueError:  # Half a surrogate pair, as output that was cut short may hold.
        return ascii(value).encode()


def call_digest(key: bytes, tool: str, tool_input: object, result: object) -> str:
    """Equal for equal calls. It is keyed, so a guess at the content cannot be tested."""
    digest = blake2b(_as_bytes(tool), digest_size=12, key=key)
    for part in (tool_input, result):
        digest.update(b"\0")
        digest.update(part if isinstance(part, bytes) else _as_bytes(part))
    return digest.hexdigest()
