"""Which host a command starts."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from agentwatchd.errors import UserError
from agentwatchd.hosts import catalog

_PACKAGES = {spec.package: name for name, spec in catalog.HOSTS.items() if spec.package}
HOSTS = tuple(_PACKAGES.values())
# These pass their last arguments on to the program that they start.
_WRAPPERS = {"env", "timeout", "nice", "nohup", "time", "stdbuf", "npx", "bunx", "pnpm", "yarn", "node", "gh"}


def find_host(command: Sequence[str], named: str | None) -> tuple[str, int | None]:
    """The host, and where its own arguments begin if the command names it."""
    if named is not None and (named := named.strip().lower()) not in HOSTS:
        raise UserError(f"--host must be one of {', '.join(HOSTS)}")
    # To any other program, a host's name is just an argument: `./review.sh codex`.
    words = command if PurePath(command[0]).name in _WRAPPERS else command[:1]
    for position, word in enumerate(words, 1):
        host = _PACKAGES.get(re.sub(r"(?<=.)@[^/]*$", "", word), PurePath(word).name)
        if host in HOSTS and named in (None, host):
            return host, position
    if named is None:
        raise UserError(f"cannot tell which host {command[0]!r} starts; add --host ({', '.join(HOSTS)})")
    return named, None
