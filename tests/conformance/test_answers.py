"""What the daemon answers: nudges and halts."""

import json

import pytest

from agentwatchd.core.present.messages import MARK
from tests.conformance.drivers import every_host, hosts_with_hooks
from tests.conformance.drivers.base import HALFWAY

FROZEN = 2.5  # Seconds. The forwarder has given up, and even its coarsest clock shows that.


def deliveries(session):
    member = session.member()
    records = session.daemon.records(team=member["team"], member=member["member"])
    return [record for record in records if record.get("outcome") == "delivered"]


@every_host
def test_a_run_that_stops_with_work_left_goes_on_with_a_nudge(open_session):
    session = open_session(run="run-1")
    session.prompt()
    session.todos({"Write the parser": "pending"})
    nudge = session.stop(HALFWAY)
    assert nudge.startswith(MARK) and "Write the parser" in nudge
    assert len(deliveries(session)) == len(session.records("turn_started", origin="nudge")) == 1


@every_host
@pytest.mark.parametrize("status", ["completed", "pending"])
def test_a_run_that_has_finished_is_left_alone(open_session, status):
    session = open_session(run="run-2")
    session.prompt()
    session.todos({"Write the parser": status})
    assert session.stop("The parser is written, and all tests pass.") is None
    assert not deliveries(session)


@hosts_with_hooks
def test_no_nudge_rides_on_a_reply_that_nobody_waits_for(open_session):
    session = open_session(run="run-3")
    session.prompt()
    session.todos({"Write the parser": "pending"})
    session.delay = FROZEN
    assert session.stop(HALFWAY) is None
    assert session.wait_for("turn_settled")
    assert (deliveries(session), session.records("turn_started", origin="nudge")) == ([], [])


@every_host
def test_a_loop_trips_the_breaker_and_the_next_prompt_is_refused(session):
    session.prompt()
    for _ in range(15):
        session.tool("make test", output="1 failed")
    assert session.wait_for("trip")["reason"] == "repetition"
    assert "agentwatchd reset" in str(session.prompt())


@hosts_with_hooks
def test_a_replay_of_its_hooks_trips_as_the_daemon_did(session):
    session.prompt()
    for _ in range(15):
        session.tool("make test", output="1 failed")
    lines = "\n".join(map(json.dumps, session.sent))
    replay = session.daemon.cli("replay", "-", "--host", session.host, "--json", input=lines)
    trips = [each for each in map(json.loads, replay.stdout.splitlines()) if each["decision"] == "trip"]
    assert [trip["reason"] for trip in trips] == [session.wait_for("trip")["reason"]], replay.stderr
