"""Agent Teams AI has boards and inboxes. Its members run on other hosts."""

from agentwatchd.hosts.spec import HostSpec

SPEC = HostSpec(name="agent-teams")
