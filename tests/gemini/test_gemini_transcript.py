"""Gemini CLI's transcripts, read forward. Copilot CLI's and Qwen Code's go through the same follower."""

import pytest

from agentwatchd.hosts.gemini.transcript import ROW_READER, missed_stop, unannounced_end
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.errors import classify
from agentwatchd.sessions.files.following import Follower
from agentwatchd.sessions.view import SessionView
from tests.conformance.drivers.base import append, iso

STARTED = 1_800_000_000
NEW = SessionView("s")


def call(row_id, at, **tokens):
    return {"id": row_id, "timestamp": iso(STARTED + at), "type": "gemini", "model": "m", "tokens": tokens}


@pytest.mark.anyio
async def test_each_call_of_this_process_is_offered_until_the_journal_has_it(tmp_path):
    own, helper = files = tmp_path / "own", tmp_path / "helper"
    first = call("a", 1, input=100, cached=60, tool=5, output=7, thoughts=3)
    append(own, call("earlier", -9, input=1), first, first)
    append(helper, call("b", 1, input=2), call("odd", 2, input="many", output=-1))
    with own.open("a") as file:
        file.write('{"id": "c", "type": "gemini", "tokens": {"input": 3}, ')
    follower = Follower(ROW_READER, NEW, STARTED)
    await follower.read(files)
    told = follower.news(NEW)
    assert [(each.input, each.cache_read, each.output) for each in told] == [
        (45, 60, 10),
        (2, 0, 0),
        (0, 0, 0),
    ]
    assert follower.news(NEW._replace(usage_cursor=told[0].cursor)) == told[1:]

    with own.open("a") as file:
        file.write(f'"timestamp": "{iso(STARTED + 3)}"}}\n')
    journalled = NEW._replace(usage_cursor=told[-1].cursor)
    for each in (follower, Follower(ROW_READER, journalled, STARTED)):  # The second is after a restart.
        await each.read(files)
        assert [usage.input for usage in each.news(journalled)] == [3]


@pytest.mark.parametrize(
    ("text", "news"),
    [
        ("<state_snapshot>So far</state_snapshot>", [seen.Compacted()]),
        ("User has manually exited Plan Mode. Switching to Default mode.", [seen.Mode(planning=False)]),
        ("What is Plan Mode?", []),
    ],
)
def test_what_gemini_says_in_the_users_name(text, news):
    assert list(ROW_READER.news_in({"type": "user", "content": [{"text": text}]})) == news


def test_the_daily_quota_is_a_rate_limit():
    words = "[API Error: You have exhausted your daily quota on this model.]"
    row = {"type": "error", "timestamp": iso(), "content": words}
    assert classify(unannounced_end(NEW._replace(turn_open=True), [row]).error).outcome == "rate_limited"


def test_only_old_words_without_a_call_are_a_missed_stop():
    row = call("a", 1) | {"content": "Done."}
    assert missed_stop(NEW, [row], before=STARTED + 5) == seen.Stopped("Done.")
    assert missed_stop(NEW, [row], before=STARTED) is None
    assert missed_stop(NEW, [row | {"toolCalls": [{}]}, row], before=STARTED + 5) is None
    assert missed_stop(NEW._replace(heard_at=STARTED + 2), [row], before=STARTED + 5) is None
