import signal
from pathlib import Path

import pytest

from tests.hosts import install
from tests.hosts.harness.claude import Claude
from tests.hosts.harness.codex import Codex
from tests.hosts.harness.copilot import Copilot
from tests.hosts.harness.gemini import Gemini
from tests.hosts.harness.isolation import adopt_orphans, enter_loopback_namespace
from tests.hosts.harness.model import Model
from tests.hosts.harness.opencode import OpenCode
from tests.hosts.harness.qwen import Qwen
from tests.hosts.harness.sandbox import Sandbox
from tests.support.commands import fork_server


def isolate():
    try:
        enter_loopback_namespace()
    except OSError as error:
        pytest.exit(f"The real-host tests need a network namespace (root, or user namespaces): {error}", 1)


def pytest_xdist_setupnodes():
    """Workers have threads, so they must inherit the right to make their own namespaces."""
    isolate()


def pytest_collection_finish(session):
    """Isolates the process before any fixture runs, and only if a real-host test is going to."""
    if not any(item.path.is_relative_to(Path(__file__).parent) for item in session.items):
        return
    isolate()
    adopt_orphans()
    # Hosts run in sessions of their own, so only our teardown can end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when != "teardown":
        for name in ("model", "sandbox"):
            if fixture := getattr(item, "funcargs", {}).get(name):
                report.sections.extend(fixture.diagnostics())
    return report


@pytest.fixture
def sandbox():
    if not install.installed():
        pytest.fail("The pinned hosts are not installed. Run: python -m tests.hosts.install", pytrace=False)
    fork_server()  # Before the sandbox, which ends every process that starts during its life.
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def opencode(model, sandbox):
    return OpenCode(sandbox, model)


@pytest.fixture
def claude(model, sandbox):
    return Claude(sandbox, model)


@pytest.fixture
def codex(model, sandbox):
    codex = Codex(sandbox, model)
    yield codex
    codex.remove_socket()


@pytest.fixture
def gemini(model, sandbox):
    return Gemini(sandbox, model)


@pytest.fixture
def copilot(model, sandbox):
    return Copilot(sandbox, model)


@pytest.fixture
def qwen(model, sandbox):
    return Qwen(sandbox, model)
