"""JSON logs on standard error."""

import logging
import os
import queue
import select
import sys
import threading
import traceback
from contextlib import suppress
from typing import TextIO, cast

import structlog
from structlog.typing import EventDict, Processor

from agentwatchd.core.model.decisions import Escalate, Stall, Trip
from agentwatchd.journal.engine import Round

log = structlog.get_logger()

BACKLOG = 10_000  # Lines that wait for a slow reader. Later ones are dropped.
_LEVELS: dict[type, int] = {Stall: logging.DEBUG, Trip: logging.WARNING, Escalate: logging.WARNING}
_UNLOGGED = {"type", "at", "text", "agenda", "note", "detail", "snags", "evidence"}


class _Stderr:
    """A full disk, a closed terminal or an unread pipe must not take the daemon down with its log."""

    def __init__(self) -> None:
        self._backlog: queue.Queue[bytes] = queue.Queue(BACKLOG)
        self._drainer: threading.Thread | None = None

    def write(self, line: str) -> None:
        data = f"{line.rstrip()}\n".encode(errors="backslashreplace")
        with suppress(OSError, queue.Full):
            if not self._backlog.unfinished_tasks and len(data) <= select.PIPE_BUF and _has_room():
                os.write(2, data)
                return
            if self._drainer is None:
                self._drainer = threading.Thread(target=self._drain, daemon=True)
                self._drainer.start()
            self._backlog.put_nowait(data)

    debug = info = warning = error = exception = critical = write

    def _drain(self) -> None:
        while True:
            data = self._backlog.get()
            with suppress(OSError):
                os.write(2, data)
            self._backlog.task_done()


def _has_room() -> bool:
    return bool(select.select([], [2], [], 0)[1])


_STDERR = _Stderr()


def configure(level: str) -> None:
    common: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _where_it_failed,
    ]
    render = structlog.processors.JSONRenderer(ensure_ascii=False)
    structlog.configure(
        processors=[*common, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _STDERR,
    )
    handler = logging.StreamHandler(cast(TextIO, _STDERR))
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=common))
    # Below this, libraries log addresses and payloads.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def _where_it_failed(_logger: object, _method: str, entry: EventDict) -> EventDict:
    """An exception's kind and place. Its message is left out: it may quote a prompt or a tool's output."""
    error = entry.pop("exc_info", None)
    error = sys.exception() if error is True else error[1] if isinstance(error, tuple) else error
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, BaseException):
        frames = traceback.extract_tb(error.__traceback__)[-8:]
        entry["exception"] = type(error).__name__
        entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return entry


def log_decisions(done: Round) -> None:
    if not done.transaction.decisions:
        return
    logger = log.bind()
    for decision in done.transaction.decisions:
        if logger.is_enabled_for(level := _LEVELS.get(type(decision), logging.INFO)):
            logger.log(level, decision.type, **decision.model_dump(exclude=_UNLOGGED, exclude_defaults=True))
