"""What `connect`, `run` and the adapter must agree on about Codex."""

from agentwatchd.core.model.traits import SERVER_NAME, HostTraits
from agentwatchd.hosts.spec import HostSpec

HOOK_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PostModelRequest",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "SubagentStop",
    "Stop",
    "Interrupt",
    "SessionEnd",
)

SPEC = HostSpec(
    name="codex",
    title="Codex",
    traits=HostTraits(
        tool_prefix=f"mcp__{SERVER_NAME}__", resume_command="codex resume {id}", forgets_to_complete=True
    ),
    package="@openai/codex",
    hooks=HOOK_EVENTS,
    has_history=True,
    known_fields="""
        agent_id agent_transcript_path agent_type attempt_number completedAtMs contentTokenCount cwd delta
        durationMs environmentId error explanation failureReason goal hook_event_name item itemId kind
        last_assistant_message message model name permission_mode plan prompt readState reason requestId
        request_id response_id run session_id source startedAtMs status stop_hook_active threadId threadName
        threadSettings thread_id tokenUsage token_usage tool_input tool_name tool_response tool_use_id
        transcript_path turn turnId turn_id willRetry
    """,
)
