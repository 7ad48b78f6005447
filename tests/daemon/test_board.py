import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.daemon import DaemonProcess
from tests.support.events import event, task


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("board")) as daemon:
        yield daemon


@pytest.fixture
def team(request, daemon):
    name = request.node.name
    daemon.post(*(event("member_joined", each, name, lead=each == "lead") for each in ("ana", "bo", "lead")))
    return name


@pytest.fixture
def act(daemon, team):
    def act(member, action, task_id="", **fields):
        arguments = {"teamName": team, "memberName": member, "action": action, "taskId": task_id, **fields}
        return daemon.call_tool("task_update", arguments)

    return act


def agenda(daemon, team, member):
    return [(item["task"], item["reason"]) for item in daemon.member(team, member)["agenda"]]


def test_a_task_goes_through_a_review_and_then_frees_the_next(daemon, team, act):
    assert act("lead", "create", subject="Parser")["task"]["id"] == "1"
    act("lead", "create", subject="Docs", owner="BO", blockedBy=[1])
    assert act("bo", "start", "2") == 'task "2" waits for "1"'
    assert act("ana", "start", "1")["task"]["owner"] == "ana"
    assert "other than" in act("ana", "request_review", "1", reviewer="ana")
    assert "not on the team" in act("ana", "request_review", "1", reviewer="bob")
    act("ana", "request_review", "1", reviewer="bo")
    assert agenda(daemon, team, "bo") == [("1", "current_cycle_review_assigned")]
    assert "not the reviewer" in act("ana", "approve", "1")
    assert "under review" in act("ana", "complete", "1")
    act("bo", "start_review", "1")
    assert "needs a note" in act("bo", "request_changes", "1")
    act("bo", "request_changes", "1", note="Add a test")
    assert agenda(daemon, team, "ana") == [("1", "review_changes_requested")]
    listed = daemon.call_tool("task_list", {"teamName": team, "memberName": "ana"})["tasks"]
    assert (listed[0]["note"], listed[1]["held_up_by"]) == ("Add a test", {"task": "1", "member": "ana"})
    assert act("ana", "complete", "1")["task"]["review"] == {
        "id": "2",
        "reviewer": "bo",
        "state": "requested",
    }
    act("bo", "approve", "1")
    assert agenda(daemon, team, "bo") == [("2", "owned_pending_task")]
    assert "is finished" in act("ana", "start", "1")


def test_two_members_cannot_both_claim_a_task(daemon, team, act):
    daemon.post(*(task(number, "pending", None, team) for number in range(20)))
    with ThreadPoolExecutor(8) as pool:
        claims = [(name, "claim", str(number)) for number in range(20) for name in ("ana", "bo")]
        answers = list(pool.map(lambda claim: act(*claim), claims))
    assert sorted(int(answer["task"]["id"]) for answer in answers if isinstance(answer, dict)) == list(
        range(20)
    )


def test_blocking_refuses_a_cycle_and_anothers_task(daemon, team, act):
    daemon.post(task("1", team=team), task("2", team=team, blocked_by=["1"]), task("3", team=team))
    assert "wait for itself" in act("ana", "block", "1", blockedBy=["2"])
    assert "already belongs" in act("bo", "block", "3", blockedBy=["2"])
    assert "no task" in act("ana", "block", "3", blockedBy=["9"])
    assert act("ana", "block", "3", blockedBy=["2"])["yourAgenda"][0]["task"] == "1"
    assert "blocked_by" not in act("lead", "unblock", "3")["task"]
    assert "ask the lead" in act("bo", "assign", "3", owner="bo")


def test_a_mirrored_board_is_read_only_and_says_where_to_change_it(daemon, team, act):
    daemon.post(task(team=team), event("board_mirrored", None, team, source="/src/tasks"))
    assert act("ana", "complete", "1").endswith("change it in /src/tasks")
    assert daemon.cli("task", "done", team, "1").stderr.endswith("change it in /src/tasks\n")
    assert daemon.http.post("/v1/events", json=task("2", team=team)).status_code == 409


def test_the_task_commands(daemon):
    assert daemon.cli("task", "add", "新しい", "Parser\x1b[2J").stdout == "1  pending  -  Parser [2J\n"
    daemon.cli("task", "add", "新しい", "Docs", "--owner", "bo", "--blocked-by", "1")
    daemon.cli("task", "assign", "新しい", "1", "小明")
    assert daemon.cli("task", "list", "新しい").stdout.splitlines() == [
        "ID  STATUS   OWNER  WAITS FOR  SUBJECT",
        "1   pending  小明   -          Parser [2J",
        "2   pending  bo     1 (小明)   Docs",
        "",
        "#1, with 小明, holds up 1.",
    ]
    daemon.cli("task", "done", "新しい", "1")
    assert [each["id"] for each in json.loads(daemon.cli("task", "list", "新しい", "--json").stdout)] == ["2"]
    missing = daemon.cli("task", "done", "新しい", "7")
    assert (missing.returncode, missing.stderr) == (4, 'agentwatchd: there is no task "7"\n')
