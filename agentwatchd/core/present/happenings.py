"""A journalled event in words, for a member's log and timeline. `records` words the decisions."""

from collections.abc import Callable
from typing import NamedTuple

from agentwatchd.core.model.events import Ending, TurnOutcome
from agentwatchd.core.model.spend import Spend
from agentwatchd.core.present.records import Record
from agentwatchd.core.present.words import Tone, counted, spend_in_words, todos_in_words

_ORIGINS = {"person": "By a person", "nudge": "By a nudge", "host": "By its host"}
_OUTCOMES: dict[TurnOutcome, tuple[str, Tone]] = {
    "completed": ("Turn ended", "good"),
    "interrupted": ("Turn interrupted", "quiet"),
    "rate_limited": ("Turn hit a rate limit", "warn"),
    "failed": ("Turn failed", "bad"),
    "fatal": ("Turn failed for good", "bad"),
}
_ENDINGS: dict[Ending, str] = {
    "announces": "as it was about to do more",
    "progress": "with a part of the work done",
    "offers": "asking whether to go on",
    "unclear": "without saying whether work is left",
    "done": "saying that it is done",
    "needs_person": "waiting for a person",
    "degenerate": "on a garbled reply",
}


class Happening(NamedTuple):
    title: str
    why: str | None = None
    tone: Tone | None = None
    ends: float | None = None  # When it is to end, for the reader to show on its own clock.
    wait: str | None = None  # The wait that it begins.


def happening(event: Record) -> Happening:
    words = _WORDS.get(event["type"])
    return words(event) if words else Happening(_plain(event["type"]))


def _plain(code_name: str | None) -> str:
    return (code_name or "").replace("_", " ").capitalize()


def _turn_end(event: Record) -> Happening:
    outcome, jobs = event.get("outcome", "completed"), event.get("background")
    title, tone = _OUTCOMES[outcome]
    facts = (
        _ENDINGS[event["ending"]] if event.get("ending") else event.get("asked") and "on a question",
        jobs and f"{counted(jobs, 'job')} left running",
        event.get("cause"),
    )
    wait = {"rate_limited": "Rate-limited", "failed": "Stopped by an error"}.get(outcome)
    return Happening(title, _plain(", ".join(filter(None, facts))), tone, event.get("retry_at"), wait)


def _provider_wait(event: Record) -> Happening:
    title = "Rate-limited" if event.get("cause") else "Waiting for its provider"
    return Happening(title, None, "warn", event.get("retry_at"), title)


def _asking(event: Record) -> Happening:
    if event.get("kind") == "question":
        return Happening("Asked a question", tone="warn", wait="Waiting for an answer")
    return Happening("Asked for permission", tone="warn", wait="Waiting for a permission")


def _usage(event: Record) -> Happening:
    tokens = {kind: event.get(kind, 0) for kind in ("input", "output", "cache_read", "cache_write")}
    cost = event.get("cost")
    spend = Spend(**tokens, cost=cost or 0, estimated=bool(event.get("estimated")), unpriced=cost is None)
    return Happening("Model call", ": ".join(filter(None, (event.get("model"), spend_in_words(spend)))))


def _todos(event: Record) -> Happening:
    return Happening("Todo list changed", todos_in_words(event["todos"]))


def _mode(event: Record) -> Happening:
    planning = {True: "plan mode on", False: "plan mode off", None: ""}[event.get("planning")]
    goal = event.get("goal") and f"goal: {event['goal']}"
    return Happening("Mode changed", _plain(", ".join(filter(None, (planning, goal)))))


_WORDS: dict[str, Callable[[Record], Happening]] = {
    "session_started": lambda event: Happening(
        "Subagent started" if event.get("parent") else "Session started", event.get("cwd")
    ),
    "session_ended": lambda event: (
        Happening("Session lost", tone="bad")
        if event.get("outcome") == "lost"
        else Happening("Session closed")
    ),
    "turn_started": lambda event: Happening("Turn started", _ORIGINS.get(event.get("origin", ""))),
    "turn_settled": _turn_end,
    "step": lambda event: Happening("Step", "Without a model call" if event.get("empty") else None),
    "tool_started": lambda event: Happening("Tool started", event.get("tool")),
    "tool_finished": lambda event: Happening(
        "Tool failed" if event.get("failure") else "Tool finished", event.get("tool")
    ),
    "runtime_activity": lambda _: Happening("Output"),
    "provider_waiting": _provider_wait,
    "input_requested": _asking,
    "input_resolved": lambda _: Happening("Got its answer"),
    "usage": _usage,
    "todos_replaced": _todos,
    "mode_changed": _mode,
    "member_joined": lambda event: Happening("Joined the team", "As its lead" if event.get("lead") else None),
    "member_left": lambda _: Happening("Left the team"),
    "report": lambda event: Happening("Sent a report", _plain(event["state"])),
    "nudge_requested": lambda _: Happening("Nudge queued", "By an operator", "info", wait="Nudge queued"),
    "paused": lambda event: Happening(
        "Paused", None if event.get("until") else "Until resumed", ends=event.get("until")
    ),
    "keep_going": lambda event: Happening(f"Keep going turned {'on' if event.get('terms') else 'off'}"),
}
