"""What Copilot CLI's files tell of a terminal session. The rules for every host are in tests/conformance."""

import json
from contextlib import ExitStack

import pytest

from tests.conformance.drivers.base import HALFWAY
from tests.conformance.drivers.copilot import Copilot
from tests.support.daemon import DaemonProcess


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    daemon = DaemonProcess(tmp_path_factory.mktemp("daemon"), {"alerts": {"desktop": False}})
    (connected := daemon.state_dir / "connected").mkdir(parents=True)
    (connected / "copilot.json").write_text(json.dumps(Copilot.connection(daemon.folder / ".copilot")))
    with daemon:
        yield daemon


@pytest.fixture
def open_session(daemon):
    with ExitStack() as stack:

        def open_session(**options):
            stack.callback((session := Copilot(daemon, **options)).kill)
            return session

        yield open_session


@pytest.mark.parametrize("run", ["", "run-1"])
@pytest.mark.parametrize(("words", "ending"), [(HALFWAY, "announces"), ("All tests pass now.", "done")])
def test_words_that_come_late_are_judged_once_and_alike(open_session, run, words, ending):
    (session := open_session(run=run)).start()
    session.prompt()
    session.todos({"Parse": "pending"})
    assert session.stop(None) is None
    session.write_ending(words)
    assert session.wait_for("turn_settled")["ending"] == ending
    assert len(session.records("turn_settled")) == 1


def test_an_error_that_ends_a_headless_process_is_read_at_its_goodbye(open_session):
    (session := open_session(run="run-1")).start()
    session.prompt()
    session.fail(529)
    session.exit()
    assert [record["outcome"] for record in session.records("turn_settled")] == ["failed"]


def test_autopilots_prompt_is_no_persons_and_a_compaction_is_counted(open_session):
    (session := open_session()).start()
    session.finish_a_turn()
    spent = {"model": "gpt-5", "inputTokens": 900, "cacheReadTokens": 600, "cacheWriteTokens": 100}
    session.write("session.compaction_complete", success=True, compactionTokensUsed=spent)
    session.prompt("You have not yet marked the task as complete using the task_complete tool.")
    assert [record["origin"] for record in session.records("turn_started")] == ["person", "host"]
    assert len(session.records("compacted")) == 1
    assert [session.wait_for("usage")[key] for key in ("input", "cache_read", "cache_write")] == [
        200,
        600,
        100,
    ]


@pytest.mark.parametrize(
    ("workspace", "title"),
    [
        ("cwd: /src/shop\nname: 'Parser: #2'\nuser_named: true", "Parser: #2"),
        ("cwd: /src/shop\nname: my first prompt\nuser_named: false", None),
        ("{[", None),
    ],
)
def test_only_a_name_that_a_person_gave_is_its_title(open_session, workspace, title):
    (session := open_session()).start()
    session.transcript.with_name("workspace.yaml").write_text(workspace)
    session.prompt()
    assert session.records("session_started")[-1].get("title") == title


def test_live_sessions_are_adopted_as_they_were_left(open_session, daemon):
    daemon.stop()
    stalled, reopened, crashed = sessions = [open_session() for _ in range(3)]
    for session in sessions:
        session.write("user.message", content="Begin")
        session.write_ending(HALFWAY)
        session.transcript.with_name(f"inuse.{session.process.pid}.lock").touch()
    reopened.write("session.resume")
    crashed.kill()
    daemon.start()
    assert stalled.wait_for("turn_settled")["ending"] == "announces"
    reopened.wait_for_hold("reopened")
    daemon.stop()
    daemon.start()
    stalled.kill()
    stalled.wait_for("session_ended")
    assert (len(stalled.records("turn_settled")), crashed.records("session_started")) == (1, [])
