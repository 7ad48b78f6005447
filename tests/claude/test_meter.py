"""Model calls from a transcript: each once, with its final counts."""

import json
import os
from datetime import UTC, datetime

import anyio
import pytest

from agentwatchd.hosts.claude.meter import BATCH, Meter
from agentwatchd.sessions.view import SessionView


def reply(number, output=10, stop_reason="tool_use", model="claude-opus-5-6", **usage):
    usage = {"input_tokens": number, "output_tokens": output} | usage
    message = {"id": f"msg_{number}", "model": model, "stop_reason": stop_reason, "usage": usage}
    at = datetime.fromtimestamp(1000 + number, UTC).isoformat()
    return json.dumps({"type": "assistant", "timestamp": at, "message": message}) + "\n"


class Transcript:
    """With a journal that keeps the cursor, and a daemon that restarts before every reading."""

    def __init__(self, path):
        self.path, self.session = path, SessionView("s", turn_open=True)

    def add(self, *lines):
        with self.path.open("a") as file:
            file.writelines(lines)

    def read(self, since=0, **options):
        return anyio.run(lambda: Meter().read(self.session, self.path, since, **options))

    def commit(self, reading):
        if calls := reading.report.seen(self.session):
            self.session = self.session._replace(usage_cursor=calls[-1].cursor)
        return [(call.input, call.output) for call in calls]

    def news(self, **options):
        return self.commit(self.read(**options))


@pytest.fixture
def transcript(tmp_path):
    return Transcript(tmp_path / "s.jsonl")


def test_a_reply_in_several_rows_counts_once_with_its_last_counts(transcript):
    transcript.add(reply(1, 1, None))
    assert transcript.news() == []
    transcript.add(reply(1, 50))
    assert transcript.news() == [(1, 50)]
    transcript.add(reply(1, 50), reply(2, 1, None), reply(2, 7, None), reply(3, 2, None))
    assert transcript.news() == [(2, 7)]
    assert transcript.news(closing=True) == [(3, 2)]
    assert transcript.news(closing=True) == []


def test_every_kind_of_token(transcript):
    written = {"cache_creation_input_tokens": 30, "cache_creation": {"ephemeral_1h_input_tokens": 20}}
    transcript.add(reply(1, cache_read_input_tokens=500, **written))
    [call] = transcript.read().calls
    assert (call.cache_read, call.cache_write, call.cache_write_1h) == (500, 30, 20)


def test_errors_broken_rows_and_half_a_row_are_no_calls(transcript):
    transcript.add(reply(1, model="<synthetic>"), '{"usage": \n', reply(2, -1), reply(3), reply(4)[:-1])
    assert transcript.news() == [(3, 10)]
    transcript.add("\n")
    assert transcript.news() == [(4, 10)]


def test_the_history_of_a_resumed_session_is_not_spent_again(transcript):
    transcript.add(reply(1), json.dumps({"text": "x" * 2_000_000}) + "\n", reply(2), reply(3))
    assert transcript.news(since=1002.5) == [(3, 10)]


def test_readings_that_overlap_or_are_never_stored(transcript):
    transcript.add(reply(1))
    transcript.read()
    first, again = transcript.read(), transcript.read()
    transcript.add(reply(2))
    longer = transcript.read()
    assert [transcript.commit(each) for each in (first, longer, again)] == [[(1, 10)], [(2, 10)], []]


def test_a_transcript_that_was_rewritten(transcript):
    transcript.add(reply(1), reply(2), reply(3))
    transcript.news()
    transcript.path.write_text(reply(2) + reply(3) + reply(4))
    assert transcript.news() == [(4, 10)]


def test_a_backlog_comes_in_batches(transcript):
    transcript.add(*map(reply, range(BATCH + 5)))
    assert [len(transcript.news()) for _ in range(3)] == [BATCH, 5, 0]


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, str])
def test_what_is_no_file_has_no_calls(transcript, make):
    make(transcript.path)
    assert transcript.news() == []
