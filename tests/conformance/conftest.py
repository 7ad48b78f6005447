"""One set of rules for every host, tested from outside: drivers speak to the daemon as their hosts do."""

import json
from contextlib import ExitStack

import pytest

from tests.conformance.drivers import DRIVERS
from tests.support.daemon import QUICK, DaemonProcess

CONFIG = {
    "alerts": {"desktop": False},
    "hosts": {each.host: {"nudge_at_stop": True} for each in DRIVERS if each.nudges_at_stop_by_choice},
    "directories": {"/src/quick": {"policy": QUICK}},
    "delivery": {"attempts": 1},
    "teams": {f"shop-{each.host}": {"members": {"ana": {"lead": True}}} for each in DRIVERS},
}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """With every host connected. A test finds its own records by its session's id."""
    daemon = DaemonProcess(tmp_path_factory.mktemp("daemon"), CONFIG)
    (connected := daemon.state_dir / "connected").mkdir(parents=True)
    for each in DRIVERS:
        connection = each.connection(daemon.folder / f".{each.host}")
        (connected / f"{each.host}.json").write_text(json.dumps(connection))
    with daemon:
        yield daemon
        assert not [name for name, host in daemon.get("/v1/hosts")["hosts"].items() if host["crashes"]]


@pytest.fixture
def open_session(daemon, driver):
    """Starts the host: at a terminal if it has one, or headless with `run=`. `session=` resumes one."""
    with ExitStack() as stack:

        def open_session(**options):
            session = driver(daemon, **options)
            stack.callback(session.kill)
            session.start(resumed="session" in options)
            return session

        yield open_session


@pytest.fixture
def session(open_session):
    return open_session()


@pytest.fixture
def quick(open_session):
    """A session that is due its nudges within a second."""
    return open_session(cwd="/src/quick")
