import json

from tests.support.events import event, task


def test_a_person_breaks_a_cycle_and_sees_what_holds_the_team_up(start_daemon):
    daemon = start_daemon()
    daemon.post(task("1", owner="cy", blocked_by=["2"]), task("2", blocked_by=["1"]), task("3"), task("4"))
    assert "in a cycle, holds up 1." in daemon.cli("task", "list", "t").stdout
    daemon.cli("task", "unblock", "t", "1", check=True)
    daemon.cli("task", "block", "t", "3", "4", "2", check=True)
    listed = daemon.cli("task", "list", "t").stdout
    assert "1 (cy), 4 (ana)" in listed
    assert listed.endswith("\n\n#1, with cy, holds up 2.\n#4, with ana, holds up 1.\n")
    assert "#1, with cy, holds up 2" in daemon.cli("explain", "t").stdout
    assert "would wait for itself" in daemon.cli("task", "block", "t", "1", "3").stderr

    def act(**change):
        return daemon.http.post("/v1/actions", json={"action": "task", "team": "t", "task": change}).json()

    added = act(action="create", subject="Ship", owner="bo", blocked_by=["3"])
    assert (added["done"], added["text"]) == (True, '#5 "Ship" is with bo, and waits for #3.')
    assert act(action="complete", task_id="5")["text"] == '#5 "Ship" is finished.'


def test_a_board_longer_than_a_slice_comes_whole(start_daemon):
    daemon = start_daemon()
    daemon.post(event("member_joined"), *(task(str(n), "completed") for n in range(2500)), task("last"))
    assert [each["id"] for each in daemon.get("/v1/teams/t")["tasks"]] == [*map(str, range(2500)), "last"]
    assert [each["id"] for each in json.loads(daemon.cli("task", "list", "t", "--json").stdout)] == ["last"]


def test_members_beyond_a_slice_stay_with_their_teams(start_daemon):
    daemon, names = start_daemon(), [f"m{number}" for number in range(400)]
    daemon.post(*(event("turn_started", name, team) for team in "abc" for name in names))
    for team in (*daemon.get("/v1/teams")["teams"], daemon.get("/v1/teams/b/explanation")):
        assert [(each["team"], each["member"]) for each in team["members"]] == [
            (team["team"], n) for n in names
        ]
    assert len(daemon.get("/v1/report")["members"]) == 1200
