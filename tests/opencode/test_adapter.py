"""The adapter in the real daemon, with a stand-in for the plugin."""

import pytest

from tests.opencode.stand_in import HOOK, SERVER, TERMINAL, Plugin, capture, session_in


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def plugin(daemon):
    return Plugin(daemon, SERVER)


def test_a_subagent_rolls_up_and_repeated_events_count_once(daemon, plugin):
    events = capture("subagent")
    plugin.post(events)
    plugin.post(events)
    parent, child = daemon.records("session_started")
    assert (child["parent"], child["team"]) == (parent["session"], parent["team"])
    assert len(daemon.records("turn_started", team=parent["team"])) == 2


def test_what_is_not_understood_is_counted_and_the_rest_is_taken(daemon, plugin):
    before = daemon.get("/v1/hosts")["hosts"]["opencode"]
    rubbish = [
        None,
        3,
        {},
        {"type": "new.kind"},
        {"type": "todo.updated", "properties": {"sessionID": "../x"}},
    ]
    events = capture("plain_turn")
    events[0]["properties"]["newField"] = 1
    plugin.post(rubbish + events)
    after = daemon.get("/v1/hosts")["hosts"]["opencode"]
    assert [after[key] - before[key] for key in ("skipped", "unknown_fields")] == [len(rubbish), 1]
    assert daemon.records("turn_settled", session=session_in(events))


@pytest.mark.parametrize(
    ("body", "status"), [({}, 422), ({"client": "c", "events": 1}, 422), ({"client": "stranger"}, 409)]
)
def test_a_bad_request_names_its_field(daemon, body, status):
    reply = daemon.http.post(HOOK, json=body)
    assert reply.status_code == status and ("client" in reply.text or "events" in reply.text)


@pytest.mark.parametrize("at_once", [False, True])
def test_a_terminals_new_session_takes_over_the_member_of_the_one_it_left(start_daemon, at_once):
    plugin = Plugin(daemon := start_daemon(), TERMINAL, member="shop/ana")
    old, new = capture("plain_turn"), capture("tool_call")
    for events in [old + new] if at_once else [old, new[:1], new[1:]]:
        plugin.post(events)
    assert [(member["team"], member["hold"]) for member in daemon.members()] == [("shop", "attended")]
    assert [record["session"] for record in daemon.records("session_ended")] == [session_in(old)]


def test_a_session_that_was_stopped_and_left_stays_stopped_when_the_host_wakes_it(start_daemon):
    plugin = Plugin(daemon := start_daemon(), TERMINAL)
    stopped = capture("abort_streaming")
    plugin.post(stopped)
    plugin.post(capture("plain_turn"))
    [ended] = daemon.records("session_ended", session=(session := session_in(stopped)))
    plugin.bodies = {f"/session/{session}": stopped[0]["properties"]["info"], f"/session/{session}/todo": []}
    for status in ("busy", "idle"):
        change = {"sessionID": session, "status": {"type": status}}
        plugin.post([{"type": "session.status", "properties": change}])
    assert daemon.member(ended["team"], ended["member"])["hold"] == "interrupted"
