import json
import stat
import time

import pytest

from tests.support.daemon import DaemonProcess, free_port
from tests.support.events import event, stalled, storm, task

NDJSON = {"Content-Type": "application/x-ndjson"}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("api"), {"limits": {"tasks": 50}}) as daemon:
        yield daemon


@pytest.fixture
def team(request):
    return request.node.name[:60]


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"type": "stepp"}, "type"),
        ({"type": "step", "member": " "}, "member"),
        ({"type": "step", "member": "a\nb"}, "member"),
        ({"type": "step", "member": "a" * 201}, "member"),
        ({"type": "step", "member": "a", "at": "2027-01-02T10:00:00"}, "at"),
        ({"type": "step", "member": "a", "at": 1798900000000}, "at"),
        ({"type": "task_updated", "task": {"id": "1", "status": "done"}}, "task.status"),
        ({"type": "todos_replaced", "member": "a", "todos": [{"status": "pending"}]}, "todos[0].text"),
        ({}, "type"),
    ],
)
def test_one_bad_event_refuses_the_request_and_names_itself(daemon, bad, field):
    events = [event("member_joined", team="refused"), {"team": "refused", **bad}]
    as_lines = "\n".join(map(json.dumps, events))
    for reply in (
        daemon.http.post("/v1/events", json=events),
        daemon.http.post("/v1/events", content=as_lines, headers=NDJSON),
    ):
        assert reply.status_code == 422
        assert (reply.json()["position"], reply.json()["field"]) == (2, field)
    assert daemon.records(team="refused") == []


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe", b"[1]", b"null", b"[" * 5000])
def test_a_body_that_is_no_event_is_refused(daemon, body):
    assert daemon.http.post("/v1/events", content=body).status_code == 422


def test_a_body_over_the_limit_is_refused_even_if_its_length_is_not_declared(daemon):
    assert daemon.http.post("/v1/events", content=b" " * (4 * 2**20 + 1)).status_code == 413
    assert daemon.http.post("/v1/events", content=iter([b" " * 2**20] * 5)).status_code == 413


def test_lines_as_windows_saves_them(daemon, team):
    lines = "\r\n\r\n".join(json.dumps(each, ensure_ascii=False) for each in stalled("Zoë", team))
    reply = daemon.http.post("/v1/events", content=lines.encode("utf-8-sig"), headers=NDJSON)
    assert reply.json() == {"accepted": 3, "duplicates": 0, "halt": []}
    assert daemon.member(team.upper(), "ZOË")["diagnostics"] == [
        "runtime_stall:same_agenda_still_needs_sync",
        "runtime_stall:trigger=turn_settled",
    ]


def test_several_steps_of_a_session_need_their_times(daemon, team):
    reply = daemon.http.post("/v1/events", json=[event("step", team=team, at=1), event("step", team=team)])
    assert (reply.status_code, reply.json()["position"], reply.json()["field"]) == (422, 2, "at")
    assert daemon.post(event("step", team=team), event("step", "bo", team))["accepted"] == 2


def test_an_id_is_a_duplicate_within_its_team_only(daemon, team):
    first = event("turn_started", team=team, id="é1")
    assert daemon.post(first, first)["duplicates"] == 1
    again = daemon.post(event("turn_settled", team=team.upper(), id="é1"), first | {"team": team + "2"})
    assert (again["accepted"], again["duplicates"]) == (1, 1)
    assert daemon.member(team, "ana")["hold"] == "busy"


def test_a_storm_is_answered_with_a_halt_until_it_is_reset(daemon, team):
    halt = [{"team": team, "member": "ana", "session": "main", "reason": "step_storm"}]
    steps = storm(time.time(), team=team)
    assert daemon.post(*steps[:-1])["halt"] == []
    assert daemon.post(steps[-1] | {"id": "last"})["halt"] == halt
    assert daemon.post(steps[-1] | {"id": "last"})["halt"] == halt
    assert daemon.post(event("turn_started", team=team))["halt"] == halt
    daemon.post(event("breaker_reset", team=team))
    assert daemon.post(event("turn_started", team=team))["halt"] == []


def test_the_host_token_cannot_post_an_operators_event(daemon, team):
    as_host = {"Authorization": f"Bearer {daemon.host_token}"}
    for kind in ("paused", "resumed", "nudge_requested", "breaker_reset", "bound"):
        events = [event("step", team=team), event(kind, team=team)]
        assert daemon.http.post("/v1/events", json=events, headers=as_host).status_code == 403
    assert daemon.records(team=team) == []
    assert daemon.http.post("/v1/events", json=event("step", team=team), headers=as_host).is_success


def test_secrets_and_the_journal_are_the_owners_alone(daemon):
    for name in ("operator.token", "host.token", "signing.key", "journal.db", "journal.db-wal"):
        assert stat.S_IMODE((daemon.state_dir / name).stat().st_mode) == 0o600


def test_names_may_hold_slashes_and_a_mistyped_one_gets_a_suggestion(daemon):
    daemon.post(event("member_joined", "ana/b", "org/repo"))
    assert daemon.member("org/repo", "ana/b")["state"] == "caught_up"
    reply = daemon.http.get("/v1/teams/org%2Frepo/members/anna%2Fb")
    assert (reply.status_code, reply.json()["error"].endswith('did you mean "ana/b"?')) == (404, True)


def test_a_request_that_would_pass_a_limit_is_refused_whole(daemon, team):
    reply = daemon.http.post("/v1/events", json=[task(number, team=team) for number in range(51)])
    assert (reply.status_code, "limits.tasks" in reply.text) == (422, True)
    assert daemon.post(*[task(team=team)] * 60)["accepted"] == 60


def test_the_journal_of_one_team(daemon, team):
    after = daemon.get("/v1/journal", limit=1)["last_seq"]
    ignored = {"type": "directory_ignored", "cwd": "/nowhere", "ignored": False}
    daemon.post(event("member_joined", team=f"not {team}"), event("member_joined", team=team), ignored)
    records = daemon.get("/v1/journal", after=after, team=team.upper())["records"]
    assert [(each["type"], each["team"]) for each in records] == [
        ("member_joined", team),
        ("directory_ignored", ""),
    ]


def test_the_journal_can_be_followed_and_resumed(daemon, team):
    daemon.post(event("turn_started", team=team, id="one"), event("step", team=team, unknown="secret"))
    first, second = daemon.records(team=team)
    assert (first["id"], second["seq"], "unknown" in second) == ("one", first["seq"] + 1, False)
    headers = {"Accept": "text/event-stream", "Last-Event-ID": str(first["seq"])}
    with daemon.http.stream("GET", "/v1/journal", headers=headers) as reply:
        records = (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))
        assert next(records) == second
        daemon.post(event("turn_settled", team=team))
        assert next(records)["type"] == "turn_settled"
    assert daemon.http.get("/v1/journal?limit=1001").status_code == 422


def test_the_second_address_serves_only_probes(start_daemon):
    second = f"127.0.0.1:{free_port()}"
    daemon = start_daemon(metrics_listen=second)
    assert "agentwatchd_" in daemon.http.get(f"http://{second}/metrics").text
    assert daemon.http.get(f"http://{second}/readyz").is_success
    assert daemon.http.get(f"http://{second}/v1/teams").status_code == 404


def test_a_host_that_waits_at_the_end_of_its_turn_gets_the_nudge_in_the_reply(daemon, team):
    reply = daemon.post(task(team=team), event("turn_settled", team=team, can_continue=True))
    assert [nudge["text"] for nudge in reply["nudges"]] == [daemon.records("nudge", team=team)[0]["text"]]


def test_text_that_was_cut_inside_an_emoji_is_taken(daemon, team):
    body = json.dumps(task(team=team, subject="😀 \\ud83d \ud83d"))
    assert daemon.http.post("/v1/events", content=body).is_success
    assert daemon.records(team=team)[0]["task"]["subject"] == "😀 \\ud83d \ufffd"


def test_null_stands_for_an_optional_field_that_is_not_set(daemon, team):
    daemon.post(
        task(team=team, subject=None, blocked_by=None), event("turn_settled", team=team, outcome=None)
    )
    assert daemon.records("turn_settled", team=team)[0]["outcome"] == "completed"
