"""Three nights on each real host's terminal, with only `setup` and `keep-going` typed beside the prompt."""

import time

import pytest

from tests.hosts.harness.dialects import INPUT_TOKENS, OUTPUT_TOKENS
from tests.hosts.harness.script import Reply, Shell, steps
from tests.hosts.nights import HOSTS, OVERLOADED, Night
from tests.support.daemon import DaemonProcess

# Only times are shortened. Budgets and all else are the defaults.
SHORT_TIMES = {
    "policy": {
        "settle": "200ms",
        "idle_grace": "500ms",
        "cooldown": "500ms",
        "reset_margin": "500ms",
        "host_resume_wait": "2s",
        "asked_after": "2s",
    },
    "delivery": {"stagger": "100ms"},
    "alerts": {"group_window": "100ms"},
}
QUIET = 3  # Seconds in which a wrong nudge or alert would have come several times over.
CHECK = "sh check.sh"
PER_CALL = INPUT_TOKENS + OUTPUT_TOKENS


@pytest.fixture(params=HOSTS)
def night(request, sandbox, model, receiver):
    host = HOSTS[request.param](request.getfixturevalue(request.param))
    sandbox.write(
        sandbox.project / "check.sh", "test -f printer.py || { echo 'FAILED test_printer'; exit 1; }\n"
    )
    daemon = DaemonProcess(sandbox.root / "daemon", SHORT_TIMES, sandbox.env)
    night = Night(host, sandbox, model, daemon, receiver)
    try:
        night.set_up()
        yield night
        night.print_story()
    finally:
        daemon.__exit__()
    assert "Traceback" not in daemon.log()


def writes(name, closing_words):
    return steps(Shell(f"cat > {name}.py <<'END'\nNAME = '{name}'\nEND"), closing_words)


def test_a_night_of_setbacks_ends_with_the_work_done_and_one_alert(night):
    resets_at = None

    def from_the_limit_on(_):
        """Some hosts go on by themselves after the reset, and others need a nudge."""
        nonlocal resets_at
        resets_at = resets_at or int(time.time()) + 6
        if time.time() < resets_at:
            return night.host.limit(resets_at)
        if "FAILED test_printer" in night.nudges[-1].text:
            return writes("printer", "Fixed the printer. All done.")
        return writes("checker", "All done. The compiler is finished and all tests pass.")

    assert f'kept going until "{CHECK}" passes' in night.type("keep-going", "--until", CHECK)
    night.begin(
        "Build the compiler",
        writes("lexer", "The lexer is written. Now I will write the parser."),
        writes("parser", "The parser is written. Want me to continue with the checker?"),
        *[OVERLOADED] * 3,
        from_the_limit_on,
    )
    done = night.wait_for_alert("Done", timeout=200)
    night.stays_quiet(QUIET)

    assert night.alerts == [done] and "Its job is done (the check passed" in done
    assert night.written() == {"lexer", "parser", "checker", "printer"}
    announced, offered, *resumes, checked = night.nudges
    assert "about to do more" in announced.text and "go on without them" in offered.text
    assert len(resumes) in (3, 4) and all("cut off by an error" in each.text for each in resumes)
    assert all(each.at >= resets_at for each in resumes[3:])
    assert f'the check "{CHECK}" failed' in checked.text

    status, report, figures = night.morning()
    assert status.startswith("Nothing needs a person.") and f"/{night.host.name} Done " in status
    assert "Kept going" not in status
    assert figures["turns"] == len(night.daemon.records("turn_started"))
    assert "3 ended in an error" in report and "Its check was run 2 times, and last passed." in report
    assert f"Used {8 * PER_CALL} tokens" in report
    assert (figures["nudges"], figures["resumes"], figures["times_halted"]) == (3, len(resumes), 0)


def test_one_night_waits_for_approval_and_the_next_is_halted_at_its_cap(night):
    waits_for_approval(night)
    is_halted_at_its_cap(night)


def waits_for_approval(night):
    night.type("keep-going", "--until", CHECK)
    night.begin(
        "Migrate the database",
        writes("migration", "The migration is written. Now I will try it."),
        "The migration drops the orders table. I need your approval before I run it.",
        writes("dropped", "The table is gone."),
    )
    waiting = night.wait_for_alert("Waiting for a person")
    night.stays_quiet(QUIET)

    assert night.alerts == [waiting] and "Answer it in its session" in waiting
    assert (len(night.nudges), night.written()) == (1, {"migration"})
    status, report, figures = night.morning()
    assert status.startswith("Needs a person (1)") and "Waiting for you" in status
    assert "1 waiting for you" in report and "Took 2 turns." in report and "check" not in report
    assert (figures["nudges"], figures["resumes"], figures["times_halted"]) == (1, 0, 0)


def is_halted_at_its_cap(night):
    before, allowed = len(night.model.requests), 5

    def calls():
        return len(night.model.requests) - before

    def toils(_):
        """Real calls take seconds, in which their cost is counted and a halt arrives."""
        return Reply(calls=[Shell(f"sleep 1; echo {calls()}")], delay=QUIET * (calls() > allowed))

    promise = night.type("keep-going", "--until", CHECK, "--max-tokens", str(allowed * PER_CALL))
    assert f"halted once it has spent {allowed * PER_CALL} tokens" in promise
    night.begin(
        "Keep the table, and copy it", writes("copy", "The copy is begun. Now I will fill it."), toils
    )
    halted = night.wait_for_alert("Halted")
    time.sleep(QUIET)  # For a call that was under way.
    night.stays_quiet(QUIET)

    assert allowed <= calls() <= allowed + 1
    assert "has reached its cap" in halted and "agentwatchd reset" in halted
    told = "\n".join(night.alerts[1:])  # Alerts that come close together share a message.
    assert told.count("has reached its cap") == told.count("It is waiting for a person") == 1
    assert night.alerts[-1] == halted
    assert [each["reason"] for each in night.daemon.records("escalate")] == ["waiting_on_human"]
    assert len(night.nudges) == 2 and "dropped" not in night.written()
    status, report, figures = night.morning()
    assert status.startswith("Needs a person (1)") and "halted for reaching its cap" in status
    assert "Kept going" not in status
    assert "halted for reaching its cap" in report and "Took 4 turns (1 ended in a halt)." in report
    assert (figures["nudges"], figures["resumes"], figures["times_halted"]) == (2, 0, 1)
