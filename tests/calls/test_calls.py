import hashlib
import time
import uuid

import pytest

from agentwatchd.sessions.calls import read_call
from agentwatchd.sessions.observations import CallFinished


def facts(tool="Bash", given=None, result="", key=b"key", **more):
    return read_call(key, CallFinished("call", tool, given or {"command": "make"}, result, **more))


def shell(command, **more):
    return facts(given={"command": command}, **more)


def digests(template, **more):
    """Of thirty results that differ only in what the template takes."""
    found = set()
    for n in range(30):
        sha = "a1" + hashlib.sha256(bytes(n)).hexdigest()
        text = template.format(n=7 ** (n % 5) + n, two=f"{n:02}", sha=sha, uuid=uuid.UUID(sha[:32]))
        found.add(facts(result={"stdout": f"first\n{text}\nlast"}, **more).digest)
    return len(found)


@pytest.mark.parametrize(
    "template",
    [
        *(
            "1 failed in 0.{n}s",
            "real\t0m{n}.003s",
            "took {n} ms",
            "({n}µs)",
            "Time: {n},5 seconds",
            "up {n}h 3m",
        ),
        *("2027-01-05T12:02:{two}.{n}Z", "2027/01/05 12:{two}:00", "12:{two}:07 ready", "[00:{two}] built"),
        *("ts=17990000{two}", "17990000{two}123", '{{"duration_ms": {n}}}', "elapsed={n}"),
        *("[pid {n}]", "PID: {n}", "Process Group PGID: {n}", '"ppid": {n}', "(node:{n}) Warning"),
        *("{uuid}", "{sha}", "[main {sha:.7}] wip", "<Lock at 0x{sha:.12}>", "Chunk ID: {sha:.6}"),
        *("req_011CX{sha:.20}", "x-request-id: Zq{n}", "Process running with session ID {n}"),
        *(
            "/tmp/tmp.Xq{sha:.8}",
            "/tmp/tmpk_{sha:.6}/a.py",
            "/tmp/pytest-of-ana/pytest-{n}/x",
            "/tmp/go-build{n}/b",
        ),
    ],
)
def test_noise_is_masked(template):
    assert digests(template) == 1


@pytest.mark.parametrize(
    "template",
    [
        *(
            "imported {n} rows",
            "{n} errors left",
            "{n} steps",
            "{n} skipped",
            "{n}%",
            "{n}M of 900M",
            "{n}/40",
        ),
        *("a.py:12:{two}", "{n}000000 bytes", "version 1.{n}.0", "part{n}", "rapid {n}", "id: {n}", "#{n}"),
        "/tmp/shard-{n}.csv",
    ],
)
def test_any_other_number_counts(template):
    assert digests(template) == 30


def test_what_a_call_acts_on_counts():
    assert len({shell(f"api delete {uuid.uuid4()}").digest for _ in range(9)}) == 9
    assert len({facts("Edit", {"new_string": f"timeout: {n}s"}).digest for n in range(9)}) == 9
    assert len({facts("mcp__tracker__file", {"description": f"Bug {n}"}).digest for n in range(9)}) == 9


def test_captions_time_limits_and_temporary_names_do_not():
    for tool, field in (
        ("Bash", "command"),
        ("exec_command", "cmd"),
        ("Agent", "prompt"),
        ("SendMessage", "to"),
    ):
        inputs = [
            {field: f"cat /tmp/tmp.abcdef{n}", "description": f"Try {n}", "timeout": n} for n in range(9)
        ]
        assert len({facts(tool, given).digest for given in inputs}) == 1


def test_a_task_that_is_made_and_deleted_is_the_same_each_time():
    made = {facts("TaskCreate", {"subject": "Tidy"}, {"task": {"id": str(n)}}).digest for n in range(20)}
    made_in_words = {facts("TaskCreate", {"subject": "Tidy"}, f"Task #{n} created").digest for n in range(20)}

    def updated(status):
        calls = [({"taskId": str(n), "status": status}, {"taskId": str(n)}) for n in range(20)]
        return {facts("TaskUpdate", *call).digest for call in calls}

    assert (len(made), len(made_in_words), len(updated("deleted")), len(updated("completed"))) == (
        1,
        1,
        1,
        20,
    )


COMMANDS = {
    "wait": (
        *(
            "sleep 5",
            "sleep 10; sh ci.sh",
            "cd x && /bin/sleep 1m",
            "sleep 0.5h",
            "sleep 3; a; sleep 3",
            "sleep 2 4",
        ),
        *(
            "bash -lc 'sleep 30 && ci'",
            'sleep "20"',
            "sleep $DELAY",
            "Start-Sleep -Seconds 10",
            "timeout /t 30",
        ),
        *("Start-Sleep -Milliseconds 8000", "python -c 'import time; time.sleep(15)'"),
        *("node -e 'setTimeout(() => {}, 9000)'", "until curl -s x; do sleep 1; done"),
        *("gh run watch 12", "gh pr checks 3 --watch", "kubectl -n a wait pod/x", "kubectl rollout status x"),
        *("docker wait db", "aws cloudformation wait stack-exists", "inotifywait log", "wait $!"),
        "cat <<EOF | sh\n" + "true\n" * 5000 + "EOF\nsleep 60",
    ),
    "change": (
        *("git commit -m x", "git -C a -c user.name=b commit", "git add . && git cherry-pick x", "jj commit"),
        *(
            "sed -i s/a/b/ f",
            "sed -E -i.bak s/a/b/ f",
            "perl -pi -e x f",
            "patch -p1 < x",
            "apply_patch <<EOF",
        ),
        *("cat > a.py <<EOF\nx\nEOF", "cat <<'EOF' > a.py\nx\nEOF", "tee a.py <<EOF\nx\nEOF"),
        "cat > poll.sh <<EOF\nsleep 60\nEOF",
    ),
    None: (
        *(
            "sleep 1; ci",
            "sleep 4.9",
            "sleep 0",
            "nosleep 10",
            "grep sleep a.py",
            "timeout 30 make",
            "gh run view",
        ),
        *("git log", "git merge-base a b", "sed -n 1,5p f", "cat a.py", "cat > /tmp/x <<EOF\nx\nEOF"),
        "make | tee /dev/null\n",
    ),
}


@pytest.mark.parametrize(
    ("kind", "command"), [(k, c) for k in COMMANDS for c in COMMANDS[k]], ids=lambda x: str(x)[:40]
)
def test_what_a_command_does(kind, command):
    assert shell(command).kind == kind
    assert facts("shell", {"command": ["bash", "-lc", command]}).kind == kind
    assert facts("bash", command).kind == kind


@pytest.mark.parametrize(
    ("tool", "given", "kind"),
    [
        *((tool, None, "change") for tool in ("Edit", "write_file", "apply_patch", "fileChange", "replace")),
        *(
            (tool, None, "wait")
            for tool in ("TaskOutput", "wait_agent", "mcp__web__browser_wait_for", "read_bash")
        ),
        *((tool, None, "talk") for tool in ("SendMessage", "collaboration.send_message", "send_input")),
        ("TaskOutput", {"block": False}, None),
        ("read_bash", {"delay": 1}, None),
        ("write_stdin", {"chars": ""}, "wait"),
        ("write_stdin", {"chars": "y\n"}, None),
        ("str_replace_editor", {"command": "view"}, None),
        ("Write", {"content": "sleep 60"}, "change"),
        ("Read", {"file_path": "sleep 60"}, None),
    ],
)
def test_what_a_tool_does(tool, given, kind):
    assert facts(tool, given).kind == kind


def test_a_call_that_fails_changes_nothing_but_may_have_slept():
    assert [shell(command, failed=True).kind for command in ("git commit", "sleep 9; ci")] == [None, "wait"]
    assert facts("TaskOutput", failed=True).kind is None


def test_the_same_failure_of_the_same_program_whatever_its_input():
    commands = (
        "ssh a",
        "cd x && FOO=1 sudo /usr/bin/ssh -p 2 b",
        "bash -lc 'timeout 9 ssh c'",
        "# Again\nssh d",
    )
    seen = [shell(command, result=f"[pid {n}] denied", failed=True) for n, command in enumerate(commands)]
    assert len({(each.failure, each.action) for each in seen}) == 1
    assert shell("ssh a", result="refused", failed=True).failure != seen[0].failure
    assert shell("ssh a", result="denied").failure is None
    assert len({shell(command).action for command in ("ssh a", "ls", "git push", "git status")}) == 4


def test_a_call_that_was_cancelled_with_its_batch_has_no_failure_of_its_own():
    cancelled = facts(
        "Edit", result="<tool_use_error>Sibling tool call errored</tool_use_error>", failed=True
    )
    assert (cancelled.failure, cancelled.kind) == (None, None)


def test_every_digest_is_keyed():
    one, other = (shell("ssh a", failed=True, key=key) for key in (b"one", b"other"))
    assert not {one.digest, one.failure, one.action} & {other.digest, other.failure, other.action}


def test_a_long_result_is_masked_at_its_ends_and_counts_in_its_middle():
    def digest(seconds, middle):
        lines = "a line\n" * 50_000
        return facts(result={"stdout": f"{seconds}s\n{lines}{middle}\n{lines}1 failed in {seconds}s"}).digest

    assert digest(9, "x") == digest(10.25, "x") != digest(9, "y")


@pytest.mark.parametrize(
    "unit", ["test_a PASSED 0.12s\n", "1", "1 ", "1:", "a", "_", "id ", "/tmp/", "é", "cat >"]
)
@pytest.mark.parametrize("size", [60_000, 30_000_000])
def test_no_text_holds_the_writer_up(unit, size):
    text = unit * (size // len(unit))
    began = time.thread_time()
    facts(given={"command": text[:1_000_000]}, result={"stdout": text, "stderr": ""})
    assert time.thread_time() - began < 2  # No measure of speed: a pattern that backtracks takes minutes.
