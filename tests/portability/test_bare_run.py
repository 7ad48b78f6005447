"""`run` and the daemon as processes, without what only Linux has."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.portability.bare import bare, bare_daemon
from tests.support.daemon import COMMAND, DaemonProcess
from tests.support.waiting import wait_for

pytestmark = pytest.mark.system

# As npm's launchers do, it starts the real program and passes no signal on.
LAUNCHER = """
import signal, subprocess, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
subprocess.run([sys.executable, "-c", sys.argv[1]], start_new_session=sys.argv[2] == "True")
"""
LOOP = "import os, time; print(os.getpid(), os.environ['AGENTWATCHD_RUN'], flush=True); time.sleep(120)"
COUNT_SIGINT = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print(flush=True)
signal.sigwait([2]); print("again" if signal.sigtimedwait([2], 1) else "once")
"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    config = {"policy": {"storm_steps": 5}, "alerts": {"desktop": False}}
    with bare_daemon(DaemonProcess(folder, config)) as daemon:
        yield daemon


@pytest.fixture
def start(daemon, tmp_path):
    started = []

    def start(*program, process_table=True, **how):
        (script := tmp_path / "host").write_text(f"#!{sys.executable}\nimport sys\nexec(open('code').read())")
        script.chmod(0o755)
        (tmp_path / "code").write_text(f"sys.argv[1:] = {program[1:]!r}\n{program[0]}")
        command = [*bare(tmp_path, process_table), COMMAND, "run", "--host", "codex", "--", script]
        how |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
        started.append(subprocess.Popen(command, env=daemon.env, cwd=tmp_path, text=True, **how))
        return started[-1]

    yield start
    for run in started:
        with run, suppress(psutil.NoSuchProcess):
            if run.poll() is None:
                for process in (*psutil.Process(run.pid).children(recursive=True), run):
                    process.kill()


def trip(daemon, run):
    """Returns the loop's process."""
    pid, run_id = run.stdout.readline().split()
    loop = psutil.Process(int(pid))
    session = {"team": run_id, "member": "ana", "session": run_id}
    daemon.post(
        {"type": "session_started", "run": run_id, **session},
        {"type": "turn_started", **session},
    )
    for _ in range(6):
        daemon.post({"type": "step", **session})
    return loop


def goes_on(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_the_simulation_hides_what_it_says(tmp_path):
    code = "import os, psutil; print(os.listdir('/proc'), hasattr(os, 'pidfd_open'), psutil.Process().ppid())"
    output = subprocess.check_output([*bare(tmp_path), sys.executable, "-c", code], text=True)
    assert output == f"['self'] False {os.getpid()}\n"


@pytest.mark.parametrize("own_session", ["False", "True"])
def test_a_halt_ends_the_program_behind_a_launcher(daemon, start, own_session):
    run = start(LAUNCHER, LOOP, own_session)
    loop = trip(daemon, run)
    assert run.wait(60) == 90
    assert not goes_on(loop)
    assert "halted" in run.stderr.read()


@pytest.mark.parametrize(("own_session", "escapes"), [("False", False), ("True", True)])
def test_without_a_process_table_the_group_is_ended_and_no_more_is_claimed(
    daemon, start, own_session, escapes
):
    run = start(LAUNCHER, LOOP, own_session, process_table=False)
    loop = trip(daemon, run)
    assert run.wait(60) == 90
    assert goes_on(loop) == escapes
    if escapes:
        loop.kill()
        wait_for(lambda: not goes_on(loop))
    errors = run.stderr.read()
    assert "may go on: the process table cannot be read" in errors
    assert "halted" not in errors


@pytest.mark.parametrize("process_table", [True, False])
def test_ctrl_c_arrives_once(start, process_table):
    keyboard, terminal = pty.openpty()
    name = os.ttyname(terminal)
    run = start(
        COUNT_SIGINT, process_table=process_table, preexec_fn=lambda: os.close(os.open(name, os.O_RDWR))
    )
    run.stdout.readline()
    os.write(keyboard, b"\x03")
    assert run.communicate(timeout=30)[0] == "once\n"
    os.close(keyboard)
    os.close(terminal)


def test_a_sigint_that_no_terminal_sent_is_passed_on(start):
    run = start(COUNT_SIGINT)
    run.stdout.readline()
    run.send_signal(signal.SIGINT)
    assert run.communicate(timeout=30)[0] == "once\n"
