"""What `run` makes of a command line."""

import pytest

from agentwatchd.connect.recipe import Site
from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.hosts.launcher import Job
from agentwatchd.run.detect import find_host
from tests.conformance.drivers import every_host

SPELLINGS = ["{name}", "/opt/bin/{name}", "npx {package}", "npx -y {package}@latest", "bunx {package}@1.2.3"]


@pytest.fixture
def launch(driver, tmp_path, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda _descriptor: True)

    def launch(spelling, *arguments):
        command = [*spelling.format(name=driver.host, package=HOSTS[driver.host].package).split(), *arguments]
        host, arguments_at = find_host(command, None)
        assert (host, command[arguments_at:]) == (driver.host, list(arguments))
        site = Site(host, "http://127.0.0.1:1", tmp_path, tmp_path / "home", "token", {})
        return HOSTS[host].load("launch").launch(Job(command, arguments_at, tmp_path, site, connected=False))

    return launch


@every_host
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_headless_run_is_launched_however_it_is_spelt(launch, driver, spelling):
    assert launch(spelling, *driver.headless_arguments).command[-1] == driver.headless_arguments[-1]


@every_host
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_terminal_app_is_treated_alike_however_it_is_spelt(launch, driver, spelling):
    if driver.run_refuses_terminal:
        with pytest.raises(UserError, match=f"agentwatchd connect {driver.host}"):
            launch(spelling)
    else:
        assert launch(spelling).command
