"""`keep-going`, from the command to the news of the job's end."""

import json
import time

import pytest
from pydantic import ValidationError

from agentwatchd.config import Config
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Nudge
from agentwatchd.daemon.jobs import OperatorsWish, Wish, keep_going
from agentwatchd.daemon.lifecycle import running
from agentwatchd.errors import UserError
from agentwatchd.journal.clock import Clock
from tests.support.daemon import QUICK
from tests.support.events import event, stalled
from tests.support.receiver import HANG
from tests.support.waiting import is_gone, wait_for


def started(cwd, member="ana", **fields):
    return event("session_started", member, session=member, cwd=str(cwd), **fields)


def turn(ending="done", member="ana", origin="nudge"):
    return [event("turn_started", member, origin=origin), event("turn_settled", member, ending=ending)]


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    return folder


def test_a_failed_check_ends_in_a_nudge_and_a_passed_one_ends_the_job(start_daemon, receiver, project):
    daemon = start_daemon(policy=QUICK, delivery={"webhook": receiver.url})
    (tools := project / "bin").mkdir()
    (tools / "suite").write_text('#!/bin/sh\necho "3 tests are red in $VIRTUAL_ENV"; test -e mended')
    (tools / "suite").chmod(0o700)
    daemon.env |= {"PATH": f"{tools}:{daemon.env['PATH']}", "VIRTUAL_ENV": "/venv"}
    said = daemon.cli("keep-going", "--until", "suite", "--max-tokens", "50M", cwd=project, check=True).stdout
    assert 'The next to start there will be kept going until "suite" passes, for at most 12h.' in said
    assert "50,000,000 tokens" in said
    assert "No alert channel" in said

    ticked = event("todos_replaced", todos=[{"text": "Mend it", "status": "completed"}])
    daemon.post(started(project), ticked, *turn(origin="person"))
    (nudge,) = receiver.wait_for(reason="check_failed")
    assert nudge.body["text"].endswith('exited with 1, and its output ended: "3 tests are red in /venv"')
    assert len(nudge.body["text"].splitlines()) == 4

    (project / "mended").touch()
    daemon.post(*turn())
    assert daemon.wait_for_record("news", reason="job_done")["check"] == "passed"
    assert len(receiver.posts) == 1
    stored = b"".join(file.read_bytes() for file in daemon.state_dir.iterdir() if file.is_file())
    assert b"are red" not in stored + daemon.log().encode()
    assert "No session in" in daemon.cli("keep-going", "--off", cwd=project, check=True).stdout


def test_a_hanging_check_delays_nobody_and_ends_with_its_turn_or_its_daemon(start_daemon, receiver, project):
    one_worker = {"webhook": receiver.url, "workers": 1, "workers_per_team": 1}
    daemon, pids = start_daemon(policy=QUICK, delivery=one_worker), project / "pids"

    def nth_check(number):
        return wait_for(lambda: pids.exists() and pids.read_text().split()[number - 1 :])[0]

    daemon.post(started(project))
    check = "test -e mended || { sleep 99 & echo $! >> pids; wait; }"
    assert "t/ana will be" in daemon.cli("keep-going", "--until", check, cwd=project, check=True).stdout
    daemon.post(*turn())
    first = nth_check(1)
    daemon.post(*stalled("bo"))
    receiver.wait_for(member="bo")
    assert not is_gone(first)

    daemon.post(*turn(origin="person"))
    wait_for(lambda: is_gone(first))
    second = nth_check(2)
    assert not daemon.records("checked")

    daemon.kill()
    wait_for(lambda: is_gone(second))
    (project / "mended").touch()
    daemon.start().wait_for_record("news", reason="job_done")
    assert len(daemon.records("check")) == 2


def test_a_timeout_is_a_failure_and_a_check_that_cannot_start_is_an_escalation(
    start_daemon, receiver, project
):
    policies = {"t": {"policy": {"check": "sleep 99", "check_timeout": "200ms"}}}
    policy = QUICK | {"keep_going": True, "check": "no-such-program"}
    daemon = start_daemon(policy=policy, teams=policies, delivery={"webhook": receiver.url})
    events = [started(project), *turn()]
    daemon.post(*events, *(each | {"team": "other"} for each in events))
    assert receiver.wait_for()[0].body["text"].endswith("The check was killed at its time limit.")
    assert daemon.wait_for_record("escalate", reason="check_error")["team"] == "other"
    assert not daemon.records("nudge", team="other")


def test_bad_options_and_the_host_token_set_no_job(start_daemon, project):
    daemon = start_daemon()
    for option, value in (("--until", " "), ("--for", "0"), ("--max-cost", "nan"), ("--max-tokens", "lots")):
        refused = daemon.cli("keep-going", option, value, cwd=project)
        assert (refused.returncode, refused.stderr.split()[1]) == (1, f"{option}:")
    as_host = {"Authorization": f"Bearer {daemon.host_token}"}
    wish = {"cwd": str(project), "check": "true"}
    assert daemon.http.post("/v1/keep-going", json=wish, headers=as_host).status_code == 403
    assert not daemon.records()
    assert json.loads(daemon.cli("keep-going", "--json", cwd=project).stdout)["outcome"] == "reserved"
    assert json.loads(daemon.cli("keep-going", "--json", "--off", cwd=project).stdout)["outcome"] == "off"


def test_a_nudge_that_timed_out_every_time_is_not_refunded(start_daemon, receiver):
    receiver.answer = lambda _: HANG
    delivery = {"webhook": receiver.url, "timeout": "1s", "attempts": 2, "first_retry": "10ms"}
    daemon = start_daemon(policy=QUICK, delivery=delivery)
    daemon.post(*stalled())
    assert daemon.wait_for_record("delivery")["outcome"] == "unconfirmed"
    assert daemon.member("t", "ana")["nudges"]["today"] == 1


@pytest.fixture
async def engine(tmp_path):
    teams = {"watched": {"mode": "shadow"}}
    async with running(Config(state_dir=tmp_path, alerts={"desktop": False}, teams=teams)) as daemon:
        yield daemon.engine


async def start(engine, member="ana", team="t", **fields):
    await engine.submit([ev.SessionStarted(team=team, member=member, session=member, **fields)])
    return engine.memory.world.member(team, member)


@pytest.mark.anyio
async def test_a_change_keeps_the_terms_that_it_leaves_out(engine):
    ana, who = await start(engine, cwd="/src"), {"team": "t", "member": "ana"}
    terms = {"check": "make test", "environment": {"PATH": "/opt"}, "duration": "2h", "max_tokens": "1M"}
    await keep_going(engine, OperatorsWish(**who, **terms))
    until = ana.job.until
    await keep_going(engine, Wish(**who, max_cost=5, max_tokens=None))
    assert (ana.check_command, ana.job.terms.environment) == ("make test", {"PATH": "/opt"})
    assert (ana.max_cost, ana.max_tokens, ana.job.until) == (5, None, pytest.approx(until, abs=0.01))
    with pytest.raises(ValidationError):
        Wish(**who, check="true")
    assert [(await keep_going(engine, Wish(**who, off=True)))["done"] for _ in range(2)] == [True, False]
    assert ana.job is None


@pytest.mark.anyio
async def test_a_directory_stands_for_its_one_session_that_a_person_talks_to(engine):
    await start(engine, "script", cwd="/src/shop", headless=True)
    await start(engine, "ana", cwd="/src/shop")
    await start(engine, "bo", cwd="/src/shop/web")
    assert (await keep_going(engine, OperatorsWish(cwd="/src/shop")))["member"] == "ana"
    assert (await keep_going(engine, OperatorsWish(cwd="/src/sho")))["outcome"] == "reserved"
    with pytest.raises(UserError, match='name one of "t/ana", "t/bo"'):
        await keep_going(engine, OperatorsWish(cwd="/src"))


@pytest.mark.anyio
async def test_what_stands_in_the_way_is_said_beforehand(engine):
    async def obstacles(member, team="t"):
        outcome = await keep_going(engine, Wish(team=team, member=member))
        return {each["name"] for each in outcome["findings"]} - {"no_alert_channel"}

    await start(engine, "ana")
    await start(engine, "deaf", wakeable=False)
    await start(engine, "script", headless=True)
    await start(engine, "ana", "watched")
    assert await obstacles("ana") == set()
    assert await obstacles("deaf") == {"unwakeable"}
    assert await obstacles("script") == {"headless"}
    assert await obstacles("ana", "watched") == {"shadow"}
    await engine.submit([ev.Paused(team="t", until=engine.clock.now() + 60)])
    assert await obstacles("ana") == {"paused"}


@pytest.mark.anyio
async def test_a_cost_cap_on_a_model_with_no_price_is_refused(engine):
    ana = await start(engine)
    await engine.submit([ev.Usage(team="t", member="ana", model="home-made", output=10)])
    with pytest.raises(UserError, match="no known price"):
        await keep_going(engine, Wish(team="t", member="ana", max_cost=5))
    assert ana.job is None
    assert (await keep_going(engine, Wish(team="t", member="ana", max_tokens=500)))["done"]


@pytest.mark.anyio
async def test_resumes_stay_a_stagger_apart_when_the_clock_is_set_back(tmp_path):
    set_back = 0
    clock, settings = (
        Clock(wall=lambda: time.time() - set_back),
        Config(state_dir=tmp_path, alerts={"desktop": False}),
    )
    resume = Nudge.model_construct(after_rate_limit=True)
    async with running(settings, clock) as daemon:
        assert daemon.pool._wait_to_resume(resume) == 0
        set_back = 86_400
        await daemon.engine.catch_up()
        assert clock.now() < time.time() - 86_000
        assert daemon.pool._wait_to_resume(resume) <= settings.delivery.stagger
