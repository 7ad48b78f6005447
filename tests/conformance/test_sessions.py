"""How sessions find their member, and how they end."""

import resource
import time

import pytest

from tests.conformance.drivers import every_host, hosts_with_a_terminal
from tests.support.events import event
from tests.support.waiting import wait_for


@every_host
def test_a_configured_member_is_found_however_its_name_is_spelt(open_session, driver):
    session = open_session(member=f"Shop-{driver.host.title()}/Ana")
    session.prompt()
    assert session.member()["lead"]


@every_host
def test_a_session_that_says_goodbye_is_closed(session):
    session.finish_a_turn()
    session.exit()
    assert session.wait_for("session_ended").get("outcome", "closed") == "closed"


@every_host
@pytest.mark.parametrize("when", ["idle", "busy"])
def test_a_session_that_is_killed_is_lost_and_frees_its_seat(open_session, driver, when):
    seat = f"{driver.host}-{when}/ana"
    killed = open_session(member=seat)
    killed.prompt()
    if when == "idle":
        killed.stop()
        time.sleep(1.1)  # An adapter may look once more, a second after the last hook.
    killed.kill()
    assert killed.wait_for("session_ended").get("outcome") == "lost"
    successor = open_session(member=seat)
    successor.prompt()
    assert "{team}/{member}".format(**successor.member()) == seat


@every_host
def test_a_kill_is_noticed_on_either_side_of_a_restart(open_session, daemon):
    busy, idle, survivor = open_session(), open_session(), open_session()
    busy.prompt()
    idle.finish_a_turn()
    survivor.finish_a_turn()
    daemon.stop()
    busy.kill()
    idle.kill()
    daemon.start()
    assert busy.wait_for("session_ended").get("outcome") == "lost"
    idle.wait_for("session_ended")  # It may have said goodbye while nobody listened.
    assert not survivor.records("session_ended")
    survivor.kill()
    assert survivor.wait_for("session_ended").get("outcome") == "lost"


@every_host
def test_a_kill_is_recorded_although_the_journal_took_no_writes_then(session, daemon):
    session.finish_a_turn()
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    try:
        session.kill()
        wait_for(lambda: daemon.http.get("/readyz").status_code == 503, what="the write to fail")
    finally:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        wait_for(lambda: daemon.http.post("/v1/events", json=event("runtime_activity")).is_success)
    assert session.wait_for("session_ended").get("outcome") == "lost"


@hosts_with_a_terminal
def test_a_revived_session_keeps_a_persons_esc(open_session):
    first = open_session()
    first.prompt()
    first.todos({"Write the parser": "pending"})
    first.escape()
    first.wait_for_hold("interrupted")
    first.exit()
    first.wait_for("session_ended")
    revived = open_session(session=first.id)
    revived.wait_for_hold("interrupted")
    revived.prompt()
    revived.wait_for_hold("busy")
