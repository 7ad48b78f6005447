import json
import signal
import subprocess
import time
from datetime import datetime

import pytest

from tests.support.daemon import COMMAND, QUICK, clean_env
from tests.support.events import event, stalled, storm, task
from tests.support.waiting import wait_for

SHOWN = ("stall", "nudge", "escalate", "trip", "refuse")
POLICY = QUICK | {
    "cooldown": "300ms",
    "nudges_per_fingerprint": 2,
    "input_wait_after": "200ms",
    "board_stuck_after": "400ms",
}


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def mcp_report(daemon, member, **changes):
    who = {"teamName": "t", "memberName": member}
    status = daemon.call_tool("member_work_sync_status", who)
    proof = {key: status[key] for key in ("agendaFingerprint", "reportToken")}
    return daemon.call_tool("member_work_sync_report", who | proof | {"state": "still_working"} | changes)[
        "code"
    ]


def live_through_everything(daemon):
    def nudged(member, times=1):
        wait_for(lambda: len(daemon.records("delivery", member=member)) >= times, what=f"{member}'s nudge")

    daemon.post(*stalled("ana"))
    for times in (1, 2):
        nudged("ana", times)
        daemon.post(event("turn_started", origin="nudge"), event("turn_settled"))
    daemon.wait_for_record("escalate", member="ana")
    daemon.cli("nudge", "t/ana")
    nudged("ana", 3)

    daemon.post(task("2", owner="小明"), event("turn_started", "小明"), event("tool_finished", "小明"))
    assert mcp_report(daemon, "小明", reportToken="1.made-up") == "invalid_report_token"
    assert mcp_report(daemon, "小明", agendaFingerprint="old") == "stale_fingerprint"
    assert mcp_report(daemon, "小明", state="caught_up") == "caught_up_rejected_actionable_items_exist"
    assert mcp_report(daemon, "小明", state="blocked", note="No key") == "accepted"
    daemon.post(event("report", "nobody", state="caught_up"))

    daemon.post(event("session_started", "cy"))
    daemon.cli("pause", "t/cy")
    daemon.post(*stalled("cy"))
    daemon.cli("resume", "t/cy")
    nudged("cy")
    daemon.post(event("paused", "di", until=time.time() + 0.8), *stalled("di"))
    nudged("di")

    # The sender's clock is a day behind, and it sends everything twice.
    steps = [step | {"id": str(number)} for number, step in enumerate(storm(time.time() - 86400, "ed"))]
    daemon.post(*steps[:20])
    assert daemon.post(*steps[:20]) == {"accepted": 0, "duplicates": 20, "halt": []}
    assert daemon.post(*steps)["halt"]
    daemon.cli("reset", "t/ed")
    daemon.post(event("turn_started", "ed"))
    assert daemon.post(*[event("step", "ed", at=time.time(), empty=True)] * 10)["halt"]

    daemon.post(*stalled(team="watched"), event("input_requested", "flo"), task("9", blocked_by=["gone"]))
    daemon.wait_for_record("nudge", team="watched", shadow=True)
    daemon.wait_for_record("escalate", reason="waiting_on_human")
    daemon.wait_for_record("escalate", reason="board_stuck")
    daemon.post(event("member_joined", team="last"))


def test_export_then_replay_gives_the_daemons_own_decisions(start_daemon, receiver, tmp_path):
    daemon = start_daemon(
        policy=POLICY, delivery={"webhook": receiver.url}, teams={"watched": {"mode": "shadow"}}
    )
    live_through_everything(daemon)
    exported = daemon.cli("export")
    assert (exported.returncode, exported.stderr) == (0, "")
    (file := tmp_path / "day.jsonl").write_text(exported.stdout, encoding="utf-8")

    made = [record for record in daemon.records() if record["type"] in SHOWN]
    replayed = lines_of(daemon.cli("replay", file, "--json", "--run-on", "0s").stdout)
    assert {record["type"] for record in made} == set(SHOWN)

    def essence(decision, kind):
        shared = [
            decision.get(key) or None for key in ("team", "member", "reason", "id", "session", "shadow")
        ]
        return decision[kind], *shared

    assert [essence(each, "decision") for each in replayed] == [essence(each, "type") for each in made]
    # A replay's deliveries take no time, so what is timed from one may come that much earlier.
    sent = {record["id"]: record["at"] for record in made if record["type"] == "nudge"}
    slack = sum(record["at"] - sent[record["id"]] for record in daemon.records("delivery"))
    for again, record in zip(replayed, made, strict=True):
        allowed = 0.002 + slack * (record["member"] == "ana")
        assert datetime.fromisoformat(again["at"]).timestamp() == pytest.approx(record["at"], abs=allowed)

    (patient := tmp_path / "patient.toml").write_text('[policy]\nidle_grace = "1h"\nstorm_steps = 50\n')
    other = lines_of(daemon.cli("replay", file, "--json", "--run-on", "0s", "--config", patient).stdout)
    assert not {"targeted_recovery", "step_storm"} & {each["reason"] for each in other}
    assert "empty_steps" in {each["reason"] for each in other}


def test_export_pages_through_a_long_journal_and_can_take_one_team(start_daemon):
    daemon = start_daemon()
    daemon.post(*(event("runtime_activity", team="ab"[number % 2], id=number) for number in range(2500)))
    assert [each["id"] for each in lines_of(daemon.cli("export").stdout)] == list(map(str, range(2500)))
    assert {each["team"] for each in lines_of(daemon.cli("export", "B").stdout)} == {"b"}
    earlier = lines_of(daemon.cli("tail", "a/ana", "--json", "--no-follow", "-n", "700").stdout)
    assert [each["id"] for each in earlier] == list(map(str, range(1100, 2500, 2)))

    export = subprocess.Popen(
        [COMMAND, "export"], env=daemon.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    export.stdout.readline()
    export.stdout.close()
    assert (export.stderr.read(), export.wait()) == (b"", 141)


def test_export_warns_of_pruned_records(start_daemon):
    daemon = start_daemon(journal={"retention": "200ms"})
    daemon.post(task("1"), task("2"))
    wait_for(lambda: not daemon.records())
    done = daemon.cli("export")
    assert (done.returncode, done.stdout) == (0, "")
    assert "lacks 2 records that journal.retention pruned" in done.stderr


def test_tail_misses_nothing_across_a_restart_and_export_warns_of_it(start_daemon, start):
    daemon = start_daemon()
    daemon.post(task("1"), task("2"))
    tail = start(daemon.env, "tail", "--json", "-n", "1")
    tail.wait_for("out", "\n")
    daemon.post(task("3"))
    tail.wait_for("out", '"id":"3"')
    daemon.stop()
    tail.wait_for("err", "has stopped")
    daemon.start().post(task("4"))
    tail.wait_for("out", '"id":"4"')
    assert tail.finish(signal.SIGINT) == 130
    assert lines_of(tail.text("out")) == daemon.records()[1:]
    assert "Traceback" not in tail.text("err")
    assert "had 1 gap" in daemon.cli("export").stderr


def test_tail_puts_decisions_into_words(start_daemon, receiver):
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url})
    daemon.post(*stalled(), *storm(time.time(), "bo"))
    daemon.wait_for_record("delivery")
    output = daemon.cli("tail", "t/ana", "--decisions", "--no-follow").stdout
    assert [line.split(maxsplit=3)[1:] for line in output.splitlines() if "t/" in line] == [
        ["t/ana", "nudge", "targeted_recovery: it stopped with work left and did not report"],
        ["t/ana", "delivery", "delivered"],
    ]
    assert " stall " in daemon.cli("tail", "t/ana", "--no-follow").stdout


@pytest.mark.parametrize("terminal", [["stderr"], []])
def test_long_work_has_a_progress_bar_only_on_a_terminal(start, tmp_path, terminal):
    replay = start(clean_env(tmp_path), "replay", "-", "--json", terminal=terminal, stdin=subprocess.PIPE)
    chunk = (json.dumps(event("runtime_activity", at=1)) + "\n").encode() * 5000
    with replay.process.stdin as pipe:
        for _ in range(2):
            pipe.write(chunk)
            time.sleep(0.6)
    assert replay.finish() == 0
    assert ("Replaying" in replay.text("screen")) == bool(terminal)
    assert replay.text("err") == replay.text("out") == ""
