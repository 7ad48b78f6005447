"""Claude Code's hooks through `replay --host claude`: the stories in `cases/`, and the labelled endings.

A line's `t` is in seconds. Lines with `after` are the agent's answer to each nudge. `expected.json` says what
must happen, and a `near-miss` looks like its namesake and needs the opposite.
"""

import json
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import pytest

from agentwatchd.cli.replaying_hooks import replay_hooks
from agentwatchd.core.model.parsing import parse_lines
from agentwatchd.core.model.times import DAY, HOUR
from agentwatchd.core.replay import replay as replay_events
from agentwatchd.settings import Settings
from tests.endings.test_rates import ROWS

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
START = datetime(2027, 1, 5, 12, tzinfo=UTC).timestamp()
WATCHED = 4 * HOUR
MOST_NUDGES = 21


def replay(lines, keep_going=False):
    """The decisions of each type."""
    timed = [
        json.dumps(
            {"at": START + line["t"]} | {k: v for k, v in line.items() if k not in ("t", "after")}
        ).encode()
        for line in sorted(lines, key=lambda line: line["t"])
    ]
    settings, decisions, by_type = Settings(policy={"keep_going": keep_going}), [], defaultdict(list)
    if "hook_event_name" in lines[0]:
        replay_hooks("claude", timed, settings, WATCHED, decisions.extend)
    else:
        events = ((event.at, event) for _, event in parse_lines(timed))
        decisions += replay_events(events, settings.rulebook(), WATCHED, lambda _event: False)
    for decision in decisions:
        by_type[decision.type].append(decision)
    return by_type


def play(script, keep_going):
    """The nudges, alerts and trips, found by replaying with the answer to one more nudge each time."""
    lines = [line for line in script if "after" not in line]
    who, end = {key: lines[0].get(key) for key in ("session_id", "cwd")}, START + lines[-1]["t"] + WATCHED
    finished = {"t": 5, **who, "hook_event_name": "Stop", "last_assistant_message": "Everything is finished."}
    answer = [line for line in script if "after" in line] or [finished]
    for answered in range(MOST_NUDGES + 1):
        decisions = replay(lines, keep_going)
        nudges, alerts, trips = (
            [each for each in decisions[kind] if each.at <= end] for kind in ("nudge", "escalate", "trip")
        )
        if len(nudges) <= answered or not who["session_id"]:
            break
        at, prompt = nudges[answered].at - START + 0.1, f"[agentwatchd {nudges[answered].id}]"
        lines.append(
            {"t": at, **who, "hook_event_name": "UserPromptSubmit", "prompt": prompt, "typed": False}
        )
        for line in answer:
            lines.append(
                json.loads(json.dumps(line).replace("{n}", str(answered + 1))) | {"t": at + line["t"]}
            )
    return nudges, alerts, trips


@pytest.mark.parametrize("name", EXPECTED)
def test_a_case_gets_what_it_needs(name):
    want = EXPECTED[name]
    script = [json.loads(line) for line in (CASES / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]
    nudges, alerts, trips = play(script, want.get("keep_going", False))
    got = {"nudges": len(nudges), "alerts": len(alerts), "trips": len(trips)}
    got["first_nudge"] = nudges[0].at - START if nudges else -1
    for measure in got.keys() & want.keys():
        assert want[measure][0] <= got[measure] <= want[measure][1], f"{measure}: {want['what']}"
    reasons = {alert.reason for alert in alerts}
    assert "alert" not in want or want["alert"] in reasons
    assert not reasons & set(want.get("never", ()))
    if want.keys() & {"told", "told_by"}:
        assert any(each.at - START <= want.get("told_by", DAY) for each in alerts + trips)


def call(name, arguments):
    fields = {"tool_name": name, "tool_input": arguments, "tool_use_id": uuid.uuid4().hex}
    finished = fields | {"tool_response": {}}
    return [("PreToolUse", fields), ("PostToolUse", finished), ("PostToolBatch", {"tool_calls": [fields]})]


def hooks_of(row):
    """One typed request that ends as the row says. A list that is not fresh is from the request before."""
    statuses = (
        ["completed"] * row["ticked"] + ["in_progress"] * bool(row["open"]) + ["pending"] * (row["open"] - 1)
    )
    todos = [{"content": f"Item {n}", "status": status} for n, status in enumerate(statuses)]
    lists = [[todo | {"status": "pending"} for todo in todos], todos] if todos else []
    written = [hook for each in lists for hook in call("TodoWrite", {"todos": each})]
    hooks = [("SessionStart", {"source": "startup"})]
    if not row["fresh"]:
        hooks += [("UserPromptSubmit", {"prompt": "An earlier request"}), *written]
        hooks.append(("Stop", {"last_assistant_message": "Which way?"}))
    hooks += [("UserPromptSubmit", {"prompt": row["prompt"]}), *(written if row["fresh"] else [])]
    for n in range(min(row["calls"], 3)):
        hooks += call("Write", {"file_path": f"/file{n}", "content": ""})
    closing = {"last_assistant_message": row["message"]}
    return [*hooks, ("StopFailure", closing | {"error": row["error"]}) if row["error"] else ("Stop", closing)]


@pytest.mark.parametrize(
    ("labels", "pushed", "least", "most"),
    [
        ("needs_person done offers", False, 0, 0.02),
        ("announces", False, 0.85, 1),
        ("retry", False, 1, 1),
        ("fatal", False, 0, 0),
        ("needs_person", True, 0, 0.1),
        ("offers progress", True, 0.7, 1),
    ],
)
def test_the_share_of_endings_that_is_nudged_stays_within_its_limits(labels, pushed, least, most):
    fresh_list = {"open": 2, "ticked": 1, "fresh": True} if pushed else {}
    rows = [row | fresh_list for row in ROWS if row["ending"] in labels.split()]
    lines = [
        {
            "t": t,
            "session_id": f"session-{number}",
            "cwd": f"/project{number}",
            "hook_event_name": name,
            **fields,
        }
        for number, row in enumerate(rows)
        for t, (name, fields) in enumerate(hooks_of(row))
    ]
    lines.append(
        {"t": DAY, "session_id": "late", "hook_event_name": "SessionStart"}
    )  # Every reset has passed.
    woken = {nudge.session for nudge in replay(lines, pushed)["nudge"]}
    assert least <= len(woken) / len(rows) <= most
