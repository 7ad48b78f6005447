"""Tells hooks that waited in the socket's queue from live ones. They carry no time.

An agent ends a step only when its tool hooks are answered or given up on. So if the step's hook finds one of
them unanswered, the agent gave up, and the daemon is reading what piled up while it was stopped or slow.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from agentwatchd.core.times import LONG_AGO
from agentwatchd.hosts.claude.payload import TOOL_HOOKS, Hook

CATCHING_UP = 1.0  # Seconds after the last sign of a backlog, which holds every session's hooks alike.


class Backlog:
    def __init__(self) -> None:
        self._unanswered: Counter[str] = Counter()
        self._seen_at = LONG_AGO

    @property
    def present(self) -> bool:
        return anyio.current_time() - self._seen_at < CATCHING_UP

    @contextmanager
    def answering(self, hook: Hook) -> Iterator[None]:
        if hook.event not in TOOL_HOOKS:
            yield
            return
        if hook.event == "PostToolBatch" and self._unanswered[hook.session]:
            self._seen_at = anyio.current_time()
        self._unanswered[hook.session] += 1
        try:
            yield
        finally:
            self._unanswered[hook.session] -= 1
            if not self._unanswered[hook.session]:
                del self._unanswered[hook.session]
