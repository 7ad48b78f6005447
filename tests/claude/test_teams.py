import json
import shutil
import subprocess
import uuid

import pytest

from tests.claude.stand_in import CAPTURES, capture, play, write_json
from tests.support.waiting import wait_for

ALICE = {"agent_id": "aalice-0123", "agent_type": "alice"}


def inbox_rows(claude, team, name):
    path = claude.root / "teams" / team / "inboxes" / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else []


@pytest.fixture
def captured_team(session, root):
    def start(mode):
        config = json.loads((CAPTURES / f"{mode}.config.json").read_text())
        lead = session(session=config["leadSessionId"])
        lead.set_status("busy")
        write_json(root / "teams" / lead.lead() / "config.json", config)
        lead.write_task(owner="alice")
        return lead, config["name"]

    return start


def play_team(lead, payloads):
    for payload in payloads:
        play(lead.daemon, [payload], Pane="%0" if payload["session_id"] == lead.id else "%1")


@pytest.mark.parametrize("mode", ["team-in-process", "team-tmux"])
def test_the_stalled_teammate_is_nudged_by_its_inbox(captured_team, mode):
    lead, team = captured_team(mode)
    play_team(lead, capture(mode))
    [row] = wait_for(lambda: inbox_rows(lead, team, "alice"))
    assert (row["from"], row["read"], "Write the parser" in row["text"]) == ("agentwatchd", False, True)
    members = {each["member"]: each["state"] for each in lead.daemon.members()}
    assert members == {"team-lead": "caught_up", "alice": "needs_sync"}
    assert not lead.received


def test_a_pane_teammates_permission_request_is_told_to_its_lead(captured_team):
    lead, team = captured_team("team-tmux")
    payloads = capture("team-tmux-permission")
    play_team(lead, capture("team-tmux")[:1] + payloads[:3])
    assert lead.daemon.member(team, "alice")["hold"] == "waiting_on_human"
    play_team(lead, payloads[3:4])
    assert lead.daemon.member(team, "alice")["hold"] == "busy"


def test_a_lead_owns_every_task_until_it_has_teammates(session):
    lead = session()
    lead.lead()
    lead.write_task(status="pending")
    lead.prompt()
    lead.wait_for_agenda("Write the parser")
    lead.lead("alice")
    lead.wait_for_agenda()
    lead.lead()
    lead.wait_for_agenda("Write the parser")


@pytest.mark.parametrize(("mode", "by_inbox"), [("default", False), ("bypassPermissions", True)])
def test_the_way_to_a_lead(session, mode, by_inbox):
    lead = session()
    team = lead.lead("alice")
    lead.write_task(owner="team-lead")
    lead.prompt(permission_mode=mode)
    lead.stop()
    wait_for(lambda: lead.received or inbox_rows(lead, team, "team-lead"))
    assert bool(lead.received) != by_inbox


def test_a_team_is_picked_up_after_a_restart_and_disbands_on_exit(session):
    lead = session()
    team = lead.lead("alice")
    lead.prompt()
    lead.hook("SubagentStart", **ALICE)
    lead.hook("SubagentStop", **ALICE)
    lead.daemon.kill()
    lead.write_task(owner="alice")
    lead.daemon.configure({"policy": {"settle": "50ms", "idle_grace": "50ms", "stale_after": "50ms"}})
    lead.daemon.start()
    wait_for(lambda: inbox_rows(lead, team, "alice"))
    shutil.rmtree(lead.root / "teams" / team)
    lead.hook("SessionEnd", reason="prompt_input_exit")
    assert lead.daemon.member(team, "alice")["state"] == "inactive"
    assert len(lead.daemon.records("session_ended")) == 2


@pytest.fixture
def pane_teammate(session, root):
    """Starts alice in a pane, and ends her first turn. Returns her lead, her team and her process."""
    lead = session()
    team = lead.lead()
    options = ["--agent-name", "alice", "--team-name", team]
    with subprocess.Popen(["sh", "-c", "read _", "claude", *options], stdin=subprocess.PIPE) as process:

        def start(pid=process.pid, **config):
            alice = {"name": "alice", "agentType": "worker", "backendType": "tmux", "tmuxPaneId": "%1"}
            write_json(root / "teams" / team / "config.json", {"members": [alice], **config})
            lead.prompt()
            stop = {"hook_event_name": "Stop", "session_id": str(uuid.uuid4()), "agent_type": "worker"}
            play(lead.daemon, [stop], Pid=pid, Pane="%1")
            return lead, team, process

        yield start


@pytest.mark.parametrize("daemon_is_down", [False, True])
def test_a_pane_teammates_crash_is_noticed_after_a_restart(pane_teammate, daemon_is_down):
    lead, team, process = pane_teammate()
    lead.daemon.kill()
    lead.write_task(owner="alice")
    if not daemon_is_down:
        lead.daemon.start()
        wait_for(lambda: lead.daemon.member(team, "alice")["agenda"])
        assert not lead.daemon.records("session_ended")
    process.kill()
    process.wait()
    if daemon_is_down:
        lead.daemon.start()
    assert lead.daemon.wait_for_record("session_ended", member="alice")["outcome"] == "lost"


def test_a_pane_teammate_in_another_container_is_not_taken_for_dead(pane_teammate):
    no_such_process = 2**22
    lead, team, _ = pane_teammate(no_such_process, leadProcess={"pidSpace": "vm#pid:[1]"})
    lead.write_task(owner="alice")
    wait_for(lambda: lead.daemon.member(team, "alice")["agenda"])
    lead.daemon.kill()
    lead.write_task("2", owner="alice")
    lead.daemon.start()
    wait_for(lambda: len(lead.daemon.member(team, "alice")["agenda"]) == 2)
    assert not lead.daemon.records("session_ended")


def test_a_leads_background_job_does_not_hold_its_teammate(session):
    lead = session()
    lead.lead("alice")
    lead.prompt()
    lead.hook("PostToolUse", tool_name="Bash", tool_response={"backgroundTaskId": "b1"})
    jobs = [{"id": "b1", "type": "shell", "status": "running"}]
    lead.hook("SubagentStop", background_tasks=jobs, **ALICE)
    lead.hook("Stop", background_tasks=jobs)
    assert [record["background"] for record in lead.daemon.records("turn_settled")] == [0, 1]


def test_a_leads_esc_holds_though_a_waiting_message_starts_a_turn(session):
    lead = session()
    lead.lead("alice")
    lead.write_task(owner="team-lead")
    lead.prompt()
    lead.say("user", "[Request interrupted by user]")
    lead.say("user", "<teammate-message>Done</teammate-message>")
    lead.say("assistant", "Noted.", stop_reason="end_turn")
    lead.stop()
    lead.wait_for_hold("interrupted")
    assert not lead.received


def test_a_members_name_stays_a_file_name(session, root):
    lead = session()
    team = lead.lead("../../../out")
    lead.write_task(owner="../../../out")
    lead.prompt()
    lead.hook("SubagentStop", agent_id="aout-0123", agent_type="../../../out")
    wait_for(lambda: inbox_rows(lead, team, "---------out"))
    assert not list(root.parent.rglob("out.json"))
