"""Hooks into events, and the verdict into a hook's reply. No I/O."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from agentwatchd.core.model import events as ev
from agentwatchd.core.present.messages import MARK
from agentwatchd.hosts.base import Json, ends_on_question, halt_message
from agentwatchd.hosts.claude.payload import Hook, ToolCall
from agentwatchd.hosts.directory import Who
from agentwatchd.journal.transaction import Receipt

_FATAL = ("authentication_failed", "billing_error", "oauth_org_not_allowed", "model_not_found")
_HOST_PROMPTS = ("<task-notification>", "<teammate-message", "<cross-session-message", "<channel ")


@dataclass(frozen=True, slots=True)
class Situation:
    """What a payload does not say about the agent that sent it."""

    digest: Callable[[str, object, object], str]
    turn_open: bool = False
    inputs: Container[str] = ()
    subagent: bool = False
    attended: bool = True  # A person talks to it: it is an interactive solo session or lead.
    typed: ev.Origin | None = "person"  # The origin of a prompt whose text gives none away.
    woken_by: ev.Origin = "host"  # The origin of a turn that starts without a prompt.
    can_continue: bool = False
    finished_calls: Container[str] = ()
    others_jobs: Container[str] = ()  # Background tasks are listed for the whole process.


def translate(hook: Hook, who: Who, known: Situation) -> Iterator[ev.Event]:
    if hook.event in ("PreToolUse", "SubagentStart", "Stop", "StopFailure") and not known.turn_open:
        # The host waits for each hook, so none is a straggler; and a turn from an inbox has no prompt hook.
        yield ev.TurnStarted(**who, origin=known.woken_by)
    match hook.event:
        case "UserPromptSubmit":
            yield ev.TurnStarted(**who, origin=origin_of(hook.prompt, known.typed))
        case "PreToolUse":
            yield ev.ToolStarted(**who, call=hook.tool_use_id, tool=hook.tool_name)
        case "PostToolUse" | "PostToolUseFailure":
            if hook.tool_name in known.inputs:
                yield ev.InputResolved(**who, request=hook.tool_name)
            yield _finished(hook, hook.error or hook.tool_response, who, known)
            if hook.is_interrupt:
                yield ev.TurnSettled(**who, outcome="interrupted")
        case "PostToolBatch":
            yield from _step(hook, who, known)
        case "PermissionRequest":
            asks = hook.tool_name == "AskUserQuestion"
            yield ev.InputRequested(**who, request=hook.tool_name, kind="question" if asks else "permission")
        case "SubagentStop" | "StopFailure" if known.subagent:
            yield ev.SessionEnded(**who)
        case "Stop" | "SubagentStop":
            yield ev.TurnSettled(
                **who,
                background=_background(hook, known),
                asked=known.attended and ends_on_question(hook.last_assistant_message or ""),
                can_continue=known.can_continue,
            )
        case "StopFailure":
            yield ev.TurnSettled(**who, outcome=outcome_of(hook.error))


def origin_of(prompt: str, otherwise: ev.Origin | None) -> ev.Origin | None:
    if prompt.startswith(MARK):
        return "nudge"
    return "host" if prompt.startswith(_HOST_PROMPTS) else otherwise


def outcome_of(error: object) -> ev.TurnOutcome:
    return "rate_limited" if error == "rate_limit" else "fatal" if error in _FATAL else "failed"


def _step(hook: Hook, who: Who, known: Situation) -> Iterator[ev.Event]:
    if known.inputs:
        yield ev.InputResolved(**who)
    for call in hook.tool_calls[: ev.MAX_LIST]:
        if call.tool_use_id not in known.finished_calls:  # It was refused, or there is no such tool.
            yield _finished(call, call.tool_response, who, known)
    yield ev.Step(**who)


def _finished(call: ToolCall, result: object, who: Who, known: Situation) -> ev.ToolFinished:
    digest = known.digest(call.tool_name, call.tool_input, result)
    return ev.ToolFinished(**who, call=call.tool_use_id, tool=call.tool_name, digest=digest)


def _background(hook: Hook, known: Situation) -> int:
    jobs = sum(
        task.type != "teammate" and task.status in ("running", "pending") and task.id not in known.others_jobs
        for task in hook.background_tasks[: ev.MAX_LIST]
    )
    return jobs if hook.agent_id else jobs + len(hook.session_crons[: ev.MAX_LIST])


def reply_to(hook: Hook, receipt: Receipt) -> Json:
    if nudge := receipt.inline_nudge:
        # `decision: block` would go on too, but is shown as a hook's failure.
        return {"hookSpecificOutput": {"hookEventName": hook.event, "additionalContext": nudge.text}}
    halt = next((halt for halt in receipt.halts if halt.session == hook.session), None)
    if halt is None:
        return {}
    reason = halt_message(halt)
    stop = {"continue": False, "stopReason": reason}
    match hook.event:
        case "UserPromptSubmit":
            return {"decision": "block", "reason": reason}
        case "PreToolUse":  # Without the denial, the tool still runs.
            denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
            return stop | {"hookSpecificOutput": {"hookEventName": hook.event, **denial}}
        case "PostToolUse" | "PostToolBatch":
            return stop
    return {}
