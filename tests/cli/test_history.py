"""A night of over 5,000 records: its report, and its history by time and by page."""

import json
import time

import pytest

from tests.support.daemon import DaemonProcess
from tests.support.events import event, storm, task
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

POLICY = {"settle": "20ms", "idle_grace": "50ms", "attended": "1h"}


def todos(*statuses):
    return event("todos_replaced", todos=[{"text": f"Step {n}", "status": s} for n, s in enumerate(statuses)])


def live_through_a_night(daemon):
    def nudged(times):
        wait_for(
            lambda: len(daemon.get("/v1/history", team="t", member="ana", decisions=True)["records"]) >= times
        )
        daemon.post(event("turn_started", origin="nudge"))

    daemon.post(event("session_started", cwd="/src/shop"), event("turn_started"))
    daemon.post(
        todos("completed", "pending", "pending"), task("old", "completed", "bo"), task("7", owner="bo")
    )
    daemon.post(event("usage", input=9_000_000, cost=90), event("turn_started", "bo"))
    evening = time.time()
    time.sleep(0.5)
    daemon.post(event("turn_settled", ending="announces"))
    nudged(2)
    daemon.post(event("tool_finished", "bo"), event("turn_settled", outcome="failed", cause="overloaded"))
    nudged(4)
    for batch in range(3):
        daemon.post(*(event("tool_finished", tool="Read", digest=f"{batch} {n}") for n in range(1500)))
    daemon.post(*(event("usage", output=1000, cost=0.002, estimated=True) for _ in range(1000)))
    daemon.post(todos("completed", "completed", "completed"), event("turn_settled", ending="done"))
    for_a_mark = [task("7", "pending", "bo"), event("tool_finished", "bo"), task("7", owner="bo")]
    daemon.post(*for_a_mark * 400)  # Each change of its agenda earns a new stall mark.
    daemon.post(task("old", "completed", "bo", subject="Retitled"), task("7", "completed", "bo"))
    daemon.post(event("turn_started", "cy"), event("turn_settled", "cy", ending="needs_person"))
    daemon.post(*storm(time.time(), "ed", "other"))
    return evening


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    receiver = Receiver()
    config = {"policy": POLICY, "delivery": {"webhook": receiver.url}}
    with DaemonProcess(tmp_path_factory.mktemp("night"), config) as daemon:
        daemon.evening = live_through_a_night(daemon)
        daemon.journal = daemon.records()
        yield daemon
    receiver.close()


def numbers(records):
    return [each["seq"] for each in records]


def pages(daemon, **query):
    found, older = [], {}
    while True:
        page = daemon.get("/v1/history", **query, **older)
        found += numbers(page["records"])
        if page["older"] is None:
            return found[::-1]
        older = {"before": page["older"]}


def test_pages_add_up_to_the_journal(night):
    hers = [each for each in night.journal if each.get("member") == "ana"]
    assert len(hers) > 5000
    assert pages(night, team="T", member="Ana", stalls=True, limit=2000) == numbers(hers)
    assert pages(night, stalls=True, limit=5000) == numbers(night.journal)
    (newest,) = night.get("/v1/history", team="t", member="ana", limit=1)["records"]
    assert newest == pytest.approx(hers[-1], abs=0.001)


@pytest.mark.parametrize("whose", [{}, {"team": "t"}, {"team": "t", "member": "ana"}])
def test_a_range_of_time(night, whose):
    second_batch = next(each for each in night.journal if each.get("digest") == "1 0")
    start, end = night.evening, second_batch["received"] - 0.0001
    expected = [
        each
        for each in night.journal
        if start <= each["received"] < end and whose.items() <= each.items() and each["type"] != "stall"
    ]
    assert len(expected) > 1500
    assert pages(night, **whose, **{"from": start, "to": end}, limit=1000) == numbers(expected)
    assert pages(night, **whose, to=0) == pages(night, **whose, **{"from": 9e9}) == []


def test_stall_marks_drown_nothing(night):
    assert sum(each["type"] == "stall" for each in night.journal) > 300
    feed = night.get("/v1/history", team="t", decisions=True, limit=10)
    assert [each["words"]["title"] for each in feed["records"]] == ["Delivered", "Nudged"] * 2
    lines = night.cli("tail", "--decisions", "--no-follow", "--since", "1h").stdout.splitlines()
    assert [line.split()[2] for line in lines if "/" in line] == ["nudge", "delivery"] * 2 + ["trip"]


def test_the_report_counts_only_what_happened_in_its_time(night):
    def since_the_evening():  # A request that is slow to arrive looks back from later than was meant.
        made = night.get("/v1/report", since=f"{time.time() - night.evening - 0.001:.4f}")
        return made["since"] < night.evening + 0.5 and made

    made = wait_for(since_the_evening)
    by_name = {each["member"]: each for each in made["members"]}
    ana, bo = by_name["ana"], by_name["bo"]
    assert list(by_name) == ["cy", "ed", "ana", "bo"]
    assert [ana[key] for key in ("turns", "nudges", "nudges_followed", "resumes", "resumes_followed")] == [
        *(3, 1, 0, 1, 1)
    ]
    assert [each["text"] for each in ana["finished"] + bo["finished"]] == [
        "Step 1",
        "Step 2",
        "#7 Write the parser",
    ]
    assert (ana["status"], ana["spend"]["text"]) == ("Done", "1M tokens, about $2.00")
    assert (by_name["cy"]["status"], by_name["ed"]["times_halted"]) == ("Waiting for you", 1)


def test_the_report_in_words(night):
    output = night.cli("report").stdout
    assert output.split("\n")[0].endswith(
        ": 4 agents, 2 waiting for you, 3 items finished, 1 resume, 1 nudge, 1 halt, "
        "10M tokens, about $92.00."
    )
    for line in (
        "t/ana  Done\n  in /src/shop\n  Took 3 turns (1 ended in an error). It last said it was done at ",
        "  Resumed after an error 1 time; work followed.\n  Nudged 1 time; no work followed.\n",
        "): it is waiting for you.\n",
        "): it was halted for taking steps faster than any real work does",
        "  $ agentwatchd reset other/ed\n",
    ):
        assert line in output
    only = json.loads(night.cli("report", "shop", "--since", "2 hours", "--json").stdout)
    assert [each["member"] for each in only["members"]] == ["ana"]
    assert night.cli("report", "--since", "soon").returncode == 1


def test_a_report_says_when_its_records_are_pruned(start_daemon):
    daemon = start_daemon(journal={"retention": "200ms"})
    assert daemon.cli("report").stdout.endswith(": nothing happened.\n")
    daemon.post(event("turn_started"), event("turn_settled"))
    wait_for(lambda: not daemon.records())
    assert "have been pruned" in daemon.cli("report").stdout


def test_a_report_tells_of_a_job_of_a_halt_that_is_over_and_of_shadow_mode(start_daemon, tmp_path):
    daemon = start_daemon(policy=POLICY, teams={"watched": {"mode": "shadow"}})
    daemon.post(*storm(time.time()), event("breaker_reset"), event("session_started", cwd=str(tmp_path)))
    daemon.post(event("keep_going", terms={"duration": 600, "check": "true"}))
    daemon.post(event("turn_started"), event("turn_settled", ending="done"))
    daemon.post(
        event("turn_started", team="watched"), event("turn_settled", team="watched", ending="announces")
    )
    daemon.wait_for_record("news")
    daemon.wait_for_record("nudge", shadow=True)
    output = daemon.cli("report").stdout
    for words in (
        ": Halted for taking steps faster",
        "Its check was run 1 time, and last passed.",
        ": Its job is done (the check passed",
        "Would have been nudged 1 time, but nothing was sent.",
    ):
        assert words in output
    assert "waiting for you" not in output and "Nudged" not in output


@pytest.mark.parametrize("host_reports_it", [False, True])
def test_a_report_tells_a_halt_from_a_persons_esc(start_daemon, host_reports_it):
    daemon = start_daemon(policy=POLICY | {"max_tokens": 100})
    stopped = event("turn_settled", outcome="interrupted")
    daemon.post(event("turn_started"), event("usage", input=100))
    daemon.wait_for_record("trip")
    daemon.post(*[stopped] * host_reports_it, event("breaker_reset"))
    daemon.post(event("turn_started", origin="person"), stopped)
    assert "Took 2 turns (1 ended by a person's hand, 1 ended in a halt)." in daemon.cli("report").stdout


def test_a_report_counts_a_limit_that_is_told_twice_as_one_turn(start_daemon):
    daemon = start_daemon(policy=POLICY)
    limited = event("turn_settled", outcome="rate_limited", cause="usage_limit", retry_at=time.time() + 600)
    daemon.post(event("turn_started"), limited, limited | {"host_resumes": True})
    assert "Took 1 turn (1 ended at a rate limit)." in daemon.cli("report").stdout
