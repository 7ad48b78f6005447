"""The end of a thread's rollout file, which tells what hooks and an unsubscribed client are not told."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from agentwatchd.hosts.codex.wire import RateLimits, Tokens
from agentwatchd.sessions.files.transcripts import read_tail, rows_with


class Rollout:
    """Each answer is that of the newest row which has one. Only rows that may hold it are parsed."""

    def __init__(self, tail: bytes = b"") -> None:
        self._tail = tail

    @classmethod
    def read(cls, path: str | None) -> Self:
        return cls(read_tail(Path(path)) if path else b"")

    def planning(self) -> bool | None:
        for event in self._events('"collaboration_mode'):
            match event:
                case {"collaboration_mode_kind": str(mode)} | {
                    "thread_settings": {"collaboration_mode": {"mode": str(mode)}}
                }:
                    return mode == "plan"
        return None

    def tokens(self) -> Tokens | None:
        """The thread's totals so far."""
        for event in self._events('"token_count"'):
            with suppress(LookupError, TypeError, ValidationError):
                return Tokens.model_validate(event["info"]["total_token_usage"])
        return None

    def resets_at(self) -> float | None:
        for event in self._events('"rate_limits"'):
            with suppress(ValidationError):
                return RateLimits.model_validate(event.get("rate_limits")).resets_at
        return None

    def has_ended(self, turn_id: str) -> bool:
        return any(event.get("turn_id") == turn_id for event in self._events('"task_complete"'))

    def has_failed(self, call: str) -> bool:
        for event in self._events(f'"{call}"'):
            match event:
                case {"item": {"id": found, "status": status}} if found == call:
                    return bool(status == "failed")
        return False

    def _events(self, word: str) -> Iterator[dict[str, Any]]:
        for row in rows_with(self._tail, word):
            if row.get("type") == "event_msg" and isinstance(event := row.get("payload"), dict):
                yield event
