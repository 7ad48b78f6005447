"""When `run` signals a host that its hooks could not halt."""

from signal import SIGINT
from types import SimpleNamespace

import pytest

from agentwatchd.hosts.launcher import Launch
from agentwatchd.run.halting import Halter
from agentwatchd.run.verdict import halted_session
from agentwatchd.run.watch import Watch

MEMBER = {"team": "shop", "member": "ana"}
SESSION = MEMBER | {"session": "s1"}


@pytest.mark.parametrize(
    ("after_the_trip", "signalled"),
    [
        ({"type": "breaker_reset", "team": "Shop", "member": "ana"}, False),
        ({"type": "breaker_reset", **SESSION}, False),
        ({"type": "turn_started", "origin": "person", **SESSION}, False),
        ({"type": "turn_started", "origin": "host", **SESSION}, True),
        ({"type": "breaker_reset", **MEMBER, "session": "s2"}, True),
        ({"type": "breaker_reset", "team": "shop", "member": "bo"}, True),
    ],
)
def test_a_run_that_a_person_lets_go_on_is_not_signalled(after_the_trip, signalled):
    records = [
        {"type": "session_started", "run": "r1", **SESSION},
        {"type": "trip", "reason": "repetition", "shadow": False, **SESSION},
        after_the_trip,
        *[{"type": "step", **SESSION}] * 3,
    ]
    page = {"last_seq": len(records), "records": [each | {"seq": n} for n, each in enumerate(records, 1)]}
    pages, signals = iter([{"last_seq": 0}, page]), []
    watch = Watch("r1", SimpleNamespace(get=lambda _path: next(pages)))
    watch.catch_up()
    halter = Halter(SimpleNamespace(pid=1, halt=signals.append), Launch([], {}, SIGINT, halt_after_steps=3))
    halter.consider(*watch.sessions)
    assert signals == [SIGINT] * signalled
    assert (halted_session(watch.sessions, halter.halted) is not None) == signalled
