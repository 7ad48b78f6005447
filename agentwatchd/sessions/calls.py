"""What the rules may know of a tool call: keyed digests, and whether it changed, waited or only talked."""

import re
from typing import NamedTuple

from agentwatchd.core.model.events import CallKind
from agentwatchd.sessions.digests import call_digest, masked
from agentwatchd.sessions.observations import CallFinished

SHORTEST_SLEEP = 5.0
_READ = 4000  # Characters of a command.
_CAPTIONS = frozenset({"description", "justification", "explanation", "summary", "activeForm", "intent"})
# Tools by their names in lower case, without `_`.
_KINDS: dict[str, CallKind] = {
    **dict.fromkeys(
        (
            "edit",
            "multiedit",
            "notebookedit",
            "write",
            "writefile",
            "create",
            "replace",
            "applypatch",
            "patch",
            "filechange",
        ),
        "change",
    ),
    **dict.fromkeys(
        ("sleep", "wait", "taskoutput", "bashoutput", "monitor", "readbash", "readagent"), "wait"
    ),
    **dict.fromkeys(("sendmessage", "sendinput", "writeagent"), "talk"),
}
_SLEEP = re.compile(r"(?:^|[\s;&|(\"'])sleep +(\d+(?:\.\d+)?)([smh]?)\b")
_CHANGES = re.compile(
    r"\bgit +(?:-C +\S+ +)?commit\b|\bsed +-i|\bapply_patch\b|(?:cat|tee) +>* *[\w./\"'-]+ +<<"
)
_PREAMBLE = re.compile(r"\s*(?:\S*sh +-l?c +['\"]|cd +[^;&\n]+(?:&&|;)|\w+=\S* |sudo |timeout +\d+\w? )*\s*")


class CallFacts(NamedTuple):
    digest: str | None = None
    kind: CallKind | None = None
    failure: str | None = None
    action: str | None = None


def read_call(key: bytes, call: CallFinished) -> CallFacts:
    if not call.tool:
        return CallFacts()
    given, command = call.input, ""
    if isinstance(given, dict):
        command = str(given.get("command") or given.get("cmd") or "")[:_READ]
        given = {name: value for name, value in given.items() if name not in _CAPTIONS}
    result = masked(call.result)
    program = command[found.end() :].partition(" ")[0] if (found := _PREAMBLE.match(command)) else ""
    return CallFacts(
        digest=call_digest(key, call.tool, masked(given), result),
        kind=_kind(call, command),
        failure=call_digest(key, call.tool, None, result) if call.failed else None,
        action=call_digest(key, call.tool, program, None)[:8] if program else None,
    )


def _kind(call: CallFinished, command: str) -> CallKind | None:
    slept = sum(float(number) * (60 if unit in ("m", "h") else 1) for number, unit in _SLEEP.findall(command))
    if call.waits or slept >= SHORTEST_SLEEP:
        return "wait"
    kind = "change" if _CHANGES.search(command) else _KINDS.get(call.tool.lower().replace("_", ""))
    return None if call.failed else kind
