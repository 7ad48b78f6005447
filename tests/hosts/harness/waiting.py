import socket
import time

PATIENCE = 90  # seconds: a host can take most of this to start on a loaded machine


def wait_for(condition, what=None, timeout=PATIENCE):
    """Returns the first true value of `condition()`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what or 'a condition'}")
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
