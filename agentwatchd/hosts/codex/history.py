"""A past rollout as the observations that the app-server would have given."""

import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from agentwatchd.hosts.codex.spend import usage_of
from agentwatchd.hosts.codex.wire import RateLimits, Tokens
from agentwatchd.hosts.codex.work import Plan
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.history import Row, time_of
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report, Sighting

_EXIT_CODE = re.compile(r'(?:^Exit code: |^Process exited with code |"exit_code": ?)(-?\d+)', re.MULTILINE)
_HEADER = 1000  # Characters of a command's result in which its exit code is.
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_PROOFS_OF_A_TURN = (*_CALLS, "task_complete", "turn_complete")
Observations = Iterator[seen.Observation]


def folders(home: Path, env: Mapping[str, str]) -> list[Path]:
    codex_home = Path(env.get("CODEX_HOME") or home / ".codex")
    return [codex_home / "sessions", codex_home / "archived_sessions"]


def identify(row: Row, path: Path) -> Sighting | None:
    if row.get("type") in ("response_item", "event_msg"):  # Its first row is lost.
        return Sighting(path.stem)
    if row.get("type") != "session_meta":
        return None
    meta = row["payload"]
    source, parent = meta.get("source"), None
    if isinstance(source, dict) and isinstance(subagent := source.get("subagent"), dict):
        parent = str(subagent["thread_spawn"]["parent_thread_id"]) if "thread_spawn" in subagent else None
    # Nobody can wake `exec`, or a review that Codex runs for itself.
    headless = source == "exec" or (isinstance(source, dict) and "subagent" in source and not parent)
    return Sighting(str(meta["id"]), parent, meta.get("cwd") and str(meta["cwd"]), headless=headless)


class _Reader:
    def __init__(self, session: Sighting, _with_own_file: Container[str]) -> None:
        self._session = session
        self._at = 0.0
        self._is_inherited: bool | None = None  # A fork begins with a copy of its origin's rows.
        self._model = ""
        self._totals: object = None
        self._limits: Row = {}
        self._words = ""
        self._error: ProviderError | None = None
        self._is_opening = False  # A turn has begun, and no prompt has shown whose it is.
        self._has_results = False
        self._calls: Recent[str, tuple[str, Any]] = Recent()

    def read(self, row: Row) -> Iterator[Report]:
        kind, payload, self._at = row["type"], row["payload"], time_of(row)
        if kind == "session_meta" and self._is_inherited is None:
            self._is_inherited = bool(payload.get("forked_from_id"))
        elif self._is_inherited and payload.get("type") == "task_started":
            self._is_inherited = payload["turn_id"] < self._session.session  # Both begin with their time.
        elif self._is_inherited and payload.get("type") == "token_count" and payload.get("info"):
            self._totals = payload["info"]["total_token_usage"]
        if not self._is_inherited and (observations := list(self._observe(kind, payload))):
            yield Report(self._session, observations, self._at)

    def finish(self) -> Iterator[Report]:
        if self._error:
            yield Report(self._session, [seen.Failed(self._error)], self._at)
        if self._session.parent:
            yield Report(self._session, [seen.Ended()], self._at)

    def _observe(self, kind: str, payload: Row) -> Observations:
        if self._is_opening and (
            payload.get("type") in _PROOFS_OF_A_TURN or payload.get("role") == "assistant"
        ):
            self._is_opening = False
            yield seen.TurnOpened()
        match kind:
            case "event_msg":
                yield from self._event(payload)
            case "response_item":
                yield from self._item(payload)
            case "turn_context":
                self._model = payload.get("model") or self._model
            case "compacted":
                yield seen.Compacted()

    def _event(self, event: Row) -> Observations:
        match event["type"]:
            case "task_started" | "turn_started":
                self._words, self._error, self._has_results = "", None, False
                self._is_opening = True
                yield seen.Mode(planning=event.get("collaboration_mode_kind") == "plan")
            case "user_message":
                self._is_opening = False
                yield seen.Prompt(event["message"])
            case "item_completed" if event["item"]["type"] == "UserMessage":
                self._is_opening = False
                yield seen.Prompt(_text(event["item"]["content"]))
            case "token_count":
                yield from self._count(event)
            case "error":
                self._error = self._provider_error(event)
            case "task_complete" | "turn_complete":
                error = self._provider_error(event["error"]) if event.get("error") else self._error
                words, self._error = event.get("last_agent_message") or self._words, None
                yield seen.Failed(error) if error else seen.Stopped(words)
            case "turn_aborted":
                self._error = None
                yield seen.Interrupted()

    def _provider_error(self, error: Row) -> ProviderError:
        code, reset_at = str(error.get("codex_error_info") or ""), None
        if code == "usage_limit_exceeded":
            reset_at = RateLimits.model_validate(self._limits).resets_at
        return ProviderError(error["message"], code, None, reset_at)

    def _item(self, item: Row) -> Observations:
        kind = item["type"]
        if kind == "message" and item["role"] == "assistant":
            self._words, self._error = _text(item["content"]), None
        elif kind in _CALLS:
            if self._has_results:
                yield seen.Step()
            given = item.get("input")
            with suppress(ValueError):
                given = from_json(given := item["arguments"]) if kind == "function_call" else given
            self._calls[item["call_id"]] = item["name"], given
            self._words, self._has_results = "", False
            yield seen.CallStarted(item["call_id"], item["name"])
        elif kind in _RESULTS:
            tool, given = self._calls.pop(item["call_id"], ("", None))
            output, self._has_results = item["output"], True
            code = _EXIT_CODE.search(output[:_HEADER]) if isinstance(output, str) else None
            yield seen.CallFinished(item["call_id"], tool, given, output, failed=bool(code and int(code[1])))
            if tool == "update_plan":
                with suppress(ValueError):
                    yield Plan.model_validate(given).todos()

    def _count(self, event: Row) -> Observations:
        self._limits = event.get("rate_limits") or self._limits
        # The row is written again whenever the rate limits are.
        if (info := event.get("info")) and (totals := info["total_token_usage"]) != self._totals:
            self._totals, call = totals, f"{self._session.session} {self._at} {totals['total_tokens']}"
            yield usage_of(self._model, Tokens.model_validate(info["last_token_usage"]), call, self._at)


reader = _Reader


def _text(content: list[Row]) -> str:
    return "\n".join(part["text"] for part in content if "text" in part)
