import json
import time

from agentwatchd.core.present.messages import mark_of
from tests.support.daemon import QUICK
from tests.support.events import event, stalled, storm, task
from tests.support.receiver import HANG
from tests.support.waiting import wait_for

FAST_RETRIES = {"first_retry": "20ms", "max_retry": "50ms"}


def test_a_stalled_member_gets_one_nudge_and_then_a_person_is_told(start_daemon, receiver):
    daemon = start_daemon(policy=QUICK | {"unanswered_after": "300ms"}, delivery={"webhook": receiver.url})
    daemon.post(*stalled("小明", "pay:ments"))
    daemon.wait_for_record("escalate", reason="nudge_unanswered")
    (post,) = receiver.posts
    fingerprint = daemon.member("pay:ments", "小明")["fingerprint"]
    assert set(post.body) == {"id", "team", "member", "session", "reason", "text", "agenda"}
    assert post.body["id"] == f"member-work-sync:pay%3Aments:小明:{fingerprint}:1"
    assert post.headers["Idempotency-Key"] == post.body["id"].replace("小明", "%E5%B0%8F%E6%98%8E")
    assert (post.body["session"], post.body["reason"]) == ("main", "targeted_recovery")
    assert post.body["text"].startswith(mark_of(post.body["id"]))
    assert post.body["agenda"][0]["subject"] == "Write the parser"


def test_failures_are_retried_under_one_id_and_then_escalated(start_daemon, receiver):
    receiver.answer = lambda _: 500
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url, **FAST_RETRIES})
    daemon.post(*stalled())
    daemon.wait_for_record("escalate", reason="undeliverable")
    assert len(receiver.posts) == 8
    assert len({post.body["id"] for post in receiver.posts}) == 1
    member = daemon.member("t", "ana")
    assert (member["hold"], member["nudges"]["today"]) == ("episode_spent", 0)


def test_a_nudge_that_is_no_longer_due_is_superseded_at_no_cost(start_daemon, receiver):
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url, **FAST_RETRIES})

    def refuse_and_start_working(_body):
        daemon.post(event("turn_started"))
        return 503

    receiver.answer = refuse_and_start_working
    daemon.post(*stalled())
    assert daemon.wait_for_record("delivery")["outcome"] == "superseded"
    assert len(receiver.posts) == 1
    assert daemon.member("t", "ana")["nudges"]["on_fingerprint"] == 0


def test_a_turn_that_starts_before_the_receiver_answers_ends_the_episode(start_daemon, receiver):
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url})
    receiver.answer = lambda _: daemon.post(event("turn_started"), event("turn_settled")) and 200
    daemon.post(*stalled())
    daemon.wait_for_record("delivery", outcome="delivered")
    assert "episode_spent" not in daemon.member("t", "ana")["holds"]
    assert "cooldown" in daemon.member("t", "ana")["holds"]


def test_a_hanging_team_delays_no_other(start_daemon, receiver):
    receiver.answer = lambda body: HANG if body["team"] == "slow" else 200
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url, "workers": 6})
    daemon.post(*(each for number in range(20) for each in stalled(f"m{number}", "slow")))
    receiver.wait_for(4, team="slow")
    daemon.post(*stalled("bo", "quick"))
    daemon.wait_for_record("delivery", team="quick", outcome="delivered")
    assert len(receiver.posts) == 5


def test_a_hanging_delivery_keeps_its_lease_until_its_timeout(start_daemon, receiver):
    receiver.answer = lambda _: 200 if receiver.posts else HANG
    limits = {"timeout": "3s", "lease": "1500ms"}
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url, **limits, **FAST_RETRIES})
    daemon.post(*stalled())
    daemon.wait_for_record("delivery", outcome="delivered")
    first, second = receiver.posts
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"]
    assert second.at - first.at > 2
    assert '"reason": "timeout"' in daemon.log()


def test_a_member_with_no_channel_is_escalated(start_daemon):
    daemon = start_daemon(policy=QUICK)
    daemon.post(*stalled())
    daemon.wait_for_record("escalate", reason="undeliverable")
    assert daemon.records("delivery")[0]["reason"] == "no_channel"


def test_shadow_mode_records_and_sends_nothing(start_daemon, receiver):
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url}, teams={"T": {"mode": "shadow"}})
    daemon.post(*stalled())
    assert daemon.wait_for_record("nudge")["shadow"]
    assert daemon.post(*storm(time.time()))["halt"] == []
    assert daemon.records("trip")[0]["shadow"]
    daemon.post(*stalled("bo", "other"))
    assert [post.body["team"] for post in receiver.wait_for()] == ["other"]


def frames(reply):
    return (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))


def test_a_subscriber_takes_nudges_and_halts(start_daemon):
    daemon = start_daemon(policy=QUICK)
    as_host = {"Authorization": f"Bearer {daemon.host_token}"}
    with daemon.http.stream("GET", "/v1/deliveries?team=T&member=Ana", headers=as_host) as reply:
        deliveries = frames(reply)
        daemon.post(*stalled())
        nudge = next(deliveries)
        assert daemon.http.post(f"/v1/deliveries/{nudge['id']}/ack", headers=as_host).is_success
        daemon.wait_for_record("delivery", id=nudge["id"], outcome="delivered")
        daemon.post(*storm(time.time()))
        halt = next(deliveries)
    assert (nudge["type"], halt["type"], halt["reason"]) == ("nudge", "halt", "step_storm")


def test_an_unacknowledged_nudge_is_not_sent_twice(start_daemon):
    daemon = start_daemon(policy=QUICK, delivery=FAST_RETRIES)
    with daemon.http.stream("GET", "/v1/deliveries?team=t") as reply:
        daemon.post(*stalled())
        next(frames(reply))
    assert daemon.wait_for_record("delivery")["outcome"] == "unconfirmed"
    assert daemon.member("t", "ana")["nudges"]["on_fingerprint"] == 1


def test_resumes_after_a_shared_rate_limit_are_staggered(start_daemon, receiver):
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url, "stagger": "500ms"})
    retry_at = time.time() + 0.5
    for name in ("ana", "bo", "cy"):
        limited = event("turn_settled", name, outcome="rate_limited", retry_at=retry_at)
        daemon.post(task(name, owner=name), limited)
    wait_for(lambda: len(receiver.posts) == 3)
    assert receiver.posts[2].at >= retry_at + 1
