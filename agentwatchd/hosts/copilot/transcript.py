"""What the rows of Copilot CLI's `events.jsonl` show. No I/O. Lists of rows come newest first."""

import re
from collections.abc import Iterator
from itertools import takewhile

from agentwatchd.core.model.events import Origin
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.files.following import RowReader, counts, time_of

_PROMPTED = "userPromptSubmitted"  # Its `user.message` is written only when every hook has answered.
_STOPPED, _ANSWERED = "agentStop", "permission.completed"
_MILESTONES = (
    _PROMPTED,
    _STOPPED,
    "user.message",
    "assistant.turn_start",
    "assistant.message",
    "permission.requested",
    "session.error",
    "abort",
)
_HOSTS_OWN_PROMPTS = ("<system_notification>", "You have not yet marked the task as complete")


def _news_in(row: Json) -> Iterator[seen.Observation]:
    match row.get("type"), row.get("data"):
        case "session.usage_record", {"usage": dict(usage)}:
            yield _usage(usage)
        case "session.compaction_complete", dict(data):
            if isinstance(spent := data.get("compactionTokensUsed"), dict):
                yield _usage(spent)
            if data.get("success"):
                yield seen.Compacted()
        case "session.mode_changed", {"newMode": mode} if not row.get("agentId"):
            yield seen.Mode(planning=mode == "plan")
        case "user.message", dict(data) if not row.get("agentId"):
            yield seen.Mode(planning=data.get("agentMode") == "plan")


ROW_READER = RowReader(
    re.compile(rb'"(?:session\.(?:usage_record|compaction_complete|mode_changed)|user\.message)"'), _news_in
)


def _usage(usage: Json) -> seen.Usage:
    """Its `cost` is a billing multiplier, not money."""
    asked, said, read, written = counts(
        usage, "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"
    )
    return seen.Usage(str(usage.get("model")), max(asked - read - written, 0), said, read, written)


def prompt(text: str) -> seen.Prompt:
    sender: Origin = "host" if text.startswith(_HOSTS_OWN_PROMPTS) else "person"
    if text.startswith("[[PLAN]]"):  # Copilot wraps the request in words of its own.
        text = text.partition("My request: ")[2] or text
    return seen.Prompt(text, sender)


def turn_end(rows: list[Json], since: float) -> seen.Observation | None:
    """How the last turn ended, if that was not before `since`."""
    kind, row = _latest(rows)
    if time_of(row) < since:
        return None
    if kind == "abort":
        return seen.Interrupted(with_subagents=True)
    if kind == "session.error":
        data = row["data"]
        code = " ".join(str(data.get(key) or "") for key in ("errorType", "errorCode")).strip()
        status = int(given) if (given := str(data.get("statusCode"))[:3]).isdecimal() else None
        return seen.Failed(ProviderError(str(data.get("message", "")), code, status))
    return seen.Stopped(_last_words(rows)) if kind == _STOPPED else None


def was_answered(rows: list[Json]) -> bool:
    return _latest(rows)[0] == _ANSWERED


def _last_turn(rows: list[Json]) -> Iterator[Json]:
    own = (row for row in rows if not row.get("agentId"))
    return takewhile(lambda row: row.get("type") != "user.message", own)


def _last_words(rows: list[Json]) -> str:
    match next((row.get("data") for row in _last_turn(rows) if row.get("type") == "assistant.message"), None):
        case {"toolRequests": [{"name": "task_complete", "arguments": {"summary": str(words)}}]}:
            return words
        case {"content": str(words)}:
            return words
    return ""


def retell(rows: list[Json], since: float, todos: seen.Todos) -> Iterator[seen.Observation]:
    """A session that went on unwatched: its last turn, if that began after `since`."""
    own = [row for row in rows if not row.get("agentId") and isinstance(row.get("data"), dict)]
    opening = next((row for row in own if row.get("type") in ("user.message", "session.resume")), None)
    if opening and time_of(opening) <= since:
        return
    yield seen.Started(resumed=opening is not None and opening["type"] == "session.resume")
    calls = [row["data"] for row in _last_turn(own) if row.get("type") == "tool.execution_complete"]
    kept_its_list = any(row["data"].get("toolName") == "sql" for row in _last_turn(own))
    if not kept_its_list:
        yield todos
    if opening and opening["type"] == "session.resume":
        return
    if opening:
        yield prompt(str(opening["data"].get("content") or _HOSTS_OWN_PROMPTS[0]))
        yield from _news_in(opening)
    else:  # The turn is longer than the rows that were read.
        yield seen.TurnOpened(None)
    if calls:
        yield seen.CallFinished(str(calls[0].get("toolCallId") or "call"))
    if kept_its_list:
        yield todos
    if end := turn_end(rows, since):
        yield end


def _latest(rows: list[Json]) -> tuple[str, Json]:
    """The main agent's last milestone. Esc at a dialog writes `abort` and the answer in either order."""
    answered = False
    for row in rows:
        kind, data = row.get("type"), row.get("data")
        if kind == "hook.start" and isinstance(data, dict):
            kind = data.get("hookType")
        if kind == _ANSWERED:
            answered = True
        elif kind in _MILESTONES and isinstance(data, dict):
            if row.get("agentId") and kind != "permission.requested":
                continue
            return (_ANSWERED if answered and kind == "permission.requested" else kind), row
    return "", {}
