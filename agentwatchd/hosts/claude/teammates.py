"""Which member of a team the sender of a hook is."""

from dataclasses import replace
from itertools import pairwise

from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.layout import subagent_transcript
from agentwatchd.hosts.claude.payload import ClaudeHook
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.processes import arguments_of
from agentwatchd.sessions.updates import Sighting
from agentwatchd.sessions.view import Seat


def pane_seat(roster: Roster, hook: ClaudeHook, origin: HookOrigin) -> Seat | None:
    """The seat of a new session, if it is a teammate in a pane. Its payloads give only its role."""
    if not hook.agent_type or hook.agent_id:
        return None
    options = dict(pairwise(arguments_of(origin.pid))) if origin.pid else {}
    if "--team-name" in options and "--agent-name" in options:
        return Seat(options["--team-name"], options["--agent-name"])
    for lead in roster.conversations.values():
        if lead.config:
            lead.config.refresh()
    # Pane ids repeat across tmux servers, so the teammate that was started last is the likeliest.
    candidates = [
        (teammate.joined_at, seat)
        for lead in roster.conversations.values()
        for teammate in lead.teammates.values()
        if lead.leads
        and (teammate.tmux_pane_id, teammate.agent_type) == (origin.pane, hook.agent_type)
        and not roster.tracker.root_at(seat := Seat(lead.leads, teammate.name))
    ]
    return max(candidates)[1] if candidates else None


def agent_sighting(main: Sighting, conversation: Conversation, hook: ClaudeHook) -> Sighting:
    """An in-process teammate gives its name as its type. A subagent's id has no name in it."""
    if hook.agent_id is None:
        return main
    agent = replace(main, session=hook.agent_id, teammate=None, wanted=None, process=None, title=None)
    teammate = conversation.teammates.get(hook.agent_type or "")
    if conversation.leads and teammate and teammate.in_process and "-" in hook.agent_id:
        transcript = subagent_transcript(main.transcript or f"/{main.session}", hook.agent_id)
        return replace(agent, teammate=Seat(conversation.leads, teammate.name), transcript=transcript)
    return replace(agent, parent=main.session, transcript=None, title=hook.agent_type)
