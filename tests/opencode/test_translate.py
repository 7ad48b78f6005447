"""The translator, on trimmed recordings of OpenCode 1.19.5."""

import json
from pathlib import Path

import pytest

from agentwatchd.hosts.opencode import v2, wire
from agentwatchd.hosts.opencode.channel import continuation
from agentwatchd.hosts.opencode.errors import final_error
from agentwatchd.hosts.opencode.links import StreamReader
from agentwatchd.hosts.opencode.translate import Translator
from tests.support.tracking import events_of

NOW = 1_800_000_000
EVENTS = wire.EVENTS | v2.EVENTS


def translate(name, mode="server", edit=lambda frame: frame, old_todos=None):
    """The events of the recording's first session."""
    translator, events = None, []
    for line in (Path(__file__).parent / "captures" / f"{name}.jsonl").read_text().splitlines():
        frame = edit(json.loads(line))
        if frame["type"] not in EVENTS:
            assert frame["type"].startswith(wire.IGNORED)
            continue
        event = EVENTS[frame["type"]].model_validate(frame["properties"])
        info = wire.SessionInfo(id=event.session, directory="/project")
        translator = translator or Translator(info, mode, old_todos)
        if event.session == translator.info.id:
            events += translator.feed(event, wire.time_of(frame["id"], NOW))
    return events_of(events)


def of(kind, events):
    return [event for event in events if event.type == kind]


@pytest.mark.parametrize(
    ("name", "outcome", "steps"),
    [
        ("plain_turn", "completed", 1),
        ("tool_call", "completed", 2),
        ("v2_tool_call", "completed", 2),
        ("permission_once", "completed", 2),
        ("question", "completed", 2),
        ("retry_429", "completed", 1),
        ("context_overflow", "completed", 3),
        ("subagent", "completed", 2),
        ("retry_exhausted", "failed", 1),
        ("auth_error", "fatal", 1),
        ("abort_retry", "interrupted", 1),
        ("abort_streaming", "interrupted", 1),
        ("abort_tool", "interrupted", 1),
        ("permission_abort", "interrupted", 1),
        ("permission_reject", "interrupted", 1),
        ("doom_loop", "interrupted", 1),
    ],
)
def test_a_recording_is_one_turn(name, outcome, steps):
    events = translate(name)
    assert [event.origin for event in of("turn_started", events)] == [None]
    assert [event.outcome for event in of("turn_settled", events)] == [outcome]
    assert [event.empty for event in of("step", events)] == [False] * steps


def test_a_missing_model_is_fatal():
    assert [event.outcome for event in of("turn_settled", translate("nudge_bad_model"))] == ["fatal"]


def test_only_the_typed_prompt_is_a_persons():
    assert [event.origin for event in of("turn_started", translate("context_overflow", "terminal"))] == [
        "person"
    ]
    origins = [event.origin for event in of("turn_started", translate("storm_plugin_throw", "terminal"))]
    assert origins[:4] == ["person", "host", "host", "host"], "a plugin's prompt must not undo an Esc"


@pytest.mark.parametrize("name", ["storm_plugin_noop", "storm_plugin_throw", "storm_empty_response"])
def test_a_spin_with_nothing_from_the_model_gives_empty_steps(name):
    assert sum(step.empty for step in of("step", translate(name))) >= 4


def test_steps_carry_the_hosts_time():
    assert of("step", translate("tool_call"))[0].at == pytest.approx(1798900897.650, abs=0.002)


def test_todos_are_the_whole_list():
    first, last = of("todos_replaced", translate("todo_updates"))
    assert len(first.todos) == len(last.todos) > 0 and first.todos != last.todos


def test_a_nudges_id_is_stable_recognisable_and_of_one_session():
    message = wire.message_id("ses_a", "nudge:1", NOW)
    assert len(message) == 30 and wire.is_ours(message) and not wire.is_ours("msg_2d6d95738001hsYsI56h0qEp8Z")
    assert message == wire.message_id("ses_a", "nudge:1", NOW) != wire.message_id("ses_b", "nudge:1", NOW)


def test_the_stream_drops_deltas_and_survives_cuts_and_rubbish():
    delta = b'data: {"payload":{"id":"e","type":"message.part.delta","properties":{"sessionID":"s"}}}\n\n'
    text = delta * 1000 + b'data: {"payload":{"type":"sync"}}\ndata: [\ndata: {"payload":"\\ud83d"}\n'
    reader = StreamReader()
    read = [each for at in range(0, len(text), 7) for each in reader.read(text[at : at + 7], 5)]
    assert read[0]["type"] == wire.DELTA and read[1:] == [None, "\ufffd"]
    assert len(reader.read(delta * 2, 6)) == 1


def test_a_continued_run_keeps_its_form_and_gains_no_permission():
    info = wire.SessionInfo(id="s", directory="/p", agent="plan")
    argv = ["bun", "opencode", "run", "--format", "json", "--auto", "false", "do it", "--", "--yolo"]
    expected = ["run", "--format=json", "--auto=false", "--session=s", "--dir=/p", "--agent=plan"]
    assert continuation(info, argv) == expected


def test_a_step_counts_even_if_its_first_frame_was_written_after_it_ended():
    def written_late(frame):
        if (info := frame["properties"].get("info", {})).get("role") == "assistant":
            info["time"].setdefault("completed", info["time"]["created"] + 1)
        return frame

    events = translate("tool_call", edit=written_late)
    assert (len(of("step", events)), of("turn_settled", events)[0].outcome) == (2, "completed")


@pytest.mark.parametrize("name", ["tool_call", "v2_tool_call"])
def test_each_model_call_counts_once_with_its_price(name):
    def priced(frame):
        if (
            "tokens" in (step := frame["properties"].get("part", frame["properties"]))
            or step.get("type") == "step-finish"
        ):
            step |= {"cost": 0.5, "tokens": {"input": 9, "output": 2, "reasoning": 3, "cache": {"read": 7}}}
        return frame

    spent = of("usage", translate(name, edit=priced))
    assert [(used.input, used.output, used.cache_read, used.cost) for used in spent] == [(9, 5, 7, 0.5)] * 2


def test_a_compaction_is_a_step_without_a_tool_and_the_last_step_is_not():
    events = translate("context_overflow")
    assert [step.toolless for step in of("step", events)] == [True, True, False]
    assert len(of("compacted", events)) == 1


def test_an_old_list_is_told_before_the_prompt():
    events = translate("plain_turn", old_todos=[wire.Todo(content="Deploy", status="pending")])
    assert [event.type for event in events[:2]] == ["todos_replaced", "turn_started"]


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "90"}, 90),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after-ms": "2000", "retry-after": "90"}, 2),
        ({"retry-after": "Fri, 15 Jan 2027 09:00:00 GMT"}, 3600),
        ({"retry-after": "Thu, 14 Jan 2027 09:00:00 GMT"}, None),
        ({"retry-after": "9" * 400}, None),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_every_form_of_retry_after_is_read(headers, wait):
    error = wire.Error.model_validate({"name": "APIError", "data": {"responseHeaders": headers}})
    assert final_error(error, NOW).retry_at == (wait and NOW + wait)
