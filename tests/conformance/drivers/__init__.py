"""A driver for each host that runs sessions. See `base.Driver` for what one must do."""

import pytest

from agentwatchd.hosts.catalog import HOSTS
from tests.conformance.drivers.claude import Claude
from tests.conformance.drivers.codex import Codex
from tests.conformance.drivers.copilot import Copilot
from tests.conformance.drivers.gemini import Gemini
from tests.conformance.drivers.opencode import OpenCode
from tests.conformance.drivers.qwen import Qwen

_WRITTEN = {driver.host: driver for driver in (Claude, Codex, OpenCode, Gemini, Copilot, Qwen)}
_NEEDED = [name for name, spec in HOSTS.items() if spec.traits]
assert set(_NEEDED) == set(_WRITTEN), "each host in the catalog needs a driver in tests/conformance/drivers"
DRIVERS = [_WRITTEN[name] for name in _NEEDED]


def _hosts(drivers):
    return pytest.mark.parametrize("driver", drivers, ids=lambda driver: driver.host)


every_host = _hosts(DRIVERS)
hosts_with_a_terminal = _hosts([driver for driver in DRIVERS if driver.has_terminal])
hosts_with_hooks = _hosts([driver for driver in DRIVERS if HOSTS[driver.host].hooks])
