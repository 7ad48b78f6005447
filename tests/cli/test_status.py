import json
import re
import signal
import time

from tests.support.events import event, stalled, storm, task
from tests.support.stuck_boards import CASES, ONLINE
from tests.support.waiting import wait_for

HOSTILE = "a\x1b[2J\x07\x9b31m\x7f\u202eb\r\nforged"
CONTROLS = "\x1b\x07\x9b\x7f\u202e\r"


def row(output, name):
    return next(
        re.split("  +", line) for line in reversed(output.splitlines()) if line.startswith(f"{name} ")
    )


def test_the_empty_state_says_what_to_do(start_daemon):
    done = start_daemon().cli("status")
    assert done.returncode == 0
    assert "agentwatchd setup" in done.stdout and "No alert channel" in done.stdout


def test_what_needs_a_person_comes_first(start_daemon):
    daemon = start_daemon()
    daemon.post(
        *stalled("ana"), task("2", owner="bo"), event("turn_started", "bo"), *storm(time.time(), "zed")
    )
    output = daemon.cli("status").stdout
    assert output.startswith("Needs a person (1)\n  t/zed  Halted")
    assert "$ agentwatchd reset t/zed\n" in output
    assert [line.split()[0] for line in output.splitlines() if line[:2] == "t/"] == ["t/zed", "t/ana", "t/bo"]
    ana = row(output, "t/ana")
    assert ana[1:5] + ana[6:] == ["Stalled", "1", "0", "-", "Stopped with work left"]
    assert ana[5].startswith("Nudge in ")
    bo = row(output, "t/bo")
    assert bo[1:5] == ["Working", "1", "0", "Turn open"] and bo[5].startswith("Alert if silent for ")


def test_the_command_and_the_page_show_the_same_state(start_daemon):
    daemon = start_daemon()
    daemon.post(task(team="busy"), event("turn_started", team="busy"), event("paused", team="busy"))
    for team in ("paused", "over"):
        daemon.post(event("session_started", team=team, solo=True), event("session_ended", team=team))
    daemon.post(event("paused", team="paused"))
    output = daemon.cli("status").stdout
    with daemon.http.stream("GET", "/dashboard/api/page") as page:
        parts = json.loads(next(line for line in page.iter_lines() if line.startswith("data:"))[5:])["parts"]
    current = {part["order"]: part["team"] for part in parts.values() if part.get("finished") is False}
    on_page = {
        f"{current[part['of']]}/ana": (part["status"], part["hold"]["label"])
        for part in parts.values()
        if part.get("of") in current
    }
    assert on_page == {"busy/ana": ("Working", "Paused"), "paused/ana": ("Closed", "Paused")}
    assert on_page == {name: (row(output, name)[1], row(output, name)[4]) for name in on_page}
    assert "over/ana" not in output


def test_finished_one_member_teams_are_hidden_unless_asked_for(start_daemon):
    daemon = start_daemon()
    todos = [{"text": "Left over", "status": "pending"}]
    for team, outcome in (("closed", "closed"), ("crashed", "lost"), ("live", None)):
        daemon.post(
            event("session_started", team=team, solo=True), event("todos_replaced", team=team, todos=todos)
        )
        if outcome:
            daemon.post(event("session_ended", team=team, outcome=outcome))
    daemon.post(
        event("member_joined", team="new"), *stalled(team="board"), event("session_ended", team="board")
    )
    output = daemon.cli("status").stdout
    shown = {line.partition("/")[0] for line in output.splitlines() if "/ana" in line}
    assert shown == {"crashed", "live", "new", "board"}
    assert "1 finished session hidden" in output
    assert "closed/ana" in daemon.cli("status", "--all").stdout
    only = daemon.cli("status", "CLOSED").stdout
    assert "closed/ana" in only and "live/ana" not in only
    assert len(json.loads(daemon.cli("status", "--json").stdout)["teams"]) == 5


def test_colour_is_for_a_terminal_only(start_daemon, start):
    daemon = start_daemon()
    daemon.post(*storm(time.time()))
    assert "\x1b" not in daemon.cli("status").stdout
    for extra, coloured in (({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)):
        status = start(daemon.env | extra, "status", terminal=["stdout"])
        assert status.finish() == 0
        assert ("\x1b[31m" in status.text("screen")) == coloured


def test_control_characters_never_reach_the_terminal(start_daemon):
    daemon = start_daemon(policy={"board_stuck_after": "50ms"})
    team = "t\u202ex"
    daemon.post(
        task(team=team, subject=HOSTILE),
        task("2", team=team, subject=HOSTILE, owner=HOSTILE),
        event("session_started", team=team, cwd=f"/{HOSTILE}", title=HOSTILE, pane=HOSTILE),
        event("tool_started", team=team, tool=HOSTILE, call=HOSTILE),
        event("report", team=team, state="blocked", note=HOSTILE),
    )
    daemon.wait_for_record("escalate", reason="board_stuck")
    commands = [["status"], ["explain", team], ["tail", "--no-follow"], ["task", "list", team], ["export"]]
    commands += [["report"], ["attach", team]]
    for command in [*commands, ["nudge", team], ["pause", team], ["explain", f"{team}/{HOSTILE}"]]:
        for options in ([], ["--json"]):
            done = daemon.cli(*command, *options)
            output = done.stdout + done.stderr
            assert output and "Traceback" not in output
            assert not set(output) & set(CONTROLS) and "\nforged" not in output, command
    assert json.loads(daemon.cli("export").stdout.splitlines()[0])["task"]["subject"] == HOSTILE


def test_watch_follows_the_journal_through_a_restart(start_daemon, start):
    daemon = start_daemon()
    watch = start(daemon.env, "status", "--watch")
    watch.wait_for("out", "no agent yet")
    daemon.post(event("turn_started"))
    watch.wait_for("out", "t/ana")
    daemon.kill()
    watch.wait_for("err", "waiting for it to come back")
    daemon.start().post(event("turn_started", "bo"))
    watch.wait_for("out", "t/bo")
    assert watch.finish(signal.SIGINT) == 130
    assert len(watch.text("err").splitlines()) == 1


def test_watch_sleeps_until_something_changes_or_runs_out(start_daemon, start):
    daemon = start_daemon(policy={"working_lease": "5s"})
    daemon.post(*stalled())
    watch = start(daemon.env, "status", "--watch", "--json")
    watch.wait_for("out", "\n")
    daemon.post(event("report", state="still_working"))

    def states():
        return [
            json.loads(line)["teams"][0]["members"][0]["state"] for line in watch.text("out").split("\n")[:-1]
        ]

    wait_for(lambda: len(states()) >= 3)
    time.sleep(1)
    assert states() == ["needs_sync", "still_working", "needs_sync"]


def test_watch_fits_the_screen_and_gives_it_back(start_daemon, start):
    daemon = start_daemon()
    daemon.post(*(event("turn_started", f"m{number}") for number in range(100)))
    watch = start(daemon.env, "status", "--watch", terminal=["stdout"], size=(24, 80))
    watch.wait_for("screen", "Ctrl-C")
    assert "and 84 more" in watch.text("screen")
    assert watch.finish(signal.SIGTERM) == 143
    assert "\x1b[?1049l" in watch.text("screen")


def test_explain_takes_a_member_a_team_or_a_team_of_one(start_daemon):
    daemon = start_daemon(policy={"board_stuck_after": "50ms"})
    daemon.post(ONLINE, event("turn_started", "bo"), *CASES["cycle"], *stalled("c/d", team="a/b"))
    daemon.wait_for_record("escalate", reason="board_stuck")
    team = daemon.cli("explain", "t").stdout
    assert "is part of a dependency cycle" in team and "$ agentwatchd task list t\n" in team
    assert "t/ana\n" in team and "t/bo\n" in team
    for name in ("a/b", "A/B/C/D"):
        output = daemon.cli("explain", name).stdout
        assert output.startswith("a/b/c/d\n")
        assert '"Write the parser": in progress' in output
        assert "it is nudged, because it stopped with work left" in output
    findings = json.loads(daemon.cli("explain", "t/bo", "--json").stdout)["findings"]
    assert "busy" in [finding["name"] for finding in findings]


def test_status_and_explain_say_where_it_is_and_what_it_cost(start_daemon, tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/.git/HEAD").write_text("ref: refs/heads/hotfix\n")
    daemon = start_daemon()
    daemon.post(
        event(
            "session_started", solo=True, cwd=f"{tmp_path}/shop", title="Fix login", pane="%3", wakeable=False
        ),
        event("usage", input=1_200_000, cost=3.4, estimated=True),
        event("tool_started", tool="Bash"),
        event("input_requested"),
    )
    output = daemon.cli("status").stdout
    assert output.startswith("Waiting for you: t/ana.\n")
    cells = row(output, "t/ana")
    assert cells[1] == "Waiting for you (Bash)"
    assert cells[-2:] == ["1.2M tokens, about $3.40", f'"Fix login" %3 {tmp_path}/shop (hotfix)']
    assert "Cannot be woken once idle: t/ana." in output
    _, where, *sentences, code_names = daemon.cli("explain", "t").stdout.splitlines()
    assert where == f'  in {tmp_path}/shop on hotfix, "Fix login", tmux pane %3'
    assert "  It has used 1.2M tokens, about $3.40." in sentences
    assert "status=waiting state=caught_up hold=waiting_on_human" in code_names
    assert "_" not in "".join(sentences)
    for text in (output.replace(str(tmp_path), ""), *sentences, daemon.cli("pause", "t").stdout):
        assert "team" not in text.lower()


def test_a_narrow_table_keeps_the_ends_of_long_names_and_they_can_be_typed(start_daemon, start):
    daemon, stem = start_daemon(), "a-very-long-name-that-many-services-of-this-company-share"
    for end in ("0af9", "77c1"):
        daemon.post(
            event("session_started", team=f"{stem}-{end}", cwd=f"/srv/{stem}/{end}/backend", solo=True)
        )
    status = start(daemon.env | {"NO_COLOR": "1"}, "status", terminal=["stdout"], size=(40, 80))
    assert status.finish() == 0
    lines = status.text("screen").splitlines()
    first, second = [line.split() for line in lines if line.startswith("a-very")]
    assert max(map(len, lines)) <= 80
    assert first[0].endswith("-0af9/ana") and second[-1].endswith("77c1/backend")
    assert daemon.cli("explain", second[0]).stdout.startswith(f"{stem}-77c1/ana\n")


def test_status_says_when_a_limit_is_reached_and_is_quiet_about_a_channel_that_exists(start_daemon, receiver):
    daemon = start_daemon(limits={"teams": 1}, alerts={"urls": [f"json://127.0.0.1:{receiver.port}/"]})
    daemon.post(*stalled())
    assert daemon.http.post("/v1/events", json=event("turn_started", team="more")).status_code == 422
    output = daemon.cli("status").stdout
    assert "The limit of teams is reached" in output and "alert channel" not in output
