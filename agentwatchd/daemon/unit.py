"""The systemd user unit, fitted to one installation."""

import re
from collections.abc import Mapping, Sequence
from importlib.resources import files

NAME = "agentwatchd.service"
_USUAL_PROGRAM = "%h/.local/bin/agentwatchd"


def user_unit(program: Sequence[str], environment: Mapping[str, str]) -> str:
    text = files("agentwatchd.daemon").joinpath(NAME).read_text(encoding="utf-8")
    variables = "".join(f"Environment={_quoted(f'{name}={value}')}\n" for name, value in environment.items())
    text = text.replace(_USUAL_PROGRAM, " ".join(map(_quoted, program)))
    return text.replace("ExecStart=", f"{variables}ExecStart=", 1)


def _quoted(word: str) -> str:
    """As systemd.syntax(7) reads it, with no specifier left to expand."""
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda found: f"\\x{ord(found[0]):02x}", word).replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/=.:-]+", escaped) else f'"{escaped}"'
