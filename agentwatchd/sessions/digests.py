"""What the breaker knows of a tool call."""

from hashlib import blake2b

from pydantic_core import to_json


def call_digest(key: bytes, tool: str, tool_input: object, result: object) -> str:
    """Equal for equal calls. It is keyed, so a guess at the content cannot be tested."""
    try:
        text = to_json([tool, tool_input, result], bytes_mode="hex", fallback=repr)
    except ValueError:  # Half a surrogate pair, as output that was cut short may hold.
        text = ascii([tool, tool_input, result]).encode()
    return blake2b(text, digest_size=12, key=key).hexdigest()
