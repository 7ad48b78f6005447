"""Alerts against receivers, clocks and journals that misbehave."""

import re
import sqlite3
import time
from contextlib import closing

import anyio
import pytest
from apprise import Apprise
from pydantic import TypeAdapter

from agentwatchd.config import Config
from agentwatchd.core.model.events import TaggedEvent
from agentwatchd.core.model.times import DAY
from agentwatchd.daemon.lifecycle import running
from agentwatchd.dispatch.notifiers import notifiers
from agentwatchd.journal.clock import Clock
from tests.support.daemon import QUICK
from tests.support.events import event, fatal, task
from tests.support.receiver import HANG, Receiver

pytestmark = pytest.mark.anyio

EVENT = TypeAdapter(TaggedEvent)


@pytest.fixture
def other():
    with closing(Receiver()) as receiver:
        yield receiver


def settings(tmp_path, *urls, timeout="2m", **policy):
    return Config(
        state_dir=tmp_path,
        alerts={"urls": urls, "desktop": False, "group_window": "20ms"},
        delivery={"first_retry": "20ms", "max_retry": "50ms", "timeout": timeout},
        policy=QUICK | policy,
    )


async def post(daemon, *events):
    await daemon.engine.submit([EVENT.validate_python(each) for each in events])


def blocked(member, note):
    joined = [event("member_joined", member), task(member, owner=member)]
    return [*joined, event("report", member, state="blocked", note=note)]


async def reload(daemon, new):
    await daemon.engine.use_settings(new)
    daemon.alerter.use(notifiers(new.alerts))


async def all_told(daemon):
    """Until the outbox has nothing more to say, so that a count of messages is final."""
    await daemon.engine.transact(lambda _tx: None)
    alerts = daemon.engine.memory.outbox.alerts
    await until(lambda: not any(each.untold or each.told_open != each.is_open for each in alerts.values()))


def taken(receiver, field="message"):
    return [post.body[field] for post in receiver.posts if post.status == 200]


def url(receiver, rest=""):
    return f"json://127.0.0.1:{receiver.port}/{rest}"


async def until(condition):
    with anyio.fail_after(20):
        while not condition():
            await anyio.sleep(0.01)


async def told(receiver, count=1):
    await until(lambda: len(receiver.posts) >= count)
    return [post.body for post in receiver.posts]


async def test_the_daemons_own_trouble_is_told_once_without_the_journal_and_so_is_its_end(
    tmp_path, receiver, monkeypatch
):
    async def disk_full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    async with running(settings(tmp_path, url(receiver))) as daemon:
        monkeypatch.setattr(daemon.engine.store, "commit", disk_full)
        monkeypatch.setattr(daemon.engine.store, "probe", disk_full)
        daemon.engine.on_health = lambda _healthy: None  # This test tells the trouble itself.
        daemon.alerter.tell_trouble("limits", None)
        daemon.alerter.tell_trouble("disk", "The disk is full.")
        await told(receiver)
        daemon.alerter.tell_trouble("disk", "The disk is still full.")
        assert not daemon.engine.healthy
        daemon.alerter.tell_trouble("disk", None)
        await told(receiver, 2)
        await daemon.alerter.drain()
    assert [(each["message"], each["type"]) for each in await told(receiver)] == [
        ("The disk is full.", "warning"),
        ("This is over: The disk is full.", "success"),
    ]


@pytest.mark.parametrize(
    ("address", "field", "limit"),
    [
        (f"discord://{'1' * 24}/{'t' * 64}", "content", 2000),
        ("rocket://web/token@127.0.0.1:{port}", "text", 1000),
        ("mmost://127.0.0.1:{port}/token", "text", 4000),
    ],
    ids=["Discord", "Rocket.Chat", "Mattermost"],
)
async def test_no_message_is_over_the_services_limit_and_no_word_is_lost(
    address, field, limit, tmp_path, receiver, monkeypatch
):
    address = address.format(port=receiver.port)
    service = type(Apprise.instantiate(address))
    monkeypatch.setattr(service, "notify_url", receiver.url, raising=False)
    monkeypatch.setattr(service, "request_rate_per_sec", 0)
    receiver.answer = lambda body: 200 if len(body[field]) <= limit else 400
    # Escaping for Markdown makes a note longer than it was when the messages were packed.
    notes = {f"m{number}": f"start{number} {'*_ ' * 150} end{number}" for number in range(10)}
    async with running(settings(tmp_path, address)) as daemon:
        await post(daemon, *(each for member, note in notes.items() for each in blocked(member, note)))
        await post(daemon, *(each for number in range(45) for each in fatal(f"{'long' * 20}{number}x")))
        await all_told(daemon)
    assert {post.status for post in receiver.posts} == {200}
    heard = "".join(taken(receiver, field))
    assert all(heard.count(f"start{number} ") == heard.count(f"end{number}") == 1 for number in range(10))
    assert all(f"long{number}x" in heard for number in range(45))


async def test_an_outage_of_hundreds_is_one_message_that_counts_whom_it_does_not_name(tmp_path, receiver):
    async with running(settings(tmp_path, url(receiver))) as daemon:
        await post(daemon, *(each for number in range(300) for each in fatal(f"m{number}")))
        await all_told(daemon)
    assert taken(receiver, "title") == ["agentwatchd: 300 agents: Fatal error"]
    assert "and 250 more" in taken(receiver)[0]


async def test_a_message_that_is_refused_is_reported_and_blocks_no_other(tmp_path, receiver):
    receiver.answer = lambda body: 400 if "poison" in body["message"] else 200
    async with running(settings(tmp_path, url(receiver))) as daemon:
        await post(daemon, *blocked("ana", "poison"), *blocked("bo", "no key"))
        await all_told(daemon)
        await post(daemon, *fatal("cy"))
        await all_told(daemon)
    assert taken(receiver, "title") == [
        "agentwatchd: an alert was refused",
        "agentwatchd: t/bo: Blocked",
        "agentwatchd: t/cy: Fatal error",
    ]


async def test_a_channel_that_is_down_for_long_loses_nothing(tmp_path, receiver):
    receiver.answer = lambda _: 503 if len(receiver.posts) < 12 else 200
    async with running(settings(tmp_path, url(receiver))) as daemon:
        await post(daemon, *blocked("ana", "no key"))
        await all_told(daemon)
    assert taken(receiver, "title") == ["agentwatchd: t/ana: Blocked"]


async def test_one_bad_recipient_does_not_flood_the_others(tmp_path, receiver):
    receiver.answer = lambda body: 403 if body["topic"] == "bad" else 200
    async with running(
        settings(tmp_path, f"ntfy://127.0.0.1:{receiver.port}/good/bad?mode=private")
    ) as daemon:
        await post(daemon, *fatal())
        await all_told(daemon)
        assert list(daemon.alerter.failing.values()) == [True]
    assert taken(receiver, "title") == ["agentwatchd: t/ana: Fatal error"] * 3 + [
        "agentwatchd: an alert was refused"
    ]


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_mended_channel_gets_what_is_open_and_what_waited_and_the_other_no_repeat(
    restarts, tmp_path, receiver, other, request
):
    request.addfinalizer((nowhere := Receiver()).close)
    nowhere.answer = lambda _: 404
    wrong, mended = (settings(tmp_path, url(other), url(each)) for each in (nowhere, receiver))

    async def mend(daemon):
        await reload(daemon, mended)
        await until(lambda: taken(receiver))
        await all_told(daemon)

    async with running(wrong) as daemon:
        await post(
            daemon, *fatal("open"), *fatal("seen"), event("keep_going", "job", terms={"duration": 0.01})
        )
        await until(lambda: "Time is up" in "".join(taken(other, "title")) and nowhere.posts)
        await post(daemon, event("dismissed", "seen", reason="host_error"))
        await until(lambda: sum(each.untold for each in daemon.engine.memory.outbox.alerts.values()) == 2)
        before = taken(other)
        if not restarts:
            await mend(daemon)
    if restarts:
        async with running(mended) as daemon:
            await mend(daemon)
    assert sorted(re.findall(r"^t/(\w+)", "\n".join(taken(receiver)), re.MULTILINE)) == ["job", "open"]
    assert taken(other) == before


async def test_the_first_channel_gets_what_was_raised_while_there_was_none(tmp_path, receiver):
    async with running(settings(tmp_path)) as daemon:
        await post(daemon, *fatal())
        await reload(daemon, settings(tmp_path, url(receiver)))
        await told(receiver)
        await post(daemon, event("turn_started"))
        await all_told(daemon)
    async with running(settings(tmp_path, url(receiver))) as daemon:
        await daemon.alerter.drain()
    assert taken(receiver, "title") == [
        "agentwatchd: t/ana: Fatal error",
        "agentwatchd: Resolved: t/ana: Fatal error",
    ]


async def test_a_slow_receiver_gets_an_alert_once_even_across_a_reload(tmp_path, receiver, other):
    asked = []
    receiver.answer = lambda body: asked.append(body) or time.sleep(4.5) or 200
    async with running(settings(tmp_path, url(receiver))) as daemon:
        await post(daemon, *fatal())
        await until(lambda: asked)
        await reload(daemon, settings(tmp_path, url(receiver), url(other)))
        await told(other)
        await all_told(daemon)
        assert not any(daemon.alerter.failing.values())
    assert len(asked) == 1


async def test_so_does_one_that_never_answers_and_its_channel_is_shown_as_failing(tmp_path, receiver):
    receiver.answer = lambda _: HANG
    async with running(settings(tmp_path, url(receiver), timeout="300ms")) as daemon:
        await post(daemon, *fatal())
        await all_told(daemon)
        assert list(daemon.alerter.failing.values()) == [True]
    assert len(await told(receiver)) == 1


@pytest.mark.parametrize("while_down", [False, True])
async def test_a_clock_that_is_set_back_holds_no_alert(while_down, tmp_path, receiver):
    ahead = 400 * DAY

    async def set_back(daemon):
        await daemon.engine.transact(lambda _tx: None)
        receiver.answer = lambda _: 200
        await post(daemon, *fatal("bo"))
        await all_told(daemon)

    receiver.answer = lambda _: 503
    config = settings(tmp_path, url(receiver))
    async with running(config, Clock(lambda: time.time() + ahead)) as daemon:
        await post(daemon, *fatal())
        daemon.alerter.tell_trouble("disk", "The disk is full.")
        await told(receiver, 2)
        ahead = 0
        if not while_down:
            await set_back(daemon)
            await until(lambda: "The disk is full." in taken(receiver))
    if while_down:
        async with running(config) as daemon:
            await set_back(daemon)
    assert sorted(re.findall(r"^t/(\w+)", "\n".join(taken(receiver)), re.MULTILINE)) == ["ana", "bo"]


async def test_mentions_and_links_stay_text_wherever_a_user_wrote_them(tmp_path, receiver):
    live = [
        "@all",
        "@room",
        "@**all**",
        "<@U12>",
        "<!here>",
        "[pay](//a.example)",
        "https://a.example",
        "www.a.example",
    ]
    words = " ".join(live)
    async with running(settings(tmp_path, url(receiver), board_stuck_after="50ms")) as daemon:
        await post(
            daemon,
            event("session_started", "@room", title=words[:70]),
            *blocked("@room", words),
            task("9", "pending", "nobody", subject=words),
        )
        await until(lambda: "agenda" in "".join(taken(receiver)))
    heard = "".join(taken(receiver) + taken(receiver, "title"))
    assert [each for each in live if each in heard] == []
    assert heard.replace("\u200b", "").count(words) == 2


async def test_an_alert_says_where_the_agent_is(tmp_path, receiver):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/.git/HEAD").write_text("ref: refs/heads/login\n")
    started = event("session_started", cwd=str(tmp_path / "shop"), title="Fix the login", pane="%3")
    async with running(settings(tmp_path, url(receiver), input_wait_after="10ms")) as daemon:
        await post(daemon, started, event("turn_started"), event("input_requested", request="1"))
        (message,) = await told(receiver)
    assert message["title"] == "agentwatchd: t/ana: Waiting for a person"
    first, _, last = message["message"].splitlines()
    assert first == f't/ana, in {tmp_path}/shop on login, "Fix the login", tmux pane %3'
    assert last.endswith("agentwatchd attach t/ana") and "waiting_on_human" not in message["message"]


@pytest.mark.parametrize(
    ("ending", "resolved"),
    [
        ([event("input_resolved", request="1")], True),
        ([event("dismissed", reason="waiting_on_human"), event("input_resolved", request="1")], False),
        ([event("session_ended")], False),
        ([event("member_left")], False),
    ],
    ids=["answered", "dismissed", "closed", "left"],
)
async def test_only_what_was_mended_is_called_resolved(ending, resolved, tmp_path, receiver):
    async with running(settings(tmp_path, url(receiver), input_wait_after="10ms")) as daemon:
        await post(daemon, event("turn_started"), event("input_requested", request="1"))
        await told(receiver)
        await post(daemon, *ending)
        assert not daemon.engine.memory.world.member("t", "ana").escalations
        await all_told(daemon)
    assert ["Resolved" in title for title in taken(receiver, "title")] == [False] + [True] * resolved


async def test_what_ended_with_its_session_before_it_was_sent_is_told_as_that(tmp_path, receiver):
    receiver.answer = lambda _: 503
    async with running(settings(tmp_path, url(receiver), input_wait_after="10ms")) as daemon:
        await post(daemon, event("turn_started"), event("input_requested", request="1"))
        await told(receiver)
        await post(daemon, event("session_ended"))
        await told(receiver, len(receiver.posts) + 2)
        receiver.answer = lambda _: 200
        await all_told(daemon)
    assert taken(receiver, "title")[-1] == "agentwatchd: t/ana: Waiting for a person"
    assert taken(receiver)[-1].endswith("Its session has ended since.")


def job(cost, **terms):
    return [
        event("session_started", cwd="/"),
        event("keep_going", terms={"duration": 3600, **terms}),
        event("turn_started"),
        event("usage", input=2000, cost=cost),
    ]


async def test_each_jobs_end_arrives_once_with_its_check_time_and_cost(tmp_path, receiver):
    later = 0
    async with running(settings(tmp_path, url(receiver)), Clock(lambda: time.time() + later)) as daemon:
        for count, cost in enumerate((1.5, 2.5), 1):
            await post(daemon, *job(cost, check="true"))
            later += 600
            await post(daemon, event("turn_settled", ending="done"))
            await told(receiver, count)
            await all_told(daemon)
        assert daemon.engine.memory.outbox.alerts == {}
    assert taken(receiver, "title") == ["agentwatchd: t/ana: Done"] * 2
    for message, cost in zip(taken(receiver), ("$1.50", "$2.50"), strict=True):
        assert "the check passed; after 10" in message and cost in message and "Resolved" not in message


async def test_a_cap_is_one_warning_and_one_halt_that_says_what_was_spent(tmp_path, receiver):
    async with running(settings(tmp_path, url(receiver))) as daemon:
        await post(daemon, *job(8.5, max_cost=10))
        await told(receiver)
        await post(daemon, event("usage", input=2000, cost=2))
        await all_told(daemon)
    assert taken(receiver, "title") == ["agentwatchd: t/ana: Near its cap", "agentwatchd: t/ana: Halted"]
    assert "$8.50" in taken(receiver)[0] and "$10.50" in taken(receiver)[1]
    assert taken(receiver)[1].count("its cap") == 1


@pytest.mark.parametrize(("ending", "label"), [("done", "Done"), ("needs_person", "Asked you")])
async def test_the_optional_news_comes_once_a_turn(ending, label, tmp_path, receiver):
    config = settings(tmp_path, url(receiver), alert_when_done=True, alert_when_asked=True)
    work = [event("tool_started", call="1", tool="Edit"), event("tool_finished", call="1", tool="Edit")]
    async with running(config) as daemon:
        for count in (1, 2):
            await post(
                daemon, event("turn_started", origin="person"), *work, event("turn_settled", ending=ending)
            )
            await told(receiver, count)
            await all_told(daemon)
    assert taken(receiver, "title") == [f"agentwatchd: t/ana: {label}"] * 2
