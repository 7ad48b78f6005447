import json
import signal
import sqlite3
import time
from contextlib import closing

import pytest
import tomlkit

from tests.support.commands import cli
from tests.support.daemon import clean_env, free_port
from tests.support.events import event, fatal, storm, task
from tests.support.receiver import HANG
from tests.support.stuck_boards import CASES, ONLINE
from tests.support.waiting import wait_for


def to(receiver, *paths, **more):
    urls = [f"json://127.0.0.1:{receiver.port}/{path}" for path in paths or [""]]
    return {"urls": urls, "group_window": "300ms", **more}


def stored_alerts(daemon):
    with closing(sqlite3.connect(daemon.state_dir / "journal.db")) as db:
        return [json.loads(entry) for (entry,) in db.execute("SELECT entry FROM outbox WHERE kind = 'alert'")]


def test_an_outage_is_one_message_and_so_is_its_end(start_daemon, receiver):
    daemon = start_daemon(alerts=to(receiver, group_window="2s"))
    names = [f"m{number}" for number in range(50)]
    for name in names:
        daemon.post(*fatal(name))
    (raised,) = receiver.wait_for()
    daemon.post(*(event("turn_started", name) for name in names))
    _, resolved = receiver.wait_for(2)
    assert raised.body["title"] == "agentwatchd: 50 agents: Fatal error"
    assert all(f"t/{name}" in raised.body["message"] for name in names)
    assert f"since {time.strftime('%Y-%m-%d')}" in raised.body["message"]
    assert "agentwatchd nudge t/m0" in raised.body["message"]
    assert (resolved.body["title"], resolved.body["type"]) == (
        "agentwatchd: Resolved: 50 agents: Fatal error",
        "success",
    )


def test_repeats_are_merged_into_one_later_message_even_across_a_restart(start_daemon, receiver):
    daemon = start_daemon(alerts=to(receiver, repeat_after="10s"))
    daemon.post(*fatal())
    receiver.wait_for()
    daemon.post(event("turn_started"))
    receiver.wait_for(2)
    wait_for(lambda: [alert["told_open"] for alert in stored_alerts(daemon)] == [False])
    for _ in range(3):
        daemon.post(event("turn_started"))
        daemon.post(*fatal())
    daemon.kill()
    daemon.start()
    first, _, merged = receiver.wait_for(3)
    assert "t/ana (3 times)" in merged.body["message"]
    assert merged.at - first.at > 10


def test_a_failing_channel_is_retried_and_does_not_repeat_the_other(start_daemon, receiver):
    failing = type(receiver)()
    failing.answer = lambda _: 500 if len(failing.posts) < 2 else 200
    alerts = to(receiver) | {"urls": to(receiver)["urls"] + to(failing)["urls"]}
    daemon = start_daemon(alerts=alerts, delivery={"first_retry": "50ms"})
    daemon.post(*storm(time.time()))
    assert [post.status for post in failing.wait_for(3)] == [500, 500, 200]
    failing.close()
    (post,) = receiver.wait_for()
    assert "halted for taking steps faster" in post.body["message"]
    assert "agentwatchd reset t/ana" in post.body["message"]


def test_each_stuck_board_reaches_a_person_and_is_resolved(start_daemon, receiver):
    daemon = start_daemon(alerts=to(receiver), policy={"board_stuck_after": "200ms", "settle": "50ms"})
    daemon.post(*(each | {"team": kind} for kind, events in CASES.items() for each in (ONLINE, *events)))
    (raised,) = receiver.wait_for()
    for words in (
        "dependency cycle",
        "has no owner",
        "not on the team",
        "has no reviewer",
        "does not exist",
        "user's",
    ):
        assert words in raised.body["message"]
    assert raised.body["message"].count('task "2"') == len(CASES)
    daemon.post(*(task(task_id, "completed", team=kind) for kind in CASES for task_id in "123"))
    assert receiver.wait_for(2)[1].body["message"].count("Resolved: ") == len(CASES)
    assert receiver.wait_for(2)[1].body["message"].count("No longer so: ") == len(CASES)


def test_a_note_stays_text_and_a_shadow_team_alerts_nobody(start_daemon, receiver):
    daemon = start_daemon(alerts=to(receiver), teams={"quiet": {"mode": "shadow"}})
    daemon.post(*(each | {"team": "quiet"} for each in fatal()))
    daemon.post(
        event("member_joined"), task(), event("report", state="blocked", note="<!channel> @everyone\nhelp")
    )
    message = receiver.wait_for()[0].body["message"]
    assert '"<\u200b!channel> @\u200beveryone help"' in message
    assert "quiet" not in message


def test_the_desktop_is_the_default_where_there_is_one(start_daemon, tmp_path):
    tool, shown = tmp_path / "notify-send", tmp_path / "shown"
    tool.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {shown}.part && mv {shown}.part {shown}\n')
    tool.chmod(0o755)
    env = clean_env(tmp_path) | {"DISPLAY": ":99", "PATH": f"{tmp_path}:/usr/bin:/bin"}
    daemon = start_daemon(env, alerts={"group_window": "0s"})
    daemon.post(*fatal("<b>"))
    wait_for(shown.exists)
    assert shown.read_text().splitlines()[1:4] == ["--", "agentwatchd: t/<b>: Fatal error", "t/&lt;b&gt;"]
    assert "no_alert_channel" not in daemon.log()


def test_serve_warns_when_no_alert_can_reach_anyone(start_daemon):
    assert "no_alert_channel" in start_daemon().log()


def test_doctor_sends_a_test_alert_and_a_bad_url_is_named_without_its_secret(start_daemon, receiver):
    daemon = start_daemon(alerts=to(receiver))
    report = daemon.cli("doctor", "--test-alert", "--json").stdout
    assert receiver.posts[0].body["title"] == "agentwatchd: test alert"
    assert "json-" in json.dumps(json.loads(report))
    daemon.configure({"alerts": {"urls": ["slak://hunter2hunter2"]}})
    refused = daemon.cli("check-config")
    assert "alerts.urls[0]" in refused.stderr
    assert "hunter2hunter2" not in refused.stderr


def test_mending_a_wrong_url_delivers_what_is_open_and_a_hung_receiver_holds_up_no_stop(
    start_daemon, receiver
):
    daemon = start_daemon(
        alerts={"urls": [f"json://me:hunter2@127.0.0.1:{free_port()}"], "group_window": "0s"}
    )
    daemon.post(*fatal())
    wait_for(lambda: daemon.get("/v1/alerts")["channels"][0]["failing"])
    assert "could not send to json-" in daemon.cli("doctor").stdout
    receiver.answer = lambda _: HANG
    daemon.configure({"alerts": to(receiver)})
    daemon.process.send_signal(signal.SIGHUP)
    assert receiver.wait_for()[0].body["title"] == "agentwatchd: t/ana: Fatal error"
    assert daemon.stop() == 0
    assert "alert_failed" in daemon.log()
    assert not [word for word in ("hunter2", "JSON notification", "Notifying") if word in daemon.log()]


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@hooks.example/x",
        "https://hooks.example/services/hunter2",
        "https://hooks.example?token=hunter2",
        "https://me:hunter2@hooks.example:port/",
        "me:hunter2@hooks.example",
    ],
)
def test_check_config_prints_no_secret(tmp_path, url):
    config = {
        "delivery": {"webhook": url},
        "teams": {"t": {"webhook": url}, "url": {"webhook": "http://127.0.0.1:9"}},
        "hosts": {"opencode": {"url": url}},
        "alerts": {"urls": ["json://me:hunter2@127.0.0.1:9"]},
    }
    (file := tmp_path / "config.toml").write_text(tomlkit.dumps(config))
    checked = cli("check-config", file, "--json", env=clean_env(tmp_path))
    assert "hunter2" not in checked.stdout + checked.stderr
    if checked.returncode:
        assert "delivery.webhook" in checked.stderr
    else:
        teams = json.loads(checked.stdout)["teams"]
        assert [team["webhook"] for team in teams.values()] == [
            "https://hooks.example:443/**********",
            "http://127.0.0.1:9",
        ]
