"""Observations into events, by the same rules for every host. No I/O."""

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any, TypedDict

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import MAX_NAME
from agentwatchd.core.model.state import Member, Session
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions import prices
from agentwatchd.sessions.calls import read_call
from agentwatchd.sessions.endings import Request, TodoState, ending_of, read_request
from agentwatchd.sessions.errors import ProviderError, classify
from agentwatchd.sessions.resets import reset_time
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
    requests: MutableMapping[str, Request]  # What each session was last asked. Losing one does no harm.
    now: float
    at: float | None
    may_nudge: bool  # The reply can carry one.

    def events(self, observation: seen.Observation) -> Iterator[ev.Event]:
        session, to = self.session, self._address(self.session, observation.at)
        match observation:
            case seen.CallStarted(call, tool):
                yield ev.ToolStarted(**to, call=call[:MAX_NAME], tool=tool[:MAX_NAME])
            case seen.CallFinished(call, tool):
                facts, can_warn = read_call(self.key, observation)._asdict(), observation.takes_warning
                yield ev.ToolFinished(
                    **to, **facts, call=call[:MAX_NAME], tool=tool[:MAX_NAME], can_warn=can_warn
                )
            case seen.Step(empty, toolless):
                yield ev.Step(**to, empty=empty, toolless=toolless)
            case seen.Usage():
                yield self._usage(observation, to)
            case seen.Compacted():
                yield ev.Compacted(**to)
            case seen.Mode(planning, goal) if goal or planning not in (None, session.planning):
                yield ev.ModeChanged(**to, planning=planning, goal=goal)
            case seen.Output():
                yield ev.RuntimeActivity(**to)
            case seen.Prompt():
                yield self._prompt(observation, to)
            case seen.TurnOpened(sender):
                yield ev.TurnStarted(**to, origin=sender)
            case seen.Retrying(until, error):
                outcome, cause, reset_at = self._read(error, to) if error else ("failed", None, None)
                yield ev.ProviderWaiting(
                    **to, retry_at=until or reset_at, cause=cause if outcome == "rate_limited" else None
                )
            case seen.DialogOpened(kind, request):
                yield ev.InputRequested(**to, kind=kind, request=request[:MAX_NAME])
            case seen.DialogClosed(kind, request) if session.inputs:
                yield ev.InputResolved(**to, kind=kind, request=request[:MAX_NAME])
            case seen.Todos(items) if not session.parent and (todos := todo_list(items)) != session.todos:
                yield ev.TodosReplaced(**to, todos=todos)
            case seen.Stopped():
                yield self._stop(observation, to)
            case seen.Failed(error, host_resumes):
                outcome, cause, reset_at = self._read(error, to)
                yield ev.TurnSettled(
                    **to, outcome=outcome, cause=cause, retry_at=reset_at, host_resumes=host_resumes
                )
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
        if origin in ("host", "nudge"):
            return ev.TurnStarted(**to, origin=origin)
        request = self.requests[self.session.id] = read_request(prompt.text)
        return ev.TurnStarted(**to, origin=origin, stops=request.stops)

    def _stop(self, stop: seen.Stopped, to: _Address) -> ev.Event:
        if self.session.parent:
            return ev.TurnSettled(**to, background=stop.background)
        # Words that could not be read may have been a question.
        unread = stop.words is None and self.session.has_listener
        return ev.TurnSettled(
            **to,
            ending=self._ending(stop),
            background=stop.background,
            can_continue=stop.takes_nudge and self.may_nudge and not unread,
        )

    def _ending(self, stop: seen.Stopped) -> ev.Ending:
        if stop.asks or stop.words is None:
            return "needs_person" if stop.asks else "unclear"
        member, statuses = self.member, [todo.status for todo in self.session.todos]
        unstarted = statuses.count("pending")
        todos = TodoState(
            member.ticked, unstarted + statuses.count("in_progress"), unstarted, member.has_fresh_list
        )
        # An operator's nudge lifts a stop, and a restart must not.
        stops = self.session.stopped_by == "told_to_stop"
        request = self.requests.get(self.session.id, Request())._replace(stops=stops)
        return ending_of(stop.words, request, todos, self.session.worked)

    def _read(self, error: ProviderError, to: _Address) -> tuple[ev.TurnOutcome, str, float | None]:
        """Its outcome, its cause, and when a rate limit ends, reckoned from when the error came."""
        row = classify(error)
        if row.outcome != "rate_limited":
            return row.outcome, row.cause, None
        return row.outcome, row.cause, error.retry_at or reset_time(error.text[:4000], to["at"] or self.now)

    def _usage(self, usage: seen.Usage, to: _Address) -> ev.Event:
        cost = prices.estimate(usage) if usage.cost is None else usage.cost
        return ev.Usage(
            **to,
            model=usage.model[:MAX_NAME],
            input=usage.input,
            output=usage.output,
            cache_read=usage.cache_read,
            cache_write=usage.cache_write,
            cost=cost,
            estimated=usage.cost is None and cost is not None,
            cursor=usage.cursor,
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
