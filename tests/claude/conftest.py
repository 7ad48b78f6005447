import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.claude.stand_in import StandIn, write_json
from tests.support.daemon import QUICK, DaemonProcess


@pytest.fixture
def root():
    """The configuration directory. Not under tmp_path: a socket's path has to be short."""
    with tempfile.TemporaryDirectory(prefix="aw", dir="/tmp") as folder:
        yield Path(folder).resolve() / "claude"


@pytest.fixture
def connected(tmp_path, root):
    daemon = DaemonProcess(tmp_path / "daemon", {"policy": QUICK})
    write_json(
        daemon.state_dir / "connected" / "claude.json",
        {"config_dir": str(root), "waiters": str(root.with_name("waiters"))},
    )
    with daemon:
        yield daemon
        assert "Traceback" not in daemon.log()


@pytest.fixture
def session(connected, root):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(StandIn(connected, root, **options)))


@pytest.fixture(scope="module")
def unconnected(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("daemon")) as daemon:
        yield daemon
