"""One hook: find its conversation and its agent, read the files that it bears on, and say what it shows."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from agentwatchd.core.model.events import Origin, ProcessId
from agentwatchd.hosts.claude import processes
from agentwatchd.hosts.claude.agenda import agenda_updates
from agentwatchd.hosts.claude.conversation import Conversation, is_in_process, transcript_of
from agentwatchd.hosts.claude.follower import Follower
from agentwatchd.hosts.claude.layout import TEAM_NAME
from agentwatchd.hosts.claude.payload import ClaudeHook
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.claude.silences import GRACE
from agentwatchd.hosts.claude.spec import TOOL_HOOKS, TRAITS
from agentwatchd.hosts.claude.tasks import TASK_TOOLS, follow_call
from agentwatchd.hosts.claude.teammates import agent_sighting, pane_seat
from agentwatchd.hosts.claude.transcript import LastRow, last_row
from agentwatchd.hosts.claude.translate import Situation, is_from_our_waiter, is_from_the_host, translate
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.files.transcripts import read_tail
from agentwatchd.sessions.hooks import Arrival
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report, Sighting, Translate, Update
from agentwatchd.sessions.view import Seat, SessionView

_SIGNS_OF_LIFE = ("SessionStart", "UserPromptSubmit", "PreToolUse")


@dataclass
class Intake:
    roster: Roster
    follower: Follower | None
    callers: Recent[str, str] = field(default_factory=Recent)  # The session behind each of our MCP calls.
    _vacated: Recent[int, Seat] = field(default_factory=Recent)  # By process, for the session after `/clear`.

    def take(self, hook: ClaudeHook, arrival: Arrival, process: ProcessId | None) -> Iterable[Update]:
        tracker, origin = self.roster.tracker, arrival.origin
        known = tracker.session(hook.session_id)
        if hook.event == "SessionEnd":
            return self._end(hook, origin, known)
        if hook.event == "Notification":
            return self._notification(hook)
        is_over = known and known.ended and hook.session_id not in self.roster.conversations
        if known and is_over and (hook.agent_id or hook.event not in _SIGNS_OF_LIFE):
            successor = self.roster.lead_of(known.seat.team)
            if successor is None or hook.agent_id is None:
                return ()
            hook = hook.model_copy(update={"session_id": successor.id})  # An agent that outlived a `/clear`.

        conversation = self._conversation(hook, origin)
        if hook.event == "SessionStart" and hook.source != "compact":
            conversation.started_at = time.time() - origin.age
        # Most hooks come from tools, and change no file of ours.
        uses_files = (
            self._remember(conversation, hook) or hook.event not in TOOL_HOOKS or arrival.at is not None
        )
        uses_files |= bool(is_over) or (tracker.session(hook.agent_id) if hook.agent_id else known) is None
        if self.follower and uses_files:
            self.follower.read(conversation)
            self.follower.look_soon(conversation, 0 if conversation.is_limited else GRACE)
        main = self._sighting(conversation, hook, origin, process)
        opening = list(self._opening(hook))
        own = arrival.report(agent_sighting(main, conversation, hook), self._translation(conversation, hook))

        def updates() -> Iterator[Update]:
            if uses_files:
                yield Report(main, opening)
                yield from agenda_updates(tracker.session(main.session), conversation)
            yield own

        return updates()

    def _conversation(self, hook: ClaudeHook, origin: HookOrigin) -> Conversation:
        conversation = self.roster.conversations.get(hook.session_id)
        if conversation is None:
            conversation = Conversation(hook.session_id, prompted_at=time.time() - GRACE)
            if self.follower:
                conversation.transcript = self.follower.layout.transcript(hook.transcript_path)
                seat = pane_seat(self.roster, hook, origin)
                if seat and TEAM_NAME.fullmatch(seat.team):
                    conversation.team, conversation.pane_teammate = seat
        self.roster.conversations[hook.session_id] = conversation
        conversation.pid = origin.pid or conversation.pid
        return conversation

    def _remember(self, conversation: Conversation, hook: ClaudeHook) -> bool:
        """Returns whether the hook changed tasks."""
        if hook.permission_mode and not hook.agent_id:
            conversation.note_mode(hook.permission_mode)
        if hook.event in ("UserPromptSubmit", "Stop", "StopFailure") and not hook.agent_id:
            conversation.is_limited = hook.error == "rate_limit"
        if hook.event == "PreToolUse" and hook.tool_name.startswith(TRAITS.tool_prefix):
            self.callers[hook.tool_use_id] = hook.session
        if hook.event in ("PostToolUse", "PostToolUseFailure"):
            conversation.finished_calls[hook.tool_use_id] = None
        for call in (hook, *hook.tool_calls):
            if job := call.background_job:
                conversation.job_owners[job] = hook.session
        if hook.event != "PostToolUse":
            return False
        writes_todos = hook.tool_name == "TodoWrite"
        shared_list = conversation.pane_teammate and not writes_todos
        if hook.tool_name not in TASK_TOOLS or shared_list or (writes_todos and hook.agent_id):
            return False
        conversation.called_tasks, conversation.writes_todos = conversation.called_tasks or {}, writes_todos
        follow_call(conversation.called_tasks, hook)
        return True

    def _sighting(
        self, conversation: Conversation, hook: ClaudeHook, origin: HookOrigin, process: ProcessId | None
    ) -> Sighting:
        team, name, status = conversation.team, conversation.pane_teammate, conversation.status
        return Sighting(
            hook.session_id,
            cwd=hook.cwd,
            transcript=hook.transcript_path,
            headless=True if origin.run else status.headless if status else None,
            run=origin.run,
            process=processes.process_of(conversation) or process,
            title=status.name if status else None,
            teammate=Seat(team, name) if team and name else None,
            wanted=self._vacated.pop(origin.pid or 0, None) or origin.wanted,
        )

    def _opening(self, hook: ClaudeHook) -> Iterator[seen.Observation]:
        if hook.event != "SessionStart" or hook.source == "compact":
            yield from [seen.Alive()] if hook.event in _SIGNS_OF_LIFE and not hook.agent_id else ()
            return
        yield seen.Started(resumed=hook.source == "resume")

    def _translation(self, conversation: Conversation, hook: ClaudeHook) -> Translate:
        sender: Origin = "person"
        is_new_turn, last = False, None
        if hook.event == "UserPromptSubmit":
            sender = _sender(conversation, hook, time.time())
            is_new_turn = conversation.prompt_id not in (None, hook.prompt_id) and sender != "person"
            conversation.prompt_id, last = hook.prompt_id, self._last_row(hook) if is_new_turn else None

        def observations(session: SessionView) -> Iterator[seen.Observation]:
            if is_new_turn and session.turn_open and not session.headless:
                # The last turn never ended: Esc, unless we missed its Stop.
                yield last.end if last and last.end and last.at > session.heard_at else seen.Interrupted()
            situation = Situation(
                sender,
                self.roster.woken_by(session.id),
                conversation.finished_calls,
                self._others_jobs(conversation, session) if hook.background_tasks else (),
            )
            yield from self.roster.noticing_turns(session.id, translate(hook, session, situation))
            for call in hook.tool_calls:
                conversation.finished_calls.pop(call.tool_use_id, None)

        return observations

    def _others_jobs(self, conversation: Conversation, session: SessionView) -> set[str]:
        owners = conversation.job_owners if conversation.teammates else {}
        found = ((job, self.roster.tracker.session(owner)) for job, owner in owners.items())
        return {job for job, owner in found if owner and owner.seat != session.seat}

    def _last_row(self, hook: ClaudeHook) -> LastRow | None:
        return self.follower.last_row(hook.transcript_path) if self.follower else None

    def _notification(self, hook: ClaudeHook) -> list[Update]:
        """A pane teammate's permission request is told only to its lead, in a sentence."""
        lead = self.roster.conversations.get(hook.session_id)
        if hook.notification_type != "worker_permission_prompt" or not (lead and lead.leads):
            return []
        teammate = self.roster.tracker.root_at(Seat(lead.leads, hook.message.partition(" needs ")[0][:200]))
        if teammate is None or is_in_process(teammate) or not teammate.turn_open:
            return []
        return [Report(teammate.id, [seen.DialogOpened()])]

    def _end(self, hook: ClaudeHook, origin: HookOrigin, known: SessionView | None) -> list[Update]:
        conversation = self.roster.conversations.get(hook.session_id) or Conversation(hook.session_id)
        if hook.reason == "clear" and origin.pid and known:
            self._vacated[origin.pid] = known.seat
        if self.follower:
            self.follower.look_soon(conversation)
        ends = self.roster.end(conversation, "closed", disband=hook.reason not in ("clear", "resume"))
        return [*self._last_failure(known, conversation), *ends] if known and known.headless else ends

    def _last_failure(self, session: SessionView, conversation: Conversation) -> Iterator[Report]:
        """`claude -p` exits without waiting for StopFailure, which also lacks the exact end of a limit."""
        if session.turn_open or conversation.is_limited:
            layout = self.follower.layout if self.follower else None
            last = last_row(read_tail(transcript_of(session, session, layout)))
            if last and isinstance(last.end, seen.Failed):
                yield Report(session.id, [last.end])


def _sender(conversation: Conversation, hook: ClaudeHook, now: float) -> Origin:
    """Schedules and other sessions submit plain text too. In doubt it is a person, who is then left alone."""
    status = conversation.status
    if is_from_our_waiter(hook.prompt):
        return "nudge"
    if is_from_the_host(hook.prompt) or seen.Prompt(hook.prompt).is_ours:
        return "host"
    if (
        status
        and not status.headless
        and status.prompted_at
        and status.prompted_at <= conversation.prompted_at
    ):
        conversation.untyped_prompt_at = now
        return "host"
    conversation.prompted_at = now
    return "person"
