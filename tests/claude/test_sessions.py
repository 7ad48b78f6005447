"""A solo session's files, process and socket."""

import os
import signal
import time

import pytest

from agentwatchd.core.present.messages import mark_of
from tests.claude.stand_in import STALLED, write_json
from tests.support.waiting import wait_for

QUIET = 1.0


@pytest.fixture
def working(session):
    claude = session()
    claude.hook("SessionStart", source="startup")
    claude.prompt()
    claude.write_task()
    claude.wait_for_agenda("Write the parser")
    return claude


def origins(claude):
    return [record["origin"] for record in claude.daemon.records("turn_started")]


def test_a_nudge_goes_by_the_socket_and_is_confirmed_by_its_turn(working):
    working.stop()
    delivery = working.daemon.wait_for_record("delivery", outcome="delivered")
    [text] = wait_for(lambda: working.received)
    assert text.startswith(mark_of(delivery["id"]))
    assert origins(working) == ["person", "nudge"]


def test_task_files_are_followed_and_a_broken_one_keeps_its_value(working):
    working.write_task("2", "Тест", "pending")
    working.wait_for_agenda("Write the parser", "Тест")
    working.task_file("2").write_text('{"id": "2", "sub')

    def unreadable():
        return working.daemon.get("/v1/hosts")["hosts"]["claude"]["unreadable"]

    assert list(wait_for(unreadable)) == [str(working.task_file("2"))]
    working.task_file("1").unlink()
    working.wait_for_agenda("Тест")
    working.write_task("2", "Тест", "completed")
    working.wait_for_agenda()
    assert not unreadable()


def test_a_prompt_that_nobody_typed_does_not_lift_an_esc(working):
    working.set_status("idle")
    working.wait_for_hold("interrupted")
    working.set_status("busy")
    working.hook("UserPromptSubmit", prompt="A scheduled prompt", prompt_id="p2")
    working.stop()
    assert origins(working) == ["person", "host"]
    assert working.view()["hold"] == "interrupted"


def test_a_typed_prompt_whose_hook_beats_the_status_file(working):
    working.stop("Which one?")
    typed_at = time.time()
    working.hook("UserPromptSubmit", prompt="The first", prompt_id="p2")
    working.set_status("busy", promptedAt=typed_at * 1000)
    wait_for(lambda: origins(working) == ["person", "host", "person"])


def test_a_status_file_that_lags_is_no_esc(working):
    working.set_status("idle")
    time.sleep(0.2)
    working.set_status("busy")
    working.stop()
    assert [record["outcome"] for record in working.daemon.records("turn_settled")] == ["completed"]


def test_an_answered_permission_ends_the_wait_while_the_tool_runs(working):
    working.hook("PreToolUse", tool_name="Bash", tool_use_id="c1")
    working.set_status("waiting", waitingFor="permission prompt")
    working.hook("PermissionRequest", tool_name="Bash")
    working.wait_for_hold("waiting_on_human")
    working.set_status("busy")
    working.wait_for_hold("busy")


@pytest.mark.parametrize("status", ["busy", "waiting", "something-new"])
def test_the_status_file_is_asked_before_a_nudge(working, status):
    working.set_status(status, waitingFor="dialog open")
    working.hook("Stop", last_assistant_message=STALLED)
    assert working.daemon.wait_for_record("delivery")["reason"] == "host_busy"
    assert not working.received


def test_no_nudge_is_left_waiting_for_a_suspended_session(working):
    working.process.send_signal(signal.SIGSTOP)
    os.waitpid(working.process.pid, os.WUNTRACED)
    working.stop()
    assert working.daemon.wait_for_record("delivery")["reason"] == "host_busy"
    assert not working.received
    working.process.send_signal(signal.SIGCONT)
    wait_for(lambda: working.received)


@pytest.mark.parametrize(
    ("last_words", "hold"), [(None, "interrupted"), ("Shall I go on?", "asked"), (STALLED, None)]
)
@pytest.mark.parametrize(("whole_turn", "seconds"), [(False, 0.1), (True, 0.1), (True, 2.1)])
def test_a_turn_that_ended_while_the_daemon_was_down(working, whole_turn, seconds, last_words, hold):
    if whole_turn:
        working.stop("Which one?")
    working.daemon.kill()
    if whole_turn:
        working.type_unheard("The first")
    time.sleep(seconds)
    if last_words:
        working.say("assistant", [{"type": "text", "text": last_words}], stop_reason="end_turn")
    working.set_status("idle")
    working.daemon.start()
    if hold is None:
        wait_for(lambda: working.received)
        return
    wait_for(lambda: len(working.daemon.records("turn_settled")) == 1 + whole_turn)
    time.sleep(QUIET)
    assert (working.view()["hold"], working.received) == (hold, [])


@pytest.mark.parametrize(("last_words", "hold"), [(None, "interrupted"), (STALLED, "told_to_stop")])
def test_an_overdue_nudge_waits_for_what_a_person_typed_meanwhile(working, last_words, hold):
    working.hook("Stop", last_assistant_message=STALLED)  # Its status is still busy, so nothing is sent.
    working.daemon.kill()
    working.daemon.configure({"policy": {"settle": "1ms", "idle_grace": "1ms"}})
    working.type_unheard("Stop here for today.")
    if last_words:
        working.say("assistant", last_words, stop_reason="end_turn")
    working.set_status("idle")
    working.daemon.start()
    wait_for(lambda: len(working.daemon.records("turn_settled")) == 2)
    working.wait_for_hold(hold)
    assert not working.received


@pytest.mark.parametrize("daemon_is_down", [False, True])
@pytest.mark.parametrize("outcome", ["lost", "closed"])
def test_a_process_that_ends_without_a_hook(working, outcome, daemon_is_down):
    if daemon_is_down:
        working.daemon.kill()
    if outcome == "closed":
        working.status_file.unlink()
    working.process.kill()
    if daemon_is_down:
        working.daemon.start()
    assert working.daemon.wait_for_record("session_ended")["outcome"] == outcome


def test_a_resumed_session_is_left_alone(working):
    working.say("user", "[Request interrupted by user]")
    working.hook("SessionEnd", reason="prompt_input_exit")
    working.hook("PostToolUse", tool_name="Bash")
    assert working.view()["hold"] == "offline"
    working.hook("SessionStart", source="resume")
    assert working.view()["hold"] in ("reopened", "interrupted")
    time.sleep(QUIET)
    assert not working.received


def test_a_bound_session_keeps_its_seat_and_its_board(connected, session):
    task = {"id": "7", "subject": "From the board", "status": "pending", "owner": "ana"}
    connected.post(
        {"type": "bound", "team": "shop", "member": "ana", "cwd": "/src/shop"},
        {"type": "task_updated", "team": "shop", "task": task},
    )
    claude = session()
    claude.lead()
    claude.prompt()
    claude.write_task()
    claude.wait_for_agenda("From the board", "Write the parser")
    assert [(team["team"], team["board_source"]) for team in connected.get("/v1/teams")["teams"]] == [
        ("shop", None)
    ]


def test_clear_keeps_the_seat_and_drops_the_tasks(working):
    before = working.view()
    working.hook("SessionEnd", reason="clear")
    working.id = working.task_list = "after-clear"
    working.set_status("idle")
    working.hook("SessionStart", source="clear")
    assert (working.view()["team"], working.view()["agenda"]) == (before["team"], [])


def test_a_status_file_that_names_no_socket_gets_no_write(working, root):
    (notes := root.parent / "notes.txt").write_text("mine")
    working.set_status("busy", messagingSocketPath=str(notes))
    working.stop()
    wait_for(lambda: "not_our_socket" in working.daemon.log())
    assert notes.read_text() == "mine"


def test_other_projects_are_not_watched(connected, session, root):
    write_json(
        connected.state_dir / "connected/claude.json", {"config_dir": str(root), "projects": ["/src/shop"]}
    )
    connected.http.post("/v1/hosts/reload")
    inside, outside = session(cwd="/src/shop/api"), session(cwd="/src/shopping")
    outside.prompt()
    inside.prompt()
    # The reloaded adapter may list it before its first hook does.
    assert {record["session"] for record in connected.records("session_started")} == {inside.id}
