"""Errors that a person can act on."""

from collections.abc import Iterable


class UserError(Exception):
    """The message names the cause and is shown as it is, without a traceback."""

    exit_code = 1


class NotFound(UserError):
    pass


class Conflict(UserError):
    """The request is sound, but the present state rules it out."""


def field_path(location: Iterable[str | int]) -> str:
    """Spell a validation error's location as in `todos[2].status`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
