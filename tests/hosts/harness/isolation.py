"""Process-wide settings that keep real hosts off the network and within reach of clean-up."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
PR_SET_CHILD_SUBREAPER = 36
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def _libc(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*map(ctypes.c_ulong, arguments)):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def enter_loopback_namespace():
    """Does what `unshare -n` does, in place, or else `unshare -rn`, which needs a process with one thread.

    Call it before any thread starts: only later ones follow.
    """
    uid, gid = os.getuid(), os.getgid()
    try:
        _libc("unshare", CLONE_NEWNET)
    except PermissionError:
        _libc("unshare", CLONE_NEWUSER | CLONE_NEWNET)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
        Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def adopt_orphans():
    """Keeps a process that detaches itself, such as tmux or Codex's app-server, among our descendants."""
    _libc("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(ancestor, sparing=frozenset()):
    """The process ids below `ancestor`, without those in `sparing` and what is below them."""
    children = {}
    for stat in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((stat / "stat").read_bytes().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue  # it has just ended
        children.setdefault(parent, []).append(int(stat.name))
    found = [ancestor]
    for pid in found:
        found.extend(child for child in children.get(pid, ()) if child not in sparing)
    return set(found[1:])
