import json
import os
import tracemalloc

import pytest

from agentwatchd.audit import totals, transcripts
from agentwatchd.core.model.times import DAY, HOUR, LONG_AGO, rfc3339
from agentwatchd.settings import Settings
from tests.audit.transcripts import START, Claude, Codex
from tests.support.commands import clean_env, cli

ANNOUNCES = "Step one is done. Now I will do step two."
DONE = "The parser is fixed, and the tests pass."
both_hosts = pytest.mark.parametrize("host", [Claude, Codex])


def audit(*sessions, since=LONG_AGO, **settings):
    found = transcripts.find([session.save() for session in sessions], since)
    return totals.add_up(found, Settings(**settings), since, lambda _amount: None)


def actions(*sessions, **more):
    result = audit(*sessions, **more)
    assert result.unreadable_rows == result.skipped_files == 0
    return [(action.kind, action.reason) for action in result.actions]


def command(home, *arguments, **env):
    return cli("audit", *arguments, env=clean_env(home) | env)


@both_hosts
def test_a_stall_costs_the_time_until_the_person_is_back_and_gets_one_nudge(tmp_path, host):
    session = host(tmp_path).prompt().call().say(ANNOUNCES)
    stopped = session.at
    result = audit(session.wait(5 * HOUR).prompt("Go on").say(DONE))
    [stall], [nudge] = result.stalls, result.actions  # And no alert that it went unanswered.
    assert (stall.at, stall.project, stall.session) == (stopped, "/shop", session.id)
    assert (nudge.at, nudge.kind, nudge.reason) == (stopped + 90, "nudge", "announced_work")
    assert stall.lost == pytest.approx(5 * HOUR, abs=5)
    assert stall.recoverable == stall.lost - 90


@both_hosts
def test_a_person_who_is_back_in_time_leaves_a_stall_and_no_nudge(tmp_path, host):
    result = audit(host(tmp_path).prompt().call().say(ANNOUNCES).wait(30).prompt("Go on").say(DONE))
    assert [(stall.nudge_at, stall.recoverable) for stall in result.stalls] == [(None, 0)]
    assert not result.actions


@both_hosts
def test_a_session_that_never_went_on_is_nudged_and_adds_no_hours(tmp_path, host):
    result = audit(host(tmp_path).prompt().call().say(ANNOUNCES))
    assert [(stall.until, stall.lost) for stall in result.stalls] == [(None, 0)]
    assert len(result.actions) == 1


LEFT_ALONE = {
    "finished": lambda home: Claude(home).prompt().call().say(DONE),
    "asked": lambda home: Codex(home).prompt().call().say("Which parser do you mean?"),
    "told to stop": lambda home: Claude(home).prompt("Stop here for today.").call().say(ANNOUNCES),
    "Claude's plan mode": lambda home: Claude(home).prompt(permissionMode="plan").call().say(ANNOUNCES),
    "Codex's plan mode": lambda home: Codex(home).prompt(mode="plan").call().say(ANNOUNCES),
    "Claude's Esc": lambda home: (
        Claude(home).prompt().say(ANNOUNCES, None).prompt("[Request interrupted by user]")
    ),
    "Codex's Esc": lambda home: Codex(home).prompt().call().event("turn_aborted", reason="interrupted"),
    "claude -p": lambda home: Claude(home, entrypoint="sdk-cli").prompt().call().say(ANNOUNCES),
    "codex exec": lambda home: Codex(home, source="exec").prompt().call().say(ANNOUNCES),
    "copied in mid-turn": lambda home: Claude(home).prompt().say(ANNOUNCES, "tool_use"),
    "its last reply is lost": lambda home: (
        Claude(home).prompt().call().add(type="system", subtype="stop_hook_summary")
    ),
    "woken by its own job": lambda home: (
        (Claude(home).prompt().call(details={"backgroundTaskId": "b1"}).say(ANNOUNCES).wait(600))
        .prompt("<task-notification><task-id>b1</task-id>")
        .say(DONE)
    ),
}


@pytest.mark.parametrize("story", LEFT_ALONE)
def test_it_is_no_stall(tmp_path, story):
    result = audit(LEFT_ALONE[story](tmp_path))
    assert (result.sessions, result.unreadable_rows, result.stalls, result.actions) == (1, 0, [], [])


def test_a_session_that_was_closed_is_not_nudged(tmp_path):
    assert not actions(
        Claude(tmp_path).prompt().call().say(ANNOUNCES).prompt("<command-name>/exit</command-name>")
    )


def test_an_older_transcript_shows_a_turns_end_only_by_what_follows(tmp_path):
    session = Claude(tmp_path).prompt().say("Let me look.", None).call().say(ANNOUNCES, None)
    stopped = session.at
    assert [stall.at for stall in audit(session.wait(HOUR).prompt().say(DONE, None)).stalls] == [stopped]


def test_a_list_that_was_being_ticked_off_is_work_left(tmp_path):
    session = Claude(tmp_path).prompt()
    for first in ("pending", "completed"):
        todos = [{"content": f"Part {n}", "status": "pending" if n else first} for n in range(5)]
        session.call("TodoWrite", {"todos": todos})
    assert [kind for kind, _ in actions(session.say("Part one is in place."))] == ["nudge"]


def test_a_usage_limit_is_resumed_after_its_reset(tmp_path):
    reset = START + 3 * HOUR
    claude = Claude(tmp_path).prompt().fail("Limit reached", "rate_limit", quotaLimits={"resetsAt": reset})
    codex = Codex(tmp_path).prompt().count(rate_limits={"primary": {"used_percent": 100, "resets_at": reset}})
    codex.event("error", message="No more", codex_error_info="usage_limit_exceeded").event("task_complete")
    for session in claude, codex:
        [nudge] = audit(session).actions
        assert nudge.reason == "resume_after_error"
        assert reset < nudge.at <= reset + 300


def test_claudes_own_automatic_continue_goes_first_and_its_cancellation_is_obeyed(tmp_path):
    reset = START + HOUR

    def limited():
        session = (
            Claude(tmp_path).prompt().fail("Limit reached", "rate_limit", quotaLimits={"resetsAt": reset})
        )
        session.add(type="system", subtype="turn_duration")
        return session.add(
            type="system", subtype="informational", content="It is set to continue automatically"
        )

    assert [nudge.at for nudge in audit(limited()).actions] == [reset + 180]
    assert not audit(limited().wait(HOUR + 100).say(DONE)).stalls
    assert not actions(
        limited().add(type="system", subtype="informational", content="Automatic continue cancelled")
    )


def test_an_error_that_no_nudge_mends_is_an_alert(tmp_path):
    session = Claude(tmp_path).prompt().fail("Please run /login", "authentication_failed")
    assert actions(session) == [("alert", "host_error")]


@both_hosts
def test_a_loop_is_one_halt_however_long_it_went_on(tmp_path, host):
    session = host(tmp_path)
    for _ in range(2):
        session.prompt()
        for n in range(200):
            session.call(result=f"1 failed in 0.{n}s")
        session.say(DONE).wait(30)
    assert actions(session) == [("halt", "repetition")] * 2


def test_making_and_deleting_a_task_for_ever_is_a_loop_and_clearing_a_list_is_not(tmp_path):
    def create(session, n, subject):
        task = {"id": str(n), "subject": subject}
        session.call("TaskCreate", {"subject": subject}, f"Task #{n} created", details={"task": task})

    def delete(session, n):
        answer = {"success": True, "taskId": str(n)}
        session.call("TaskUpdate", {"taskId": str(n), "status": "deleted"}, f"Updated #{n}", details=answer)

    churning, clearing = Claude(tmp_path).prompt(), Claude(tmp_path).prompt()
    for n in range(20):
        create(churning, n, "Tidy")
        delete(churning, n)
        create(clearing, n, f"Part {n}")
    for n in range(20):
        delete(clearing, n)
    assert (actions(churning), actions(clearing)) == ([("halt", "repetition")], [])


def test_the_same_failure_is_an_alert(tmp_path):
    session = Codex(tmp_path).prompt()
    for n in range(20):
        session.call(f"ssh -p {n} staging", "Permission denied", failed=True)
    assert actions(session) == [("alert", "same_failure")]


def test_a_subagent_is_judged_with_its_parent_and_named(tmp_path):
    parent = Claude(tmp_path).prompt()
    child = parent.subagent("a1").prompt()
    for _ in range(20):
        child.call()
    child.save()
    result = audit(parent.wait(100).say(DONE))
    [halt] = result.actions
    assert (result.sessions, halt.session, halt.evidence["tool"]) == (1, parent.id, "Bash")
    assert "a1" in halt.evidence["subagent"]
    assert result.total_spend.output == 210


def test_a_subagent_inside_its_parents_file_counts_once(tmp_path):
    parent = Claude(tmp_path).prompt()
    child = parent.subagent("a1").prompt().call()
    for row in child.rows:
        parent.add(type="progress", data={"type": "agent_progress", "agentId": "a1", "message": row})
    assert audit(parent.say(DONE)).total_spend.output == 20
    child.save()
    assert audit(parent).total_spend.output == 20


def test_a_reply_in_several_rows_and_a_copy_in_a_fork_count_once(tmp_path):
    session = Claude(tmp_path).prompt().say("One.", None, id="m", output=1).say(ANNOUNCES, id="m", output=50)
    fork = Claude(tmp_path)
    fork.rows = session.rows
    result = audit(session, fork)
    spend = result.total_spend
    assert (spend.input, spend.output, spend.cache_read) == (100, 50, 1000)
    assert spend.cost == pytest.approx((100 * 5 + 50 * 25 + 1000 * 0.5) / 1e6)
    assert len(result.stalls) == len(result.actions) == 1


def test_codex_counts_neither_a_repeated_row_nor_what_a_subagent_inherits(tmp_path):
    parent = Codex(tmp_path).prompt().call().count(new=False).say(DONE)
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}
    child = Codex(tmp_path, parent.at, source, forked_from_id=parent.id)
    child.rows += parent.rows
    child.total = parent.total
    result = audit(parent, child.prompt().count(new=False).say(ANNOUNCES))
    spend = result.total_spend
    assert (result.sessions, result.actions, spend.input, spend.cache_read) == (1, [], 300, 3000)


def test_the_configuration_applies(tmp_path):
    session = Claude(tmp_path).prompt().call().say(ANNOUNCES).wait(200).prompt().say(DONE)
    assert len(actions(session)) == 1
    assert actions(session, policy={"idle_grace": 300}) == []
    assert actions(session, policy={"max_tokens": 1500, "idle_grace": 300})[0] == ("halt", "spend")


def test_rows_that_cannot_be_read_are_counted_and_cost_nothing_else(tmp_path):
    path = Claude(tmp_path).prompt().call(result="half an emoji: \ud83d").say(ANNOUNCES).save()
    first, *rest = path.read_bytes().splitlines()
    at = rfc3339(START + 1)
    odd = [
        [1],
        {},
        {"type": "user", "timestamp": "noon"},
        {"type": "assistant", "timestamp": at, "message": 7},
        {
            "type": "user",
            "timestamp": at,
            "message": {"content": [{"type": "tool_result", "tool_use_id": 5}]},
        },
    ]
    bad = [b'{"type": "us', b"\xff\x00", b"[" * 100_000, *(json.dumps(row).encode() for row in odd)]
    path.write_bytes(b"\r\n".join([b"\xef\xbb\xbf" + first, b"", *bad, *rest]))
    path.with_name("notes.jsonl").write_text('{"note": 1}\n')
    result = json.loads(command(tmp_path, "--json").stdout)
    assert (result["unreadable_rows"], result["skipped_files"]) == (len(bad), 1)
    assert (len(result["nudges"]), result["spend"]["output"]) == (1, 20)


def test_memory_does_not_grow_with_a_files_size(tmp_path):
    session = Claude(tmp_path).prompt()
    audit(session.call().say(DONE))  # Whatever is loaded on first use.
    for n in range(200):
        session.call("Read", {"file_path": f"/{n}"}, "x" * 100_000)
    found = transcripts.find([session.save()], LONG_AGO)
    tracemalloc.start()
    totals.add_up(found, Settings(), LONG_AGO, lambda _amount: None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4_000_000


def test_the_command_reads_the_hosts_own_directories_and_writes_nothing(tmp_path):
    for host in Claude, Codex:  # Large enough for a worker each.
        session = host(tmp_path).prompt("SECRET").call(result="SECRET " * 700_000).say(ANNOUNCES)
        session.wait(HOUR).prompt().say(DONE).save()
        session.rows.clear()
    before = set(tmp_path.rglob("*"))
    shown, as_json = command(tmp_path).stdout, command(tmp_path, "--json").stdout
    assert "2 stalls lost 2.0 hours" in shown
    assert "It would have sent 2 nudges, 0 halts and 0 alerts." in shown
    assert "shop" in shown and "Stopped before its next step" in shown
    result = json.loads(as_json)
    assert {(nudge["host"], nudge["project"]) for nudge in result["nudges"]} == {
        ("claude", "/shop"),
        ("codex", "/shop"),
    }
    assert result["spend"]["tokens"] == 6 * 1110
    assert "SECRET" not in shown + as_json
    assert set(tmp_path.rglob("*")) == before


def test_the_hosts_variables_move_their_directories(tmp_path):
    Claude(tmp_path / "other").prompt().say(DONE).save()
    Codex(tmp_path / "other").prompt().say(DONE).save()
    assert "Found no session" in command(tmp_path).stdout
    env = {"CLAUDE_CONFIG_DIR": f"{tmp_path}/other/.claude", "CODEX_HOME": f"{tmp_path}/other/.codex"}
    assert "2 sessions" in command(tmp_path, **env).stdout


def test_since_leaves_out_older_findings_and_tokens(tmp_path):
    Claude(tmp_path).prompt().say(ANNOUNCES).wait(8 * DAY).prompt().say(ANNOUNCES).save()
    os.utime(Codex(tmp_path).prompt().say(ANNOUNCES).save(), (START, START))
    result = json.loads(command(tmp_path, "--since", "5d", "--json").stdout)
    assert (result["sessions"], len(result["stalls"]), len(result["nudges"])) == (1, 1, 1)
    assert result["spend"]["output"] == 10


def test_a_model_without_a_price_shows_tokens_only(tmp_path):
    Claude(tmp_path).prompt().say(DONE, model="home-made").save()
    shown = command(tmp_path).stdout
    assert "no price" in shown and "$" not in shown
    assert json.loads(command(tmp_path, "--json").stdout)["spend"]["cost"] is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "no such file"),
        (["--since", "May"], "--since: 'May' is not a duration"),
        ([__file__], "found no transcript of Claude Code or Codex"),
    ],
)
def test_bad_arguments_get_a_clear_error(tmp_path, arguments, words):
    done = command(tmp_path, *arguments)
    assert done.returncode and words in done.stderr and "Traceback" not in done.stderr
