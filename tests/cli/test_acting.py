import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.daemon import QUICK
from tests.support.events import event, stalled, storm, task


def outcome(daemon, *arguments):
    done = daemon.cli(*arguments, "--json")
    return json.loads(done.stdout)["outcome"], done.returncode


@pytest.mark.parametrize("command", ["nudge", "pause", "resume", "reset", "explain", "tail"])
def test_an_unknown_name_is_refused_with_a_suggestion(start_daemon, command):
    daemon = start_daemon()
    daemon.post(event("session_started", team="payments"))
    for name, meant in (("payment", "payments"), ("payments/anna", "ana"), ("ana", "payments/ana")):
        done = daemon.cli(command, name)
        assert (done.returncode, done.stdout) == (4, "")
        assert done.stderr.endswith(f'did you mean "{meant}"?\n')
    assert len(daemon.records()) == 1


def test_nudge_says_what_came_of_it(start_daemon, receiver):
    teams = {"t": {"webhook": receiver.url}, "quiet": {"mode": "shadow"}}
    daemon = start_daemon(policy={"settle": "50ms"}, teams=teams)
    daemon.post(*stalled(), *stalled(team="quiet"), *stalled(team="deaf"), event("session_started", "free"))
    daemon.post(task("2", owner="busy"), event("turn_started", "busy"))
    daemon.post(*stalled("sure"), event("report", "sure", state="still_working"))

    assert daemon.cli("nudge", "T/Ana").stdout == "Nudged t/ana.\n"
    assert [post.body["reason"] for post in receiver.posts] == ["manual_retry"]
    assert outcome(daemon, "nudge", "quiet") == ("shadow", 0)
    assert outcome(daemon, "nudge", "deaf") == ("undeliverable", 5)
    assert outcome(daemon, "nudge", "t/free") == ("dropped", 5)
    assert "reported that it is still working" in daemon.cli("nudge", "t/sure").stdout
    waiting = daemon.cli("nudge", "t/busy").stdout
    assert waiting == "The nudge for t/busy has to wait.\n  It is working. This ends when its turn ends.\n"
    daemon.post(event("turn_settled", "busy"))
    receiver.wait_for(member="busy", reason="manual_retry")
    assert "has 4 members; name one" in daemon.cli("nudge", "t").stderr


def test_a_refused_nudge_changes_nothing(start_daemon):
    daemon = start_daemon()
    daemon.post(task(), event("turn_settled", outcome="interrupted"), event("report", state="still_working"))
    before = daemon.records()
    assert outcome(daemon, "nudge", "t") == ("dropped", 5)
    assert daemon.records() == before
    assert daemon.member("t", "ana")["hold"] == "interrupted"


def test_a_nudge_with_no_channel_says_so_and_changes_nothing(start_daemon):
    daemon = start_daemon()
    daemon.post(task(), event("turn_settled", outcome="interrupted"))
    before = daemon.records()
    done = daemon.cli("nudge", "t")
    assert done.returncode == 5 and "not nudged, because nothing reaches its session" in done.stdout
    assert daemon.records() == before


def test_a_nudge_is_the_remedy_for_blocked_and_many_presses_send_one(start_daemon, receiver):
    daemon = start_daemon(policy={"settle": "50ms"}, delivery={"webhook": receiver.url})
    daemon.post(*stalled(), event("report", state="blocked", note="No key"))

    def press(_=None):
        asked = {"action": "nudge", "team": "t", "member": "ana"}
        return daemon.http.post("/v1/actions", json=asked).json()["outcome"]

    with ThreadPoolExecutor(10) as pool:
        assert set(pool.map(press, range(10))) - {"just_nudged"} == {"delivered"}
    assert (press(), len(receiver.posts)) == ("just_nudged", 1)


def test_pauses_of_a_team_and_of_a_member_are_told_apart(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled("ana"), *stalled("bo"))
    assert outcome(daemon, "resume", "t/ana") == ("not_paused", 0)
    assert daemon.cli("pause", "t", "--for", "1h30m").stdout.startswith("Paused team t for 1h30m.")
    (paused,) = daemon.records("paused")
    assert paused["until"] - paused["received"] == pytest.approx(5400, abs=10)
    assert outcome(daemon, "pause", "t/bo") == ("paused", 0)
    assert daemon.cli("resume", "t/ana").stdout == (
        "t/ana is still paused, because its whole team is.\n  $ agentwatchd resume t\n"
    )
    assert json.loads(daemon.cli("resume", "t", "--json").stdout)["still_paused"] == ["t/bo"]
    assert [member["hold"] for member in daemon.members()] == [None, "paused"]


def test_a_bare_team_name_resumes_its_only_member(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled(), event("paused"))
    assert outcome(daemon, "resume", "t") == ("resumed", 0)
    assert daemon.member("t", "ana")["hold"] is None


@pytest.mark.parametrize("duration", ["soon", "0s", ""])
def test_a_bad_duration_pauses_nothing(start_daemon, duration):
    daemon = start_daemon()
    daemon.post(*stalled())
    done = daemon.cli("pause", "t", "--for", duration)
    assert done.returncode == 1 and "--for: " in done.stderr
    assert not daemon.records("paused")


def test_reset_closes_the_breaker_and_says_what_still_holds(start_daemon):
    daemon = start_daemon(policy=QUICK)
    daemon.post(*storm(time.time()), event("paused"))
    output = daemon.cli("reset", "t").stdout
    assert "halted for taking steps faster" in output and "An operator paused it" in output
    assert daemon.member("t", "ana")["breakers"] == []
    assert outcome(daemon, "reset", "t/ana") == ("not_tripped", 0)


def test_pause_all_covers_new_sessions_and_outlives_a_restart(start_daemon):
    daemon = start_daemon()
    assert daemon.cli("pause").returncode == daemon.cli("resume", "t", "--all").returncode == 2
    assert "for 30m" in daemon.cli("pause", "--all", "--for", "30 min").stdout
    daemon.kill()
    daemon.start().post(*stalled(), *stalled("bo"), event("paused", "bo"))
    assert [member["hold"] for member in daemon.members()] == ["paused", "paused"]
    assert "Everything is paused for " in daemon.cli("status").stdout
    assert daemon.cli("resume", "t/ana").stdout == (
        "t/ana is still paused, because everything is.\n  $ agentwatchd resume --all\n"
    )
    assert json.loads(daemon.cli("resume", "--all", "--json").stdout)["still_paused"] == ["t/bo"]
    assert [member["hold"] for member in daemon.members()] == [None, "paused"]
    assert outcome(daemon, "resume", "--all") == ("not_paused", 0)


def test_an_ignored_directory_loses_its_live_sessions_and_gets_no_new_ones(start_daemon, tmp_path):
    for folder in ("shop/api", "shopping", "vault"):
        (tmp_path / folder).mkdir(parents=True)
    daemon = start_daemon(directories={str(tmp_path / "vault"): {"ignore": True}})
    daemon.cli("connect", "gemini", "--yes", check=True)

    def live_after_a_prompt_in(*folders):
        for folder in folders:
            hook = {"hook_event_name": "BeforeAgent", "session_id": folder, "cwd": str(tmp_path / folder)}
            daemon.http.post(
                "/v1/hooks/gemini",
                json=hook
                | {"timestamp": datetime.now(UTC).isoformat(), "transcript_path": "", "prompt": "Go"},
            ).raise_for_status()
        return {each["place"]["session"] for each in daemon.members() if each["live"]}

    assert live_after_a_prompt_in("shop/api", "shopping", "vault") == {"shop/api", "shopping"}
    assert "Stopped following 1 live session." in daemon.cli("ignore", "shop", cwd=tmp_path).stdout
    assert live_after_a_prompt_in("shop/api", "shop") == {"shopping"}
    assert f"Ignored: {tmp_path}/shop, {tmp_path}/vault." in daemon.cli("status").stdout
    assert not daemon.records("escalate")
    for folder, end in (
        ("shop/api", "still_ignored"),
        ("vault", "still_ignored"),
        ("shopping", "not_ignored"),
    ):
        assert outcome(daemon, "ignore", "--off", tmp_path / folder) == (end, 0)
    assert outcome(daemon, "ignore", "--off", tmp_path / "shop") == ("unignored", 0)
    assert live_after_a_prompt_in("shop/api") == {"shop/api", "shopping"}
    assert daemon.cli("ignore", tmp_path / "typo").returncode == 1


def test_dismiss_clears_the_list_and_does_not_lift_a_halt(start_daemon):
    daemon = start_daemon()
    daemon.post(*storm(time.time()), *storm(time.time(), "bo"))
    assert daemon.cli("dismiss", "t/ana").stdout == (
        "Dismissed for t/ana: Halted. That does not lift a halt.\n  $ agentwatchd reset t/ana\n"
    )
    assert [each["member"] for each in daemon.get("/v1/teams")["attention"]] == ["bo"]
    assert daemon.member("t", "ana")["status"] == "Halted"
    assert outcome(daemon, "dismiss", "t") == ("dismissed", 0)
    assert outcome(daemon, "dismiss", "t") == ("nothing_to_dismiss", 0)


def test_an_action_that_lacks_a_field_names_it(start_daemon):
    daemon = start_daemon()
    daemon.post(*stalled())
    for action, field in (("pause", "team"), ("nudge", "team"), ("ignore", "directory")):
        reply = daemon.http.post("/v1/actions", json={"action": action})
        assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert not daemon.records("all_paused")
