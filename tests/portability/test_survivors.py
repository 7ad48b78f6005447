"""A halt that leaves a process running is not called a halt."""

import subprocess
import sys

# The launcher's child stands for one of another user, as under sudo.
HALT = """
import os, signal, subprocess, sys
from agentwatchd.run import child

output, into = os.pipe()
os.set_inheritable(into, True)
host, child.GRACE, child._DYING = child.Child(), 0.1, 0.5
launcher = f"import os, time\\nif not os.fork(): os.write({into}, b'%d' % os.getpid())\\ntime.sleep(60)"
host.start([sys.executable, "-c", launcher], {}, None, None)
loop, kill = int(os.read(output, 20)), os.kill


def kill_own(pid, number):
    if pid == loop:
        raise PermissionError
    kill(pid, number)


os.kill = kill_own
try:
    print(host.halt(signal.SIGTERM), file=sys.stderr)
    host.wait()
finally:
    print(loop)
    kill(loop, signal.SIGKILL)
"""


def test_a_process_that_may_not_be_signalled_is_named():
    result = subprocess.run([sys.executable, "-c", HALT], capture_output=True, text=True, timeout=60)
    assert result.stderr == f"process {result.stdout.strip()} could not be ended\n"
