import signal
from contextlib import ExitStack, closing

import pytest

from tests.support import commands
from tests.support.daemon import DaemonProcess
from tests.support.receiver import Receiver


def pytest_configure():
    commands.forking = True
    # `nohup` and background jobs ignore these, and so would every process that a test signals.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver


@pytest.fixture
def start_daemon(tmp_path):
    """`start_daemon(policy={...})`: each keyword is a key of the configuration file."""
    with ExitStack() as stack:
        yield lambda env=None, **config: stack.enter_context(DaemonProcess(tmp_path / "daemon", config, env))
