"""Observations into events, by the same rules for every host. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypedDict

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import MAX_NAME
from agentwatchd.core.model.state import Member, Session
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.digests import call_digest
from agentwatchd.sessions.errors import classify
from agentwatchd.sessions.questions import ends_on_question
from agentwatchd.sessions.todos import todo_list


class _Address(TypedDict):
    team: str
    member: str
    session: str
    at: float | None


@dataclass(slots=True)
class Interpreter:
    """For one report. Each observation's events are applied before the next is read."""

    member: Member
    session: Session
    key: bytes
    at: float | None
    may_nudge: bool  # The reply can carry one.

    def events(self, observation: seen.Observation) -> Iterator[ev.Event]:
        session, to = self.session, self._address(self.session, observation.at)
        match observation:
            case seen.CallStarted(call, tool):
                yield ev.ToolStarted(**to, call=call[:MAX_NAME], tool=tool[:MAX_NAME])
            case seen.CallFinished(call, tool):
                comparable = tool and not observation.waits
                digest = (
                    call_digest(self.key, tool, observation.input, observation.result) if comparable else None
                )
                yield ev.ToolFinished(**to, call=call[:MAX_NAME], tool=tool[:MAX_NAME], digest=digest)
            case seen.Step(empty):
                yield ev.Step(**to, empty=empty)
            case seen.Output():
                yield ev.RuntimeActivity(**to)
            case seen.Prompt():
                yield self._prompt(observation, to)
            case seen.TurnOpened(sender):
                yield ev.TurnStarted(**to, origin=sender)
            case seen.Retrying(until):
                yield ev.ProviderWaiting(**to, retry_at=until)
            case seen.DialogOpened(kind, request):
                yield ev.InputRequested(**to, kind=kind, request=request[:MAX_NAME])
            case seen.DialogClosed(kind, request) if session.inputs:
                yield ev.InputResolved(**to, kind=kind, request=request[:MAX_NAME])
            case seen.Todos(items) if not session.parent and (todos := todo_list(items)) != session.todos:
                yield ev.TodosReplaced(**to, todos=todos)
            case seen.Stopped():
                yield self._stop(observation, to)
            case seen.Failed(error):
                outcome = classify(error).outcome
                retry_at = error.retry_at if outcome == "rate_limited" else None
                yield ev.TurnSettled(**to, outcome=outcome, retry_at=retry_at)
            case seen.Interrupted(with_subagents):
                yield from self._subagent_ends("closed", to["at"]) if with_subagents else ()
                yield ev.TurnSettled(**to, outcome="interrupted")
            case seen.Ended(how):
                yield from self._end(how, to)
            case seen.Vanished():
                yield from self._end("lost" if session.turn_open else "closed", to)
            case seen.Feed(up):
                yield from self._feed(up)

    def _address(self, session: Session, at: float | None) -> _Address:
        team, at = self.member.team.name, self.at if at is None else at
        return {"team": team, "member": self.member.name, "session": session.id, "at": at}

    @property
    def _has_listener(self) -> bool:
        """A person types its prompts and reads its questions."""
        return not (self.session.headless or self.session.parent or self.session.teammate)

    def _prompt(self, prompt: seen.Prompt, to: _Address) -> ev.Event:
        origin = prompt.sender
        if prompt.is_ours:
            if self.session.turn_open:  # A nudge in a reply was journalled with its turn.
                return ev.RuntimeActivity(**to)
            origin = "nudge"
        elif self.session.parent:
            origin = "host"
        elif origin == "person" and self.session.headless:  # A script's, which refills no budget.
            origin = None
        return ev.TurnStarted(**to, origin=origin)

    def _stop(self, stop: seen.Stopped, to: _Address) -> ev.Event:
        # Words that could not be read may have been a question.
        unread = stop.words is None and self._has_listener
        return ev.TurnSettled(
            **to,
            background=stop.background,
            asked=self._has_listener and (stop.asks or ends_on_question(stop.words or "")),
            can_continue=stop.takes_nudge and self.may_nudge and not (self.session.parent or unread),
        )

    def _end(self, how: seen.Exit, to: _Address) -> Iterator[ev.Event]:
        yield from self._subagent_ends(how, to["at"])
        yield from self._feed(up=True)
        yield ev.SessionEnded(**to, outcome=how)

    def _subagent_ends(self, how: seen.Exit, at: float | None) -> Iterator[ev.Event]:
        for each in reversed(self.member.sessions.values()):
            if each.top == self.session.id != each.id and not each.ended:
                yield ev.SessionEnded(**self._address(each, at), outcome=how)

    def _feed(self, up: bool) -> Iterator[ev.Event]:
        member = self.member
        if self.session is member.root and up != (member.blind_since is None):
            kind: Any = ev.FeedRestored if up else ev.FeedLost
            yield kind(team=member.team.name, member=member.name)
