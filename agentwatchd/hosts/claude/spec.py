"""What `connect`, `run` and the adapter must agree on about Claude Code."""

from agentwatchd.core.model.traits import SERVER_NAME, HostTraits
from agentwatchd.hosts.spec import HostSpec

TOOL_HOOKS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch")
HOOK_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    *TOOL_HOOKS,
    "PermissionRequest",
    "Notification",
    "Stop",
    "StopFailure",
    "SubagentStart",
    "SubagentStop",
    "SessionEnd",
)
QUICK_TOOLS = ("Read", "Glob", "Grep")  # They change nothing and end at once, so their start needs no hook.

TRAITS = HostTraits(tool_prefix=f"mcp__{SERVER_NAME}__", resume_command="claude --resume {id}")
SPEC = HostSpec(
    name="claude",
    title="Claude Code",
    traits=TRAITS,
    package="@anthropic-ai/claude-code",
    hooks=HOOK_EVENTS,
    has_history=True,
    known_fields="""
        agent_id agent_transcript_path agent_type background_tasks context_window cwd duration_ms effort error
        hook_event_name is_interrupt last_assistant_message mcp_server message model notification_type
        permission_mode permission_suggestions prompt prompt_id reason session_crons session_id session_title
        source stop_hook_active tool_calls tool_input tool_name tool_response tool_use_id transcript_path
    """,
)
