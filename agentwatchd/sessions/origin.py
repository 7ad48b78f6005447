"""What the hook forwarder tells about the process that called it."""

import re
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, Self

from agentwatchd.core.model.names import MAX_NAME, printable
from agentwatchd.sessions.view import Seat


class HookOrigin(NamedTuple):
    pid: int | None = None
    pane: str | None = None
    run: str | None = None  # Set under `agentwatchd run`.
    wanted: Seat | None = None  # From AGENTWATCHD_MEMBER=TEAM/MEMBER.
    age: float = 0  # Seconds since the hook was called. Hooks that piled up must not look like a storm.
    age_is_exact: bool = False
    has_hung_up: Callable[[], Awaitable[bool]] | None = None
    typed: bool = True  # In a replay: whether a person typed this prompt.

    @classmethod
    def of(cls, headers: Mapping[str, str], has_hung_up: Callable[[], Awaitable[bool]] | None = None) -> Self:
        pid, pane, run, name, uptime, sent = (
            headers.get(f"x-agentwatchd-{part}", "").encode("latin-1").decode(errors="replace")
            for part in ("pid", "pane", "run", "member", "uptime", "sent")
        )
        process = int(pid) if pid.isdecimal() and len(pid) < 10 else None
        run_id = run if _is_name(run) else None
        return cls(process, pane or None, run_id, seat_named(name), *_age(uptime, sent), has_hung_up)


def seat_named(name: str) -> Seat | None:
    team, _, member = name.rpartition("/")
    return Seat(team.strip(), member.strip()) if _is_name(team) and _is_name(member) else None


def _is_name(text: str) -> bool:
    """A variable that is set wrongly must not cost the session its supervision."""
    return 0 < len(text.strip()) <= MAX_NAME and printable(text) == text


def _age(uptime: str, sent: str) -> tuple[float, bool]:
    """On Linux the forwarder can read a clock without starting a process. Elsewhere it has whole seconds."""
    if sys.platform == "linux" and re.fullmatch(r"[0-9]{1,10}\.[0-9]+", uptime):
        return max(time.clock_gettime(time.CLOCK_BOOTTIME) - float(uptime), 0), True
    age = time.time() - int(sent) if re.fullmatch(r"[0-9]{10}", sent) else 0
    return age if age >= 2 else 0, False
