"""Hooks into observations, and an answer into a hook's reply. No I/O."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.events import MAX_LIST, Origin
from agentwatchd.core.present.messages import MARK
from agentwatchd.hosts.claude.payload import ClaudeHook, ToolCall
from agentwatchd.hosts.claude.spec import QUICK_TOOLS
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.replies import added_context, denial
from agentwatchd.sessions.view import SessionView

_HOST_PROMPTS = ("<task-notification>", "<teammate-message", "<cross-session-message", "<channel ")
_WOKEN = re.compile(
    r"<task-notification>\s*<summary>[^<]*</summary>\s*</task-notification>\s*<system-reminder>\n.*"
    + re.escape(MARK)
)


@dataclass(frozen=True, slots=True)
class Situation:
    """What neither a payload nor the journal says about the agent that sent it."""

    prompted_by: Origin = "person"
    woken_by: Origin = "host"  # The origin of a turn that starts without a prompt.
    finished_calls: Container[str] = ()
    others_jobs: Container[str] = ()  # Background tasks are listed for the whole process.


def translate(hook: ClaudeHook, session: SessionView, known: Situation) -> Iterator[seen.Observation]:
    proves_a_turn = ("PreToolUse", "SubagentStart", *(() if session.ended else ("Stop", "StopFailure")))
    unannounced = not session.ended and any(call.tool_name in QUICK_TOOLS for call in hook.tool_calls)
    if not session.turn_open and (hook.event in proves_a_turn or unannounced):
        # The host waits for each hook, so none is a straggler; and a turn from an inbox has no prompt hook.
        yield seen.TurnOpened(known.woken_by)
    if hook.permission_mode and not session.parent:
        yield seen.Mode(planning=hook.permission_mode == "plan")
    match hook.event:
        case "SessionStart" if hook.source == "compact":
            yield seen.Compacted()
        case "UserPromptSubmit":
            yield seen.Prompt(hook.prompt, known.prompted_by)
        case "PreToolUse":
            yield seen.CallStarted(hook.tool_use_id, hook.tool_name)
        case "PostToolUse" | "PostToolUseFailure":
            if hook.tool_name in session.dialogs:
                yield seen.DialogClosed(request=hook.tool_name)
            yield from _call(hook, session, hook.error or hook.tool_response, hook.event != "PostToolUse")
            if hook.is_interrupt:
                yield seen.Interrupted()
        case "PostToolBatch":
            yield seen.DialogClosed()
            for call in hook.tool_calls[:MAX_LIST]:
                if call.tool_use_id not in known.finished_calls:
                    yield from _call(call, session, call.tool_response, call.was_invalid)
            yield seen.Step()
        case "PermissionRequest":
            kind: seen.InputKind = "question" if hook.tool_name == "AskUserQuestion" else "permission"
            yield seen.DialogOpened(kind, hook.tool_name)
        case "SubagentStop" | "StopFailure" if session.parent:
            yield seen.Ended()
        case "Stop" | "SubagentStop":
            words = hook.last_assistant_message or ""
            yield seen.Stopped(words, background=_background(hook, known), takes_nudge=hook.event == "Stop")
        case "StopFailure":
            yield seen.Failed(ProviderError(hook.last_assistant_message or "", str(hook.error)))


def is_from_the_host(prompt: str) -> bool:
    return prompt.startswith(_HOST_PROMPTS)


def is_from_our_waiter(prompt: str) -> bool:
    return _WOKEN.match(prompt[:1000]) is not None


def reply(hook: ClaudeHook, answer: Halt | Nudge | Warn) -> Json:
    if not isinstance(answer, Halt):  # `decision: block` would go on too, but is shown as a hook's failure.
        return added_context(hook, answer.text)
    reason = halt_message(answer)
    stop = {"continue": False, "stopReason": reason}
    match hook.event:
        case "UserPromptSubmit":
            return {"decision": "block", "reason": reason}
        case "PreToolUse":  # Without the denial, the tool still runs.
            return stop | denial(hook, reason)
        case "PostToolUse" | "PostToolBatch" | "Stop" | "SubagentStop":
            return stop
    return {}


def _call(call: ToolCall, session: SessionView, result: object, failed: bool) -> Iterator[seen.Observation]:
    # Without a start, the model's time would count as the call's, and a slow call is taken for a wait.
    if call.tool_name in QUICK_TOOLS and call.tool_use_id not in session.calls and not session.ended:
        yield seen.CallStarted(call.tool_use_id, call.tool_name)
    yield seen.CallFinished(
        call.tool_use_id, call.tool_name, call.tool_input, result, failed=failed, takes_warning=True
    )


def _background(hook: ClaudeHook, known: Situation) -> int:
    jobs = sum(
        task.type != "teammate" and task.status in ("running", "pending") and task.id not in known.others_jobs
        for task in hook.background_tasks[:MAX_LIST]
    )
    return jobs if hook.agent_id else jobs + len(hook.session_crons[:MAX_LIST])
