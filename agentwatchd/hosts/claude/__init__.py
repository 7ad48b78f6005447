"""Claude Code: events from its hooks, and what they leave out from its files."""

from agentwatchd.hosts.base import Host, HostContext
from agentwatchd.hosts.claude.adapter import Claude


def create(context: HostContext) -> Host:
    return Claude(context)
