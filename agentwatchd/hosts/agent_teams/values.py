"""The app reads its own files leniently, and the same agendas need the same leniency."""

from typing import Any

Json = dict[str, Any]


def text(value: object) -> str:
    """Trimmed; anything that is no text or whole number is blank."""
    return value.strip() if isinstance(value, str) else str(value) if type(value) is int else ""


def objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def an_object(value: object) -> Json:
    if not isinstance(value, dict):
        raise ValueError("the top level is not an object")
    return value
