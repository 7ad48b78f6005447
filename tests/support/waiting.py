import time


def wait_for(condition, timeout=20, what=None):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {timeout} s waiting for {what or condition}"
        time.sleep(0.02)
    return value
