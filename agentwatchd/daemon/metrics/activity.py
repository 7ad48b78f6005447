"""What has happened since the start, counted after each commit and each attempt to deliver."""

from typing import get_args

from agentwatchd.core.model import decisions as de
from agentwatchd.core.model.events import Ending, Event, TurnSettled, Usage
from agentwatchd.core.model.traits import GENERIC
from agentwatchd.core.rules.activation import MESSAGE_REASONS
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.core.rules.jobs import NEWS
from agentwatchd.core.rules.trips import TRIPS
from agentwatchd.daemon.metrics.series import NONE, SHADOW, Shelf
from agentwatchd.dispatch.attempt import Failed, Finished, Result
from agentwatchd.hosts.catalog import TRAITS
from agentwatchd.journal.engine import Engine, Round
from agentwatchd.journal.outbox import HaltOrder, Message

_ROUND_BUCKETS = (
    0.0001,
    0.00025,
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1,
    2.5,
    10,
)
_DELIVERY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_KINDS = ("nudge", "halt")
_TOKENS = ("input", "output", "cache_read", "cache_write")


class Activity:
    def __init__(self, shelf: Shelf, engine: Engine) -> None:
        self._clock = engine.clock
        # The record of a delivery does not repeat its nudge's reason.
        waiting = (entry.message for entry in engine.memory.outbox.entries.values())
        self._reasons = {each.id: each.reason for each in waiting if not isinstance(each, HaltOrder)}
        self._events = shelf.counter(
            "events",
            "Events stored, by their member's host",
            host=(*TRAITS, GENERIC, NONE),
            type=(kind.model_fields["type"].default for kind in get_args(Event)),
        )
        self._stalls = shelf.counter(
            "stalls", "Stall marks set or made stronger", trigger=get_args(de.Trigger)
        )
        self._reports = shelf.counter("reports", "Members' reports", outcome=("accepted", "refused"))
        self._nudges = shelf.counter(
            "nudges",
            "Nudges and notices to leads, by how they ended",
            reason=MESSAGE_REASONS,
            outcome=(*get_args(de.Outcome), "shadow"),
        )
        self._trips = shelf.counter("trips", "Trips of a circuit breaker", reason=TRIPS, shadow=SHADOW)
        self._escalations = shelf.counter(
            "escalations", "Escalations raised, trips apart", reason=ESCALATIONS, shadow=SHADOW
        )
        self._endings = shelf.counter("turn_endings", "Turns, by how they ended", ending=get_args(Ending))
        self._warnings = shelf.counter("loop_warnings", "Warnings to agents that are close to a halt")
        self._checks = shelf.counter("checks", "Runs of a job's check", outcome=get_args(de.CheckOutcome))
        self._news = shelf.counter("news", "Ends of jobs, and other news", reason=NEWS, shadow=SHADOW)
        hosts = (*TRAITS, GENERIC)
        self._tokens = shelf.counter("tokens", "Tokens of model calls", host=hosts, kind=_TOKENS)
        self._cost = shelf.counter(
            "cost_dollars", "Cost of model calls", host=hosts, basis=("reported", "estimated")
        )
        self._unpriced = shelf.counter("unpriced_calls", "Model calls whose cost is unknown", host=hosts)
        self._failures = shelf.counter("delivery_failures", "Attempts to deliver that failed", kind=_KINDS)
        self._delivery = shelf.histogram(
            "delivery_seconds",
            "From a decision to its delivery, with retries",
            _DELIVERY_BUCKETS,
            kind=_KINDS,
        )
        self._evaluation = shelf.histogram(
            "evaluation_seconds", "Time to run the rules over one commit's events", _ROUND_BUCKETS
        )[()]
        self._commit = shelf.histogram("commit_seconds", "Time to write and sync one commit", _ROUND_BUCKETS)[
            ()
        ]

    def count_round(self, done: Round) -> None:
        tx, events = done.transaction, self._events
        if not tx.changes.records:
            return
        self._evaluation.observe(done.evaluation_seconds)
        self._commit.observe(done.commit_seconds)
        for event, member in tx.events:
            events[member.host if member else NONE, event.type] += 1
            if type(event) is Usage and member:
                self._count_usage(event, member.host)
            elif type(event) is TurnSettled and event.ending:
                self._endings[event.ending,] += 1
        for decision in tx.decisions:
            self._count_decision(decision)

    def _count_usage(self, usage: Usage, host: str) -> None:
        for kind in _TOKENS:
            self._tokens[host, kind] += getattr(usage, kind)
        if usage.cost is None:
            self._unpriced[host,] += 1
        else:
            self._cost[host, "estimated" if usage.estimated else "reported"] += usage.cost

    def _count_decision(self, decision: de.Decision) -> None:
        match decision:
            case de.Stall():
                self._stalls[decision.reason,] += 1
            case de.Accept():
                self._reports["accepted",] += 1
            case de.Refuse():
                self._reports["refused",] += 1
            case de.Nudge(shadow=True):
                self._nudges[decision.reason, "shadow"] += 1
            case de.Nudge() | de.Notice():
                self._reasons[decision.id] = decision.reason
            case de.Delivery() if reason := self._reasons.pop(decision.id, None):
                self._nudges[reason, decision.outcome] += 1
            case de.Trip():
                self._trips[decision.reason, SHADOW[decision.shadow]] += 1
            case de.Warn():
                self._warnings[()] += 1
            case de.Checked():
                self._checks[decision.outcome,] += 1
            case de.News():
                self._news[decision.reason, SHADOW[decision.shadow]] += 1
            case de.Escalate():
                self._escalations[decision.reason, SHADOW[decision.shadow]] += 1

    def count_attempt(self, message: Message, result: Result, _seconds: float) -> None:
        kind = ("halt" if isinstance(message, HaltOrder) else "nudge",)
        if isinstance(result, Failed):
            self._failures[kind] += 1
        elif isinstance(result, Finished) and result.outcome == "delivered":
            self._delivery[kind].observe(max(self._clock.now() - message.at, 0))
