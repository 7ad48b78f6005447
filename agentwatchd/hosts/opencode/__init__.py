"""OpenCode, through its server's event stream, through a plugin inside any of its processes, or both."""

from agentwatchd.hosts.base import Host, HostContext
from agentwatchd.hosts.opencode.adapter import OpenCode


def create(context: HostContext) -> Host:
    return OpenCode(context)
