"""Runs a command without what only Linux has: /proc, os.pidfd_open, sigwaitinfo and CLOCK_BOOTTIME.

psutil reads a proc that is mounted elsewhere, which stands in for its macOS backend. All that is left in
/proc is the target of /dev/fd, since macOS has that.
"""

from contextlib import contextmanager

from tests.support.daemon import COMMAND

_MOUNTS = (
    'mount --rbind /proc "$0" && mount -t tmpfs none /proc && mkdir /proc/self'
    ' && ln -s "$0/self/fd" /proc/self/fd && exec "$@"'
)
_SITECUSTOMIZE = """\
import os, signal, time
for module, name in (os, "pidfd_open"), (signal, "sigwaitinfo"), (time, "CLOCK_BOOTTIME"):
    vars(module).pop(name, None)
"""


def bare(folder, process_table=True):
    """The words to put before a command. It keeps the process id that it is started with."""
    (proc := folder / f"bare-{process_table}" / "proc").mkdir(parents=True, exist_ok=True)
    table = f"import psutil\npsutil.PROCFS_PATH = {str(proc)!r}\n" if process_table else ""
    proc.with_name("sitecustomize.py").write_text(_SITECUSTOMIZE + table)
    hide = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNTS, str(proc)]
    return [*hide, "env", f"PYTHONPATH={proc.parent}"]


@contextmanager
def bare_daemon(daemon):
    """Starts a `DaemonProcess` that way."""
    try:
        yield daemon.start([*bare(daemon.folder), COMMAND, "serve"])
    finally:
        daemon.__exit__()
