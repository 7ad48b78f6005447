"""One hook: find its conversation and its agent, journal its events, and answer it."""

import time
from dataclasses import dataclass, field

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.state import Session
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.hosts.base import HostContext
from agentwatchd.hosts.claude.agenda import agenda_events
from agentwatchd.hosts.claude.conversation import Conversation, Recent, is_in_process
from agentwatchd.hosts.claude.follower import Follower
from agentwatchd.hosts.claude.layout import TEAM_NAME
from agentwatchd.hosts.claude.payload import Hook
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.claude.seating import agent_sighting, pane_seat
from agentwatchd.hosts.claude.silences import GRACE
from agentwatchd.hosts.claude.spec import TOOL_HOOKS
from agentwatchd.hosts.claude.tasks import TASK_TOOLS, follow_call
from agentwatchd.hosts.claude.translate import Situation, origin_of, translate
from agentwatchd.hosts.directory import Seat, Sighting, Who, who_is
from agentwatchd.hosts.hooks import HookOrigin
from agentwatchd.hosts.journalled import find_session, stamped
from agentwatchd.journal.transaction import Receipt, Transaction

_SIGNS_OF_LIFE = ("SessionStart", "UserPromptSubmit", "PreToolUse")
REPLY_WAIT = 0.9  # After this the forwarder has given up, and would drop a nudge in the reply.


@dataclass
class Intake:
    context: HostContext
    roster: Roster
    follower: Follower | None
    callers: Recent[str, str] = field(
        default_factory=Recent
    )  # The session behind each call of our MCP tools.
    _vacated: Recent[int, Seat] = field(default_factory=Recent)  # By process, for the session after `/clear`.

    def take(self, tx: Transaction, hook: Hook, origin: HookOrigin, at: float | None) -> Receipt:
        known = find_session(tx.world, hook.session_id)
        if known is None and not (origin.run or self.context.covers(hook.cwd)):
            return Receipt()
        if hook.event == "SessionEnd":
            return self._end(tx, hook, origin)
        if hook.event == "Notification":
            return self._notification(tx, hook)
        if known and known[1].ended and (hook.agent_id or hook.event not in _SIGNS_OF_LIFE):
            successor = self.roster.lead_of(known[0].team.name)
            if successor is None or hook.agent_id is None:
                return Receipt()
            hook = hook.model_copy(update={"session_id": successor.id})  # An agent that outlived a `/clear`.
            known = find_session(tx.world, successor.id)
        conversation = self._conversation(tx, hook, origin)
        # Most hooks come from tools, and change no file of ours.
        uses_files = hook.event not in TOOL_HOOKS or find_session(tx.world, hook.session) is None
        uses_files |= self._remember(conversation, hook) or at is not None
        if self.follower and uses_files:
            self.follower.read(conversation)
            self.follower.look_soon(conversation, GRACE)
        main = self._sighting(conversation, hook, origin)
        self._introduce(tx, conversation, hook, main, known[1] if known else None)
        if uses_files:
            tx.ingest(list(agenda_events(tx.world, conversation)))
        sighting = agent_sighting(main, conversation, hook)
        can_continue = origin.run is not None and hook.event == "Stop" and origin.age < REPLY_WAIT

        def events(who: Who) -> list[ev.Event]:
            return stamped(self._events(tx, conversation, hook, sighting, who, can_continue), at)

        return self.context.directory.report_in(tx, sighting, events)

    def _conversation(self, tx: Transaction, hook: Hook, origin: HookOrigin) -> Conversation:
        conversation = self.roster.conversations.get(hook.session_id)
        if conversation is None:
            conversation = Conversation(hook.session_id, prompted_at=time.time() - GRACE)
            if self.follower:
                conversation.transcript = self.follower.layout.transcript(hook.transcript_path)
                for lead in self.roster.conversations.values() if hook.agent_type else ():
                    if lead.config:
                        lead.config.refresh()
                seat = pane_seat(tx.world, self.roster, hook, origin)
                if seat and TEAM_NAME.fullmatch(seat.team):
                    conversation.team, conversation.pane_teammate = seat
        self.roster.conversations[hook.session_id] = conversation
        conversation.pid = origin.pid or conversation.pid
        return conversation

    def _remember(self, conversation: Conversation, hook: Hook) -> bool:
        """Returns whether the hook changed tasks."""
        if hook.permission_mode and not hook.agent_id:
            conversation.permission_mode = hook.permission_mode
        if hook.event == "PreToolUse" and hook.tool_name.startswith(f"mcp__{SERVER_NAME}__"):
            self.callers[hook.tool_use_id] = hook.session
        if hook.event in ("PostToolUse", "PostToolUseFailure"):
            conversation.finished_calls[hook.tool_use_id] = None
        if hook.event != "PostToolUse":
            return False
        answer = hook.tool_response if isinstance(hook.tool_response, dict) else {}
        if job := answer.get("backgroundTaskId") or answer.get("agentId"):
            conversation.job_owners[str(job)[:100]] = hook.session
        writes_todos = hook.tool_name == "TodoWrite"
        shared_list = conversation.pane_teammate and not writes_todos
        if hook.tool_name not in TASK_TOOLS or shared_list or (writes_todos and hook.agent_id):
            return False
        conversation.called_tasks, conversation.writes_todos = conversation.called_tasks or {}, writes_todos
        follow_call(conversation.called_tasks, hook)
        return True

    def _sighting(self, conversation: Conversation, hook: Hook, origin: HookOrigin) -> Sighting:
        team, name, status = conversation.team, conversation.pane_teammate, conversation.status
        return Sighting(
            "claude",
            hook.session_id,
            cwd=hook.cwd,
            transcript=hook.transcript_path,
            headless=bool(origin.run or (status and status.headless)),
            run=origin.run,
            seat=Seat(team, name) if team and name else None,
            wanted=self._vacated.pop(origin.pid or 0, None) or origin.wanted,
        )

    def _introduce(
        self, tx: Transaction, conversation: Conversation, hook: Hook, main: Sighting, known: Session | None
    ) -> None:
        starts = hook.event == "SessionStart" and hook.source != "compact"
        if known and not (starts or known.ended):
            return

        def events(who: Who) -> list[ev.Event]:
            again = ev.SessionStarted(
                **who,
                host="claude",
                cwd=main.cwd,
                transcript=main.transcript,
                headless=main.headless,
                run=main.run,
            )
            return [again] if known else []

        self.context.directory.report_in(tx, main, events)
        if (found := find_session(tx.world, hook.session_id)) is None:
            return
        member, session = found
        if known is None and conversation.called_tasks is None and member.todos:
            conversation.called_tasks = {}  # Those are its predecessor's.
        ending = self.follower.ending_of(session) if self.follower and hook.source == "resume" else None
        if ending and not main.headless and (ending.asked or ending.outcome == "interrupted"):
            who = who_is(member, session.id)
            tx.ingest([ev.TurnSettled(**who, outcome=ending.outcome or "completed", asked=ending.asked)])

    def _events(
        self,
        tx: Transaction,
        conversation: Conversation,
        hook: Hook,
        sighting: Sighting,
        who: Who,
        can_continue: bool,
    ) -> list[ev.Event]:
        found = find_session(tx.world, hook.session)
        session = found[1] if found else Session(hook.session, hook.session, parent=sighting.parent)
        headless = sighting.headless or session.headless
        events: list[ev.Event] = []
        typed: ev.Origin | None = None
        if hook.event == "UserPromptSubmit":
            typed = None if headless else _typed(conversation, hook, time.time())
            anew = conversation.prompt_id not in (None, hook.prompt_id) and not headless
            conversation.prompt_id = hook.prompt_id
            if anew and session.turn_open and origin_of(hook.prompt, typed) != "person":
                events.append(self._lost_ending(who, session))
        owners = conversation.job_owners if hook.background_tasks and conversation.teammates else {}
        situation = Situation(
            self.context.digest,
            turn_open=session.turn_open,
            inputs=session.inputs,
            subagent=session.parent is not None,
            attended=not (headless or hook.agent_id or conversation.pane_teammate),
            typed=typed,
            woken_by=self.roster.woken_by(hook.session),
            can_continue=can_continue,
            finished_calls=conversation.finished_calls,
            others_jobs={job for job, owner in owners.items() if _is_another_member(tx, owner, who)},
        )
        events += translate(hook, who, situation)
        for call in hook.tool_calls:
            conversation.finished_calls.pop(call.tool_use_id, None)
        self.roster.notice_turns(events)
        return events

    def _lost_ending(self, who: Who, session: Session) -> ev.TurnSettled:
        """The host opens a new turn, and the last never ended: Esc, unless we missed its Stop."""
        ending = self.follower.ending_of(session) if self.follower else None
        if ending and ending.outcome and ending.at > (session.previous_event_at or 0):
            return ev.TurnSettled(**who, outcome=ending.outcome, asked=ending.asked)
        return ev.TurnSettled(**who, outcome="interrupted")

    def _notification(self, tx: Transaction, hook: Hook) -> Receipt:
        """A pane teammate's permission request is told only to its lead, in a sentence."""
        lead = self.roster.conversations.get(hook.session_id)
        name = hook.message.partition(" needs ")[0][:200]
        member = tx.world.member(lead.leads or "", name) if lead else None
        if hook.notification_type != "worker_permission_prompt" or member is None or member.root is None:
            return Receipt()
        if is_in_process(member.root) or not member.root.turn_open:
            return Receipt()
        return tx.ingest([ev.InputRequested(**who_is(member, member.root.id))])

    def _end(self, tx: Transaction, hook: Hook, origin: HookOrigin) -> Receipt:
        conversation = self.roster.conversations.get(hook.session_id) or Conversation(hook.session_id)
        goes_on = hook.reason in ("clear", "resume")
        if hook.reason == "clear" and origin.pid and (member := tx.world.member_of_session(hook.session_id)):
            self._vacated[origin.pid] = Seat(member.team.name, member.name)
        if self.follower:
            self.follower.look_soon(conversation)
        return tx.ingest(self.roster.end(tx.world, conversation, "closed", disband=not goes_on))


def _typed(conversation: Conversation, hook: Hook, now: float) -> ev.Origin:
    """Schedules and other sessions submit plain text too. In doubt it is a person, who is then left alone."""
    prompted_at = conversation.status.prompted_at if conversation.status else None
    if origin_of(hook.prompt, None):
        return "host"
    if prompted_at is not None and prompted_at <= conversation.prompted_at:
        conversation.untyped_prompt_at = now
        return "host"
    conversation.prompted_at = now
    return "person"


def _is_another_member(tx: Transaction, session_id: str, who: Who) -> bool:
    member = tx.world.member_of_session(session_id)
    return member is not None and (member.team.name, member.name) != (who["team"], who["member"])
