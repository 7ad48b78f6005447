"""What the hook forwarder tells about the process that called it."""

import re
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple, Self

from agentwatchd.core.model.names import MAX_NAME, printable
from agentwatchd.hosts.directory import Seat


class HookOrigin(NamedTuple):
    pid: int | None
    pane: str | None
    run: str | None  # Set under `agentwatchd run`.
    wanted: Seat | None  # From AGENTWATCHD_MEMBER=TEAM/MEMBER.
    age: float = 0  # Seconds since the hook was called. Hooks that piled up must not look like a storm.

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> Self:
        pid, pane, run, name, uptime, sent = (
            headers.get(f"x-agentwatchd-{part}", "").encode("latin-1").decode(errors="replace")
            for part in ("pid", "pane", "run", "member", "uptime", "sent")
        )
        team, _, member = name.rpartition("/")
        wanted = Seat(team.strip(), member.strip()) if _is_name(team) and _is_name(member) else None
        process = int(pid) if pid.isdecimal() and len(pid) < 10 else None
        return cls(process, pane or None, run if _is_name(run) else None, wanted, _age(uptime, sent))


def _is_name(text: str) -> bool:
    """A variable that is set wrongly must not cost the session its supervision."""
    return 0 < len(text.strip()) <= MAX_NAME and printable(text) == text


def _age(uptime: str, sent: str) -> float:
    """On Linux the forwarder can read a clock without starting a process. Elsewhere it has whole seconds."""
    if sys.platform == "linux" and re.fullmatch(r"[0-9]{1,10}\.[0-9]+", uptime):
        return max(time.clock_gettime(time.CLOCK_BOOTTIME) - float(uptime), 0)
    age = time.time() - int(sent) if re.fullmatch(r"[0-9]{10}", sent) else 0
    return age if age >= 2 else 0
