"""The limits that hold over `endings.jsonl`: 440 model-labelled messages in nine languages."""

import json
from pathlib import Path

import pytest

from agentwatchd.sessions.endings import TodoState, ending_of, read_request

LINES = Path(__file__).with_name("endings.jsonl").read_text(encoding="utf-8").splitlines()
ROWS = [json.loads(line) for line in LINES]


def read(row, todos):
    return ending_of(row["message"], read_request(row["prompt"]), todos, row["calls"] > 0)


def nudged(row):
    ending = read(row, TodoState(row["ticked"], row["open"], max(row["open"] - 1, 0), row["fresh"]))
    return ending == "announces" or (ending == "progress" and row["fresh"])


def pushed(row):
    todos = TodoState(ticked=1, open=2, unstarted=1, fresh=True)
    return read(row, todos) in ("announces", "progress", "offers", "unclear")


@pytest.mark.parametrize(
    ("labels", "acts", "least", "most"),
    [
        ("needs_person done offers", nudged, 0, 0.02),
        ("announces", nudged, 0.85, 1),
        ("needs_person", pushed, 0, 0.1),
        ("offers progress", pushed, 0.7, 1),
    ],
)
def test_the_share_that_is_nudged_stays_within_its_limits(labels, acts, least, most):
    rows = [row for row in ROWS if row["ending"] in labels.split()]
    assert least <= sum(map(acts, rows)) / len(rows) <= most
