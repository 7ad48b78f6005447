"""Loops that are warned of, halted or reported, and their honest look-alikes."""

import pytest

from tests.support.events import event
from tests.support.story import Story

TYPED = event("turn_started", origin="person")


def call(digest="same", **fields):
    return event("tool_finished", tool="Bash", digest=digest, **fields)


def every(seconds, rounds, events, story=None):
    story = story or Story().at(0, TYPED)
    for number in range(1, rounds + 1):
        story.at(story.world.now + seconds, *(events(number) if callable(events) else events))
    return story


def test_one_warning_comes_before_the_trip_which_names_the_loop():
    story = every(1, 13, [call(can_warn=True)])
    assert story.until(14, "warn", "trip") == [(9, "warn", "repetition"), (13, "trip", "repetition")]
    assert story.decisions[-1].evidence == {"count": 12, "since": 1, "tool": "Bash", "subagent": None}


def test_an_agent_that_heeds_the_warning_is_not_halted():
    story = every(10, 50, [call(kind="wait", can_warn=True)], every(1, 9, [call(can_warn=True)]))
    assert story.until(510, "warn", "trip", "escalate") == [(9, "warn", "repetition")]


@pytest.mark.parametrize(("failure", "trips"), [(None, 0), ("no", 1)])
def test_a_slow_call_is_a_wait_only_if_it_succeeds(failure, trips):
    assert len(every(30, 13, [call(failure=failure)]).until(400, "trip")) == trips


def test_the_same_failure_is_told_until_that_command_gives_another_result():
    def attempt(number):
        return [call(f"edit {number}", action="sed"), call(f"try {number}", action="ssh", failure="denied")]

    story = every(1, 20, attempt).at(30, call("in", action="ssh"))
    assert story.until(31, "escalate", "resolve") == [
        (15, "escalate", "same_failure"),
        (30, "resolve", "same_failure"),
    ]


@pytest.mark.parametrize(
    ("pause", "origin", "work", "told"),
    [
        (5, "host", lambda _: [], [("trip", "idle_turns")]),
        (5, "host", lambda n: [call(f"thanks {n}", kind="talk")], [("trip", "idle_turns")]),
        (300, "host", lambda _: [call()], [("escalate", "idle_turns")]),
        (5, "host", lambda n: [call(f"ticket {n}")], []),
        (5, "person", lambda _: [], []),
    ],
)
def test_turns_that_do_nothing_new(pause, origin, work, told):
    def turn(number):
        return [event("turn_started", origin=origin), *work(number), event("turn_settled", ending="done")]

    story = every(pause, 30, turn, Story().at(0, TYPED, event("turn_settled", ending="done")))
    assert [each[1:] for each in story.until(20_000)] == told


def test_compacting_over_and_over():
    assert every(100, 9, [event("compacted")]).until(900) == [(500, "escalate", "compaction_loop")]
    assert every(1, 20, [event("step", toolless=True)]).until(21) == [(20, "trip", "compaction_loop")]
    assert (
        every(200, 40, lambda n: [event("compacted"), event("step", toolless=True), call(str(n))]).until(8001)
        == []
    )


def test_a_hung_subagent_is_named_while_its_sibling_works():
    children = [event("session_started", session=name, parent="main", title="Explore") for name in "ab"]
    story = Story(abort_hung=True).at(0, TYPED, *children, *(event("step", session=name) for name in "ab"))
    assert every(100, 9, [event("step", session="b")], story).until(900) == [(600, "escalate", "turn_hung")]
    assert (story.decisions[-1].evidence["subagent"], story.decisions[-1].abort) == ("Explore a", ["a"])


def test_a_parents_silence_counts_from_its_childs_end():
    story = Story().at(
        0, TYPED, event("session_started", session="a", parent="main"), event("step", session="a")
    )
    every(100, 20, [event("step", session="a")], story).at(2000, event("session_ended", session="a"))
    assert story.until(2700) == [(2600, "escalate", "turn_hung")]


def test_a_reset_wakes_a_halted_session_at_once():
    story = every(1, 13, [call()], Story().at(0, event("session_started", host="claude"), TYPED))
    assert story.at(20, event("breaker_reset")).until(21, "nudge") == [(20, "nudge", "manual_retry")]


def test_parallel_calls_that_fail_alike_are_one_attempt():
    def batch(number):
        return [event("step"), *(call(f"{number} {each}", failure="denied") for each in range(20))]

    assert every(1, 20, batch).until(21) == [(15, "escalate", "same_failure")]
