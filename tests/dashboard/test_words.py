"""What a member's log says of each event."""

import pytest

from agentwatchd.core.present.happenings import Happening, happening
from tests.dashboard.browsing import page_updates
from tests.support.events import event


@pytest.mark.parametrize(
    ("told", "words"),
    [
        (
            event("turn_settled", outcome="failed", cause="overloaded"),
            Happening("Turn failed", "Overloaded", "bad", wait="Stopped by an error"),
        ),
        (
            event("turn_settled", ending="done", background=2),
            Happening("Turn ended", "Saying that it is done, 2 jobs left running", "good"),
        ),
        (
            event("provider_waiting", cause="usage_limit", retry_at=99),
            Happening("Rate-limited", None, "warn", 99, "Rate-limited"),
        ),
        (event("usage", model="m", input=1200), Happening("Model call", "m: 1.2k tokens")),
        (event("mode_changed", planning=False), Happening("Mode changed", "Plan mode off")),
        (event("tool_finished", tool="Bash", failure="f"), Happening("Tool failed", "Bash")),
        (event("session_ended", outcome="lost"), Happening("Session lost", tone="bad")),
        (event("breaker_reset"), Happening("Breaker reset")),
    ],
)
def test_an_event_is_put_in_words(told, words):
    assert happening(told) == words


def test_a_page_is_not_sent_the_environment_of_a_check(daemon):
    terms = {"duration": 60, "check": "true", "environment": {"API_KEY": "hunter2"}}
    daemon.post(event("turn_started"), event("keep_going", terms=terms))
    with page_updates(daemon, team="t", member="ana") as updates:
        update = next(updates)
    assert update["records"][-1]["title"] == "Keep going turned on"
    assert "hunter2" not in str(update)
