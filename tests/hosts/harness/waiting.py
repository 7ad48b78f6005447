from tests.support import waiting

PATIENCE = 90  # seconds: a host can take most of this to start on a loaded machine


def wait_for(condition, what=None, timeout=PATIENCE):
    __tracebackhide__ = True
    return waiting.wait_for(condition, timeout, what)
