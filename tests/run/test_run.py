"""`agentwatchd run` around a stand-in host. tests/hosts has the real ones."""

import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agentwatchd.config import Config
from agentwatchd.errors import UserError
from agentwatchd.run.detect import find_host
from agentwatchd.run.scratch import _private_config
from tests.support.daemon import COMMAND, DaemonProcess
from tests.support.waiting import wait_for

pytestmark = pytest.mark.system

QUICK_TRIP = {"storm_steps": 5, "storm_window": "60s"}


class User:
    """One whose daemon is configured but not started."""

    def __init__(self, folder):
        self.folder, self.temporary = folder, folder / "tmp é"
        self.daemon = DaemonProcess(folder)
        self.configure()
        self.temporary.mkdir()
        program = folder / "bin" / "gemini"
        program.parent.mkdir()
        program.write_text(f"#!{sys.executable}\n{Path(__file__).with_name('fake_gemini.py').read_text()}")
        program.chmod(0o755)
        self.env = self.daemon.env
        self.env |= {"PATH": f"{program.parent}:{self.env['PATH']}", "TMPDIR": str(self.temporary)}
        self.started = []

    def configure(self, **config):
        self.daemon.configure({"policy": QUICK_TRIP, "alerts": {"desktop": False}} | config)

    def start(self, code, *options, **how):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [COMMAND, "run", *options, "--", "gemini", code]
        how = streams | {"start_new_session": True} | how
        self.started.append(subprocess.Popen(command, env=self.env, cwd=self.folder, text=True, **how))
        return self.started[-1]

    def run(self, code, *options, stdin=""):
        process = self.start(code, *options)
        output, errors = process.communicate(stdin, timeout=120)
        return process.returncode, output, errors

    def release(self):
        (self.folder / "go").touch()


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    user.release()
    for process in user.started:
        with suppress(ProcessLookupError), process:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def daemon(user):
    with user.daemon:
        yield user.daemon


def listens(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_streams_and_exit_code_pass_through(user, daemon):
    code = "print(sys.stdin.read().upper()); print('oh', file=sys.stderr); todo('pending'); sys.exit(7)"
    assert user.run(code, stdin="é\n") == (7, "É\n\n", "oh\n")
    assert daemon.records("session_ended", outcome="closed")
    assert not list(user.temporary.iterdir())


def test_finished_work_exits_with_0_and_unfinished_with_91(user, daemon):
    assert user.run("todo('pending'); todo('completed'); print(stop('All done.'))") == (0, "0\n", "")
    code, output, errors = user.run("todo('pending'); print(stop())")
    assert (code, output) == (91, "4\n")
    assert errors.endswith('left work unfinished: "Écrire"\n')
    assert errors.count("agentwatchd: nudging") == 4


def test_a_trip_outranks_the_childs_code_and_is_not_another_runs(user, daemon):
    bystander = user.start("wait()")
    bystander.stdout.readline()
    code, output, errors = user.run("spin(); sys.exit(1)")
    assert (code, output) == (90, "")
    assert errors.endswith("(step_storm)\n")
    user.release()
    assert bystander.wait(30) == 0


def test_shadow_mode_changes_nothing(user):
    user.configure(mode="shadow")
    code = "todo('pending'); print([fire('BeforeModel') for _ in range(8)].count({}), stop())"
    assert user.run(code) == (0, "8 0\n", "")


def test_as_takes_a_members_tasks_unless_someone_else_is_that_member(user, daemon):
    task = {"id": "1", "subject": "Ship", "status": "pending", "owner": "Аня"}
    daemon.post({"type": "task_updated", "team": "shop", "task": task})
    first = user.start("wait(); print(stop('All done.'))", "--as", "shop/Аня")
    first.stdout.readline()
    code, _, errors = user.run("stop('All done.')", "--as", "shop/Аня")
    assert code == 0
    assert "shop/Аня already had a live session" in errors
    user.release()
    assert (first.communicate(timeout=60)[0], first.returncode) == ("4\n", 91)


def test_a_members_next_run_does_not_inherit_a_todo_list(user, daemon):
    assert user.run("todo('pending')", "--as", "shop/ana")[0] == 91
    assert user.run("print(stop('All done.'))", "--as", "shop/ana") == (0, "0\n", "")


def test_a_private_daemon_has_the_users_policy_and_sends_their_alerts(user, receiver):
    alerts = {"desktop": False, "urls": [f"json://127.0.0.1:{receiver.port}/"]}
    user.configure(policy=QUICK_TRIP | {"nudges_per_fingerprint": 1}, alerts=alerts)
    assert user.run("todo('pending'); print(stop())")[:2] == (91, "1\n")
    assert receiver.posts
    assert not user.daemon.state_dir.exists()
    assert not list(user.temporary.iterdir())


def test_a_private_daemon_takes_over_nothing():
    users = Config(
        metrics_listen="127.0.0.1:1",
        token_file="/token",
        hosts={"opencode": {"url": "http://127.0.0.1:1"}},
        delivery={"webhook": "http://127.0.0.1:1"},
        policy={"settle": "7s"},
        teams={"shop": {"webhook": "http://127.0.0.1:1", "policy": {"idle_grace": "1s"}}},
    )
    config = _private_config(users)
    assert "127.0.0.1:1" not in str(config)
    assert "token_file" not in config
    assert Config(**config).rulebook() == users.rulebook()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_private_daemon_is_gone_after_a_signal(user, number):
    run = user.start("wait()")
    url = run.stdout.readline().split()[-1]
    assert listens(url)
    run.send_signal(number)
    assert run.wait(30) == -number
    wait_for(lambda: not listens(url) and not list(user.temporary.iterdir()))


def test_the_child_decides_what_a_signal_means(user, daemon):
    run = user.start("import signal; signal.signal(15, lambda *_: sys.exit(0)); todo('pending'); wait()")
    run.stdout.readline()
    run.terminate()
    assert run.wait(30) == 0


def test_ctrl_c_arrives_once(user, daemon):
    keyboard, terminal = pty.openpty()
    code = (
        "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print(flush=True);"
        "signal.sigwait([2]); print(signal.sigtimedwait([2], 1))"
    )
    run = user.start(code, preexec_fn=lambda: os.close(os.open(os.ttyname(terminal), os.O_RDWR)))
    run.stdout.readline()
    os.write(keyboard, b"\x03")
    assert run.communicate(timeout=30)[0] == "None\n"
    os.close(keyboard)
    os.close(terminal)


def test_a_crash_is_a_lost_session(user, daemon):
    assert user.run("os.kill(os.getpid(), 9)")[0] == 137
    assert daemon.records("session_ended", outcome="lost")


def test_a_run_outlasts_a_restart_of_the_daemon(user, daemon):
    run = user.start("wait(); spin()")
    run.stdout.readline()
    daemon.kill()
    daemon.start()
    user.release()
    assert run.wait(60) == 90


def test_the_child_works_on_when_the_daemon_hangs(user, daemon):
    run = user.start("todo('pending'); wait(); print(stop())")
    run.stdout.readline()
    daemon.process.send_signal(signal.SIGSTOP)
    user.release()
    output, errors = run.communicate(timeout=60)
    assert (run.returncode, output) == (0, "0\n")
    assert "the daemon was lost" in errors


def test_no_token_is_in_a_command_line_and_the_operators_is_withheld(user, daemon):
    user.env["AGENTWATCHD_TOKEN"] = daemon.token
    run = user.start("wait()")
    child = Path("/proc", run.stdout.readline().split()[1])
    assert daemon.token not in (child / "environ").read_text()
    assert daemon.host_token not in (child / "cmdline").read_text()


def test_a_run_that_the_daemon_refuses_says_so_and_the_next_gets_a_private_one(user):
    user.configure(limits={"teams": 1})
    with user.daemon as daemon:
        daemon.post({"type": "turn_started", "team": "busy", "member": "ana"})
        code, _, errors = user.run("fire('BeforeModel')")
        assert code == 92
        assert "reached limits.teams and refused this run" in errors
        code, _, errors = user.run("spin()")
        assert code == 90
        assert "this run gets a private daemon" in errors


def test_a_wrapper_that_starts_no_session_is_told_so(user, daemon):
    result = daemon.cli("run", "--host", "gemini", "--", "true")
    assert (result.returncode, result.stdout) == (0, "")
    assert "nothing was supervised" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["claude", "-p", "hi"], 2, "Put -- before"),
        (["--max-cost", "free", "--", "gemini"], 125, "--max-cost"),
        (["--", "make"], 125, "add --host"),
        (["--host", "emacs", "--", "true"], 125, "--host must be one of"),
        (["--as", "nobody", "--", "gemini"], 125, "is not TEAM/MEMBER"),
        (["--", "copilot"], 127, "not on PATH"),
        (["--host", "gemini", "--", "/dev/null"], 126, "Permission denied"),
    ],
)
def test_a_run_that_cannot_start(user, arguments, code, message):
    result = user.daemon.cli("run", *arguments)
    assert (result.returncode, result.stdout) == (code, "")
    assert message in result.stderr
    assert not list(user.temporary.iterdir())


@pytest.mark.parametrize(
    ("command", "named", "found"),
    [
        ("/opt/bin/claude -p codex", None, ("claude", 1)),
        ("npx -y @google/gemini-cli@0.72.0 -p hi", None, ("gemini", 3)),
        ("timeout 60 env A=b codex exec", None, ("codex", 5)),
        ("./review.sh codex", "Claude", ("claude", None)),
    ],
)
def test_finding_the_host(command, named, found):
    assert find_host(command.split(), named) == found


def test_a_hosts_name_among_a_scripts_arguments_is_not_a_host():
    with pytest.raises(UserError):
        find_host(["./review.sh", "codex"], None)
