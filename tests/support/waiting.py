import time

import psutil


def wait_for(condition, timeout=20, what=None):
    """The first true value of `condition()`."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {timeout} s waiting for {what or condition}"
        time.sleep(pause)
        pause = min(pause * 1.1, 0.05)  # Asking costs processor time, which other workers need.
    return value


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
