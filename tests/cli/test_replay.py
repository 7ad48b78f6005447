import json
import subprocess

import pytest

from tests.support.daemon import COMMAND, clean_env
from tests.support.events import event, stalled

START = "2027-01-02T10:00:00+01:00"


@pytest.fixture
def replay(tmp_path):
    def replay(events, *options, newline="\n", encoding="utf-8"):
        path = tmp_path / "events.jsonl"
        path.write_bytes(
            newline.join(json.dumps(each, ensure_ascii=False) for each in events).encode(encoding)
        )
        command = [COMMAND, "replay", path, *options]
        return subprocess.run(command, env=clean_env(tmp_path), capture_output=True, text=True)

    return replay


def test_it_prints_each_decision_and_touches_no_state(replay, tmp_path):
    events = [each | {"at": START} for each in stalled("小明")]
    output = replay(events, "--json", "--run-on", "2m").stdout
    stall, nudge = map(json.loads, output.splitlines())
    who = {"team": "t", "member": "小明"}
    assert stall == {"at": "2027-01-02T09:00:00.000Z", "decision": "stall", **who, "reason": "turn_settled"}
    assert (nudge["at"], nudge["session"]) == ("2027-01-02T09:01:30.000Z", "main")
    assert [path.name for path in tmp_path.iterdir()] == ["events.jsonl"]
    assert (
        replay(events, "--json", "--run-on", "2m", newline="\r\n\r\n", encoding="utf-8-sig").stdout == output
    )


def test_an_empty_file_is_pointed_out(replay):
    done = replay([])
    assert (done.returncode, done.stdout) == (0, "")
    assert "no events" in done.stderr


def test_duplicates_count_once(replay):
    steps = [event("step", at=number / 10, id=str(number // 2)) for number in range(40)]
    assert "trip" not in replay(steps).stdout
    assert "trip" in replay([step | {"id": None} for step in steps]).stdout


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([event("step", at=1), event("step", None, at=2)], "line 2: member: Field required"),
        ([[event("step", at=1)]], "line 1: Input should be an object; each line must be one JSON object"),
        ([event("step")], "line 1: at: required"),
        ([event("step", at=500), event("step", at=1)], "line 2: at: is before an earlier line's"),
    ],
)
def test_a_bad_line_is_named(replay, events, message):
    done = replay(events)
    assert done.returncode == 1
    assert f"events.jsonl: {message}" in done.stderr
