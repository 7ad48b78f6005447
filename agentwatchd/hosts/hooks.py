"""What the hook forwarder tells about the process that called it."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from agentwatchd.hosts.directory import Seat


class HookOrigin(NamedTuple):
    pid: int | None
    pane: str | None
    run: str | None  # Set under `agentwatchd run`.
    wanted: Seat | None  # From AGENTWATCHD_MEMBER=TEAM/MEMBER.

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> Self:
        pid, pane, run, name = (
            headers.get(f"x-agentwatchd-{part}", "").encode("latin-1").decode(errors="replace")
            for part in ("pid", "pane", "run", "member")
        )
        team, _, member = name.rpartition("/")
        wanted = Seat(team, member) if team.strip() and member.strip() else None
        return cls(int(pid) if pid.isdecimal() and len(pid) < 10 else None, pane or None, run or None, wanted)
