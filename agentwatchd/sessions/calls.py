"""What the rules may know of a tool call: keyed digests, and whether it changed, waited or only talked."""

import re
from functools import lru_cache
from typing import NamedTuple

from agentwatchd.core.model.events import CallKind
from agentwatchd.sessions.digests import call_digest, masked_input, masked_result
from agentwatchd.sessions.observations import CallFinished
from agentwatchd.sessions.shell import SHORTEST_SLEEP, Command, read_command

# What a model writes for its reader, and how long it would wait. Neither changes what the call does.
_CAPTIONS = frozenset(
    {"description", "justification", "explanation", "summary", "activeForm", "intent", "instruction"}
)
_PATIENCE = frozenset({"timeout", "timeout_ms", "yield_time_ms", "initial_wait"})
# Tools by their names in lower case, without `_` or a namespace.
_TOOLS: dict[CallKind, str] = {
    "change": "edit multiedit notebookedit write writefile editfile create createfile replace strreplace "
    "strreplaceeditor strreplacebasededittool applypatch patch filechange",
    "wait": "sleep wait waitagent waitthreads waitfor browserwaitfor taskoutput bashoutput agentoutputtool "
    "monitor readbash readpowershell readagent readbackgroundoutput",
    "talk": "sendmessage sendinput writeagent followuptask messagesend reportintent",
}
_KINDS = {tool: kind for kind, tools in _TOOLS.items() for tool in tools.split()}
_SHELLS = frozenset({"bash", "shell", "powershell", "runshellcommand", "execcommand", "shellcommand"})
_SUBAGENTS = frozenset({"task", "agent"})
# One call's failure cancels the rest of its batch, however many. Those have not failed themselves.
_CANCELLED = re.compile(rb"Sibling tool call errored|Cancelled: parallel tool call")
_NUMBER = re.compile(rb"(?:(?<=#)|(?<=[iI]d\":\")|(?<=[iI]d\":))\d+")


class CallFacts(NamedTuple):
    digest: str | None = None
    kind: CallKind | None = None
    failure: str | None = None
    action: str | None = None


def read_call(key: bytes, call: CallFinished) -> CallFacts:
    if not call.tool:
        return CallFacts()
    name = _plain_name(call.tool)
    fields = call.input if isinstance(call.input, dict) else {}
    command = _command(name, call.input)
    kind = _kind(call, name, fields, command)
    given, result = _essence(name, call.input, command), masked_result(call.result)
    if _KINDS.get(name) != "change" and not command.changes:  # In an edit, every character counts.
        given = masked_input(given)
    if name == "taskcreate":  # Its id is the next free number.
        result = _NUMBER.sub(b"", result)
    elif name == "taskupdate" and fields.get("status") == "deleted" and not _was_refused(call):
        given, result, kind = None, b"", "cleanup"
    failed = call.failed and not _CANCELLED.search(result, 0, 200)
    return CallFacts(
        digest=call_digest(key, call.tool, given, result),
        kind=kind,
        failure=call_digest(key, call.tool, None, result) if failed else None,
        action=call_digest(key, call.tool, command.program, None)[:8] if command.program else None,
    )


def _was_refused(call: CallFinished) -> bool:
    return call.failed or (isinstance(call.result, dict) and call.result.get("success") is False)


@lru_cache(maxsize=256)
def _plain_name(tool: str) -> str:
    return re.split(r"__|[./:]", tool[-200:])[-1].lower().replace("_", "").replace("-", "")


def _command(name: str, given: object) -> Command:
    if isinstance(given, dict):
        given = None if name in _KINDS else given.get("command") or given.get("cmd")
    elif name not in _SHELLS and name != "commandexecution":
        return Command()
    if isinstance(given, list):
        given = " ".join(map(str, given[:100]))
    return read_command(given) if isinstance(given, str) else Command()


def _essence(name: str, given: object, command: Command) -> object:
    """The input without its captions. In another program's tool, a `description` may be the very content."""
    if not isinstance(given, dict) or not (command.program or name in _KINDS or name in _SUBAGENTS):
        return given
    return {
        field: value for field, value in given.items() if field not in _CAPTIONS and field not in _PATIENCE
    }


def _kind(call: CallFinished, name: str, fields: dict[str, object], command: Command) -> CallKind | None:
    if call.waits or command.waits:  # A poll may well fail until what it waits for is ready.
        return "wait"
    if call.failed:
        return None
    if name == "writestdin":
        return None if fields.get("chars") else "wait"
    kind = "change" if command.changes else _KINDS.get(name)
    if kind == "wait" and _returns_at_once(fields):
        return None
    return None if fields.get("command") == "view" else kind


def _returns_at_once(fields: dict[str, object]) -> bool:
    delay = fields.get("delay")
    is_short = isinstance(delay, int | float) and delay < SHORTEST_SLEEP
    return is_short or fields.get("block") is False or fields.get("wait") is False
