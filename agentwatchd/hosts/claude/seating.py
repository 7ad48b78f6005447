"""Which member the sender of a hook is."""

from dataclasses import replace

from agentwatchd.core.world import World
from agentwatchd.hosts.claude import processes
from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.layout import subagent_transcript
from agentwatchd.hosts.claude.payload import Hook
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.directory import Seat, Sighting, is_taken
from agentwatchd.hosts.hooks import HookOrigin


def pane_seat(world: World, roster: Roster, hook: Hook, origin: HookOrigin) -> Seat | None:
    """The seat of a new session, if it is a teammate in a pane. Its payloads give only its role."""
    if not hook.agent_type or hook.agent_id:
        return None
    if origin.pid and (seat := processes.teammate_seat(origin.pid)):
        return seat
    # Pane ids repeat across tmux servers, so the teammate that was started last is the likeliest.
    candidates = [
        (teammate.joined_at, seat)
        for lead in roster.conversations.values()
        for teammate in lead.teammates.values()
        if lead.leads
        and (teammate.tmux_pane_id, teammate.agent_type) == (origin.pane, hook.agent_type)
        and not is_taken(world, seat := Seat(lead.leads, teammate.name))
    ]
    return max(candidates)[1] if candidates else None


def agent_sighting(main: Sighting, conversation: Conversation, hook: Hook) -> Sighting:
    """An in-process teammate gives its name as its type. A subagent's id has no name in it."""
    if hook.agent_id is None:
        return main
    agent = replace(main, session=hook.agent_id, seat=None, wanted=None)
    teammate = conversation.teammates.get(hook.agent_type or "")
    if conversation.leads and teammate and teammate.in_process and "-" in hook.agent_id:
        transcript = subagent_transcript(main.transcript or f"/{main.session}", hook.agent_id)
        return replace(agent, seat=Seat(conversation.leads, teammate.name), transcript=transcript)
    return replace(agent, parent=main.session, transcript=None)
