"""A past transcript as the observations that its hooks would have given."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from agentwatchd.core.model.events import Origin, Task
from agentwatchd.hosts.claude.payload import ToolCall
from agentwatchd.hosts.claude.tasks import TASK_TOOLS, follow_call
from agentwatchd.hosts.claude.transcript import ESC, last_row, read_row
from agentwatchd.hosts.claude.translate import is_from_the_host
from agentwatchd.hosts.claude.usage import usage_row
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.history import Row, time_of
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report, Sighting

_FINISHED_JOB = re.compile(r"<task-id>([^<]{1,100})</task-id>")
_PLAN_MODE = {"EnterPlanMode": True, "ExitPlanMode": False, "plan_mode": True, "plan_mode_exit": False}
_SCHEDULERS = ("ScheduleWakeup", "CronCreate", "Monitor")
_ENDS = (seen.Stopped, seen.Failed, seen.Interrupted, seen.Ended)
_MOST_KEPT = 1 << 20
Observations = Iterator[seen.Observation]


def folders(home: Path, env: Mapping[str, str]) -> list[Path]:
    return [Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude") / "projects"]


def identify(row: Row, path: Path) -> Sighting | None:
    if row.get("type") not in ("user", "assistant") or "message" not in row:
        return None
    session, cwd = str(row.get("sessionId") or path.stem), row.get("cwd") and str(row["cwd"])
    if row.get("isSidechain"):
        return Sighting(str(row.get("agentId") or path.stem), parent=session, cwd=cwd)
    if re.fullmatch(r"[0-9a-f-]{36}", path.stem):  # A fork begins with rows of the session that it left.
        session = path.stem
    return Sighting(session, cwd=cwd, headless=str(row.get("entrypoint")).startswith("sdk"))


class _Agent:
    """One agent's rows. Older versions mark no reply as the last, so a turn's end shows in what follows."""

    def __init__(self, session: Sighting) -> None:
        self.session = session
        self._turn_open = False
        self._opener: Origin = "host"  # Of a turn whose prompt has no row.
        self._reply: str | None = None  # The id of the model's latest message. Each block has a row.
        self._usage: seen.Usage | None = None
        self._words: list[str] = []
        self._stop_reason: str | None = None
        self._replied_at = 0.0
        self._failure = b""  # Its row, and the notices that say whether the program goes on by itself.
        self._calls: Recent[str, tuple[str, Any]] = Recent()
        self._tasks: dict[str, Task] = {}
        self._jobs: Recent[str, None] = Recent()  # In the background.
        self._has_scheduled = False

    def read(self, row: Row, at: float) -> Observations:
        match row["type"]:
            case "assistant":
                yield from self._assistant(row, at)
            case "user":
                yield from self._user(row, at)
            case "system":
                yield from self._system(row, at)
            case "attachment":
                yield from self._attachment(row["attachment"], at)
            case "progress" if row["data"].get("hookName") == "SessionStart:resume":
                yield from self.close()
                yield seen.Started(resumed=True, at=at)

    def close(self) -> Observations:
        """What is left to tell of the last reply, now that nothing more of it will come."""
        yield from self._spent()
        if self._failure and (last := last_row(self._failure)) and last.end:
            yield from self._settle(replace(last.end, at=last.at))
        elif self._stop_reason == "end_turn" or (self._words and self._stop_reason is None):
            yield from self._stop(self._replied_at)

    def _spent(self) -> Observations:
        if usage := self._usage:
            self._usage = None
            yield usage

    def _stop(self, at: float) -> Observations:
        if self._turn_open:
            background = len(self._jobs) + self._has_scheduled
            # Some versions lose the last reply's row, so only one that is marked as the last shows silence.
            words = "\n".join(self._words) if self._words or self._stop_reason == "end_turn" else None
            yield from self._settle(seen.Stopped(words, background=background, at=at))

    def _settle(self, end: seen.Observation) -> Observations:
        yield from self._spent()
        self._turn_open = self._has_scheduled = False
        self._words, self._stop_reason, self._opener, self._failure = [], None, "host", b""
        yield end

    def _assistant(self, row: Row, at: float) -> Observations:
        message = row["message"]
        failed = row.get("isApiErrorMessage")
        if message.get("model") == "<synthetic>" and not failed:
            return
        if (reply := message.get("id") or row.get("uuid") or str(at)) != self._reply:
            yield from self.close() if self._failure or self._stop_reason == "end_turn" else self._spent()
            if self._turn_open and self._stop_reason == "tool_use":
                yield seen.Step(at=at)
            self._reply, self._words, self._stop_reason = reply, [], None
            if not self._turn_open:
                self._turn_open = True
                yield seen.TurnOpened(self._opener, at=at)
        if failed:
            self._failure = to_json(row)
            return
        if used := usage_row(row):
            self._usage = used.usage
            used.usage.cursor, used.usage.at = used.message, at
        self._replied_at = at
        self._stop_reason = message.get("stop_reason") or self._stop_reason
        for block in _blocks(message["content"]):
            if block["type"] == "text":
                self._words.append(block["text"])
            elif block["type"] == "tool_use":
                self._calls[block["id"]] = block["name"], block.get("input")
                self._words, self._stop_reason = [], "tool_use"
                yield seen.CallStarted(block["id"], block["name"], at=at)

    def _user(self, row: Row, at: float) -> Observations:
        blocks = _blocks(row["message"]["content"])
        results = [block for block in blocks if block["type"] == "tool_result"]
        for result in results:
            yield from self._result(result, row.get("toolUseResult"), at)
        text = _text(blocks).lstrip()
        if text.startswith(ESC):
            yield from self.close() if self._failure else ()
            yield from self._settle(seen.Interrupted(at=at))
        elif not (results or row.get("isMeta") or row.get("isCompactSummary")):
            yield from self.close()
            yield from self._typed(text, row, at)

    def _typed(self, text: str, row: Row, at: float) -> Observations:
        if text.startswith(("<command-name>/exit<", "<command-name>/quit<")):
            self._jobs.clear()
            yield from self._settle(seen.Ended(at=at))
        elif text.startswith(("<command-name>", "<local-command-", "<bash-")):  # Most reach no model.
            self._opener = "person"
        else:
            self._turn_open, self._stop_reason = True, None
            yield self._prompt(text, (row.get("origin") or {}).get("kind", "human") == "human", at)
            if mode := row.get("permissionMode"):
                yield seen.Mode(planning=mode == "plan", at=at)

    def _prompt(self, text: str, may_be_typed: bool, at: float) -> seen.Prompt:
        if may_be_typed and not is_from_the_host(text):
            return seen.Prompt(text, at=at)
        for job in _FINISHED_JOB.findall(text):
            self._jobs.pop(job, None)
        return seen.Prompt(text, "host", at=at)

    def _result(self, block: Row, details: object, at: float) -> Observations:
        call, failed = block["tool_use_id"], bool(block.get("is_error"))
        tool, given = self._calls.pop(call, ("", None))
        yield seen.CallFinished(call, tool, given, block.get("content"), failed=failed, at=at)
        if failed:
            return
        self._has_scheduled |= tool in _SCHEDULERS
        if tool in _PLAN_MODE:
            yield seen.Mode(planning=_PLAN_MODE[tool], at=at)
        elif tool in TASK_TOOLS:
            follow_call(self._tasks, ToolCall(tool_name=tool, tool_input=given, tool_response=details))
            yield seen.Todos([(task.subject, task.status) for task in self._tasks.values()], at=at)
        elif tool in ("TaskStop", "KillShell"):
            self._jobs.pop(given.get("task_id") or given.get("shell_id"), None)
        elif isinstance(details, dict):
            if job := details.get("backgroundTaskId") or (details.get("isAsync") and details.get("agentId")):
                self._jobs[job] = None
            elif tool == "TaskOutput" and (task := details.get("task")) and task.get("status") != "running":
                self._jobs.pop(task.get("task_id"), None)

    def _system(self, row: Row, at: float) -> Observations:
        match row.get("subtype"):
            case "informational" if (last := read_row(row)) and last.is_esc:
                yield from self.close()
                yield seen.Interrupted(at=at)
            case "informational" if self._failure:
                self._failure = self._failure[:_MOST_KEPT] + b"\n" + to_json(row)
            case "stop_hook_summary" if not self._failure:
                yield from self._stop(at)
            case "turn_duration" if not self._failure:
                yield from self.close()
            case "compact_boundary":
                yield seen.Compacted(at=at)

    def _attachment(self, attachment: Row, at: float) -> Observations:
        if (kind := attachment.get("type")) in _PLAN_MODE:
            yield seen.Mode(planning=_PLAN_MODE[kind], at=at)
        elif kind == "queued_command" and self._turn_open:
            yield self._prompt(_text(attachment["prompt"]), attachment.get("commandMode") == "prompt", at)


class _Reader:
    """A file's own agent, and the subagents whose rows older versions put among its own."""

    def __init__(self, session: Sighting, with_own_file: Container[str]) -> None:
        self._own, self._with_own_file = _Agent(session), with_own_file
        self._subagents: dict[str, _Agent] = {}
        self._at = 0.0

    def read(self, row: Row) -> Iterator[Report]:
        agent, kind = self._own, row["type"]
        if kind not in ("assistant", "user", "system", "attachment", "progress"):
            return
        self._at, name = time_of(row), None
        if kind == "progress" and row["data"].get("type") == "agent_progress":
            name, row = row["data"]["agentId"], row["data"]["message"]
        elif row.get("isSidechain") and not agent.session.parent:
            name = row.get("agentId") or "sidechain"
        if name in self._with_own_file:
            return
        if name:
            if name not in self._subagents:
                session = replace(agent.session, session=name, parent=agent.session.session)
                self._subagents[name] = _Agent(session)
            agent = self._subagents[name]
        told: list[seen.Observation] = []  # Each report has a cost, so only a turn's end gets its own.
        for observation in agent.read(row, self._at):
            told.append(observation)
            if type(observation) in _ENDS:
                yield from self._end_subagents(observation.at) if agent is self._own else ()
                yield Report(agent.session, told, observation.at)
                told = []
        if told:
            yield Report(agent.session, told, self._at)

    def finish(self) -> Iterator[Report]:
        own, told = self._own, list(self._own.close())
        at = told[-1].at if told else self._at
        yield from self._end_subagents(at)
        yield Report(own.session, [*told, seen.Ended()] if own.session.parent else told, at)

    def _end_subagents(self, at: float | None) -> Iterator[Report]:
        """Their last replies have no rows here."""
        while self._subagents:
            _, agent = self._subagents.popitem()
            yield Report(agent.session, [*agent.close(), seen.Ended()], at)


reader = _Reader


def _blocks(content: Any) -> list[Row]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content: Any) -> str:
    return "\n".join(block["text"] for block in _blocks(content) if block["type"] == "text")
