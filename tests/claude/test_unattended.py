"""Sessions from before the daemon, the ways to wake one, and what only the transcript says of a limit."""

import time

from tests.claude.stand_in import STALLED, write_json
from tests.support.waiting import wait_for

PROGRESS = "I have finished the lexer. The parser and the tests remain."


def test_a_late_daemon_adopts_live_sessions_and_judges_their_last_turn(connected, session):
    connected.kill()
    stalled, halfway, done, told, reopened, abandoned, dead, headless = (session() for _ in range(8))
    reopened.say("assistant", STALLED, stop_reason="end_turn")
    endings = {halfway: PROGRESS, done: "All done."} | dict.fromkeys(
        (stalled, told, abandoned, dead, headless), STALLED
    )
    for claude, words in endings.items():
        claude.type_unheard("Stop here for today." if claude is told else "Begin")
        time.sleep(0.02)  # A file's clock is coarse.
        claude.write_task()
        claude.say("assistant", words, stop_reason="end_turn")
        claude.set_status("idle", name="parser", tmux="0:@1.%7")
    abandoned.set_status("idle", statusUpdatedAt=(time.time() - 2 * 86400) * 1000)
    headless.set_status("idle", entrypoint="sdk-cli")
    dead.process.kill()
    dead.process.wait()
    connected.start()

    wait_for(lambda: stalled.received and halfway.received)
    assert "Write the parser" in halfway.received[0]
    told.wait_for_hold("told_to_stop")
    reopened.wait_for_hold("reopened")
    assert connected.wait_for_record("turn_settled", session=done.id)["ending"] == "done"
    started = {record["session"]: record for record in connected.records("session_started")}
    assert started.keys() == {each.id for each in (stalled, halfway, done, told, reopened, abandoned)}
    assert (started[stalled.id]["title"], started[stalled.id]["pane"]) == ("parser", "%7")
    assert {record["session"] for record in connected.records("nudge")} == {stalled.id, halfway.id}


def test_no_message_is_left_for_approval_where_there_is_no_waiter(connected, session, root):
    claude = session()
    claude.prompt(permission_mode="bypassPermissions")
    claude.stop(permission_mode="default")  # One key leads back, and no hook would say so.
    connected.wait_for_record("session_started", wakeable=False)
    wait_for(lambda: "cannot_be_woken" in connected.log())
    assert connected.get("/v1/hosts")["hosts"]["claude"]["unwakeable"] == 1
    assert not claude.received

    write_json(root / "settings.json", {"crossSessionInbound": "accept"})
    claude.prompt()
    claude.stop()
    wait_for(lambda: claude.received)
    wait_for(lambda: connected.records("session_started")[-1]["wakeable"])


def hit_limit(claude, resets_at):
    message = {"content": "You've hit your limit"}
    limit = {"isApiErrorMessage": True, "error": "rate_limit", "quotaLimits": {"resetsAt": resets_at}}
    claude.write_row(type="assistant", message=message, **limit)


def test_a_limits_end_and_its_cancelled_continue_come_from_the_transcript(connected, session):
    claude, resets_at = session(), int(time.time()) + 5000
    claude.prompt()
    claude.set_status("waiting", waitingFor="dialog open")
    hit_limit(claude, resets_at)
    claude.hook("StopFailure", error="rate_limit", last_assistant_message="You've hit your limit")
    claude.write_row(type="system", content="Usage limit reached · set to continue automatically at 4pm")
    assert connected.wait_for_record("turn_settled", host_resumes=True)["retry_at"]
    claude.set_status("idle")
    claude.wait_for_hold("rate_limited")
    time.sleep(0.1)
    claude.write_row(
        type="system", content="Automatic continue cancelled · /rate-limit-options to wait again"
    )
    claude.wait_for_hold("interrupted")
    assert not claude.received


def test_a_run_that_exits_before_its_failure_hook(connected, session):
    claude, run = session(), {"Run": "r1"}
    claude.prompt(headers=run)
    hit_limit(claude, int(time.time()) + 5000)
    claude.hook("SessionEnd", headers=run, reason="other")
    [ending] = connected.records("turn_settled")
    assert (ending["outcome"], bool(ending["retry_at"])) == ("rate_limited", True)
