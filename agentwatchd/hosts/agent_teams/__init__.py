"""Agent Teams AI: its team directories are mirrored, and nudges go to its inboxes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentwatchd.hosts.base import Host, HostContext


def create(context: "HostContext") -> "Host":
    from agentwatchd.hosts.agent_teams.adapter import AgentTeams  # `agenda` needs only the formats.

    return AgentTeams(context)
