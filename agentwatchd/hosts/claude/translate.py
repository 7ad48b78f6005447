"""Hooks into observations, and an answer into a hook's reply. No I/O."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.events import MAX_LIST, Origin
from agentwatchd.hosts.claude.payload import ClaudeHook, ToolCall
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json, halt_message
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.view import SessionView

_HOST_PROMPTS = ("<task-notification>", "<teammate-message", "<cross-session-message", "<channel ")


@dataclass(frozen=True, slots=True)
class Situation:
    """What neither a payload nor the journal says about the agent that sent it."""

    prompted_by: Origin = "person"
    woken_by: Origin = "host"  # The origin of a turn that starts without a prompt.
    finished_calls: Container[str] = ()
    others_jobs: Container[str] = ()  # Background tasks are listed for the whole process.


def translate(hook: ClaudeHook, session: SessionView, known: Situation) -> Iterator[seen.Observation]:
    proves_a_turn = ("PreToolUse", "SubagentStart", *(() if session.ended else ("Stop", "StopFailure")))
    if not session.turn_open and hook.event in proves_a_turn:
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
            yield replace(
                _finished(hook, hook.error or hook.tool_response),
                failed=hook.event != "PostToolUse",
                takes_warning=True,
            )
            if hook.is_interrupt:
                yield seen.Interrupted()
        case "PostToolBatch":
            yield seen.DialogClosed()
            for call in hook.tool_calls[:MAX_LIST]:
                if call.tool_use_id not in known.finished_calls:  # It was refused, or there is no such tool.
                    yield _finished(call, call.tool_response)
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


def reply(hook: ClaudeHook, answer: Halt | Nudge | Warn) -> Json:
    if not isinstance(answer, Halt):  # `decision: block` would go on too, but is shown as a hook's failure.
        return {"hookSpecificOutput": {"hookEventName": hook.event, "additionalContext": answer.text}}
    reason = halt_message(answer)
    stop = {"continue": False, "stopReason": reason}
    match hook.event:
        case "UserPromptSubmit":
            return {"decision": "block", "reason": reason}
        case "PreToolUse":  # Without the denial, the tool still runs.
            denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
            return stop | {"hookSpecificOutput": {"hookEventName": hook.event, **denial}}
        case "PostToolUse" | "PostToolBatch" | "Stop" | "SubagentStop":
            return stop
    return {}


def _finished(call: ToolCall, result: object) -> seen.CallFinished:
    return seen.CallFinished(call.tool_use_id, call.tool_name, call.tool_input, result)


def _background(hook: ClaudeHook, known: Situation) -> int:
    jobs = sum(
        task.type != "teammate" and task.status in ("running", "pending") and task.id not in known.others_jobs
        for task in hook.background_tasks[:MAX_LIST]
    )
    return jobs if hook.agent_id else jobs + len(hook.session_crons[:MAX_LIST])
