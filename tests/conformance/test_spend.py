"""Each model call is counted once, and a cap halts."""

from tests.conformance.drivers import every_host


def spent(session):
    return [record["input"] for record in session.records("usage") if record.get("input")]


def work(session, tokens):
    session.spend(tokens)
    session.tool(f"echo {tokens}")


@every_host
def test_usage_is_counted_once_although_the_daemon_restarts(session, daemon):
    session.prompt()
    work(session, 100)
    work(session, 200)
    session.stop()
    session.wait_for("usage", input=200)
    daemon.stop()
    daemon.start()
    session.wait_until_connected()
    session.prompt()
    work(session, 300)
    session.stop()
    session.wait_for("usage", input=300)
    assert spent(session) == [100, 200, 300]


@every_host
def test_a_cap_halts_in_mid_turn(session, daemon):
    session.prompt()
    seat = {key: session.member()[key] for key in ("team", "member")}
    assert daemon.http.post("/v1/keep-going", json=seat | {"max_tokens": 1000}).is_success
    work(session, 600)
    assert not session.records("trip")
    work(session, 601)
    assert [trip["reason"] for trip in session.records("trip")] == ["spend"]
    assert "agentwatchd reset" in str(session.prompt())
