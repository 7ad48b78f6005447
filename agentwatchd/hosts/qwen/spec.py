"""What `connect`, `run` and the adapter must agree on about Qwen Code."""

from agentwatchd.core.model.traits import SERVER_NAME, HostTraits
from agentwatchd.hosts.spec import HostSpec, StopHookSettings

HOOK_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "StopFailure",
    "Notification",
    "SessionEnd",
)

# They neither take long nor change anything, so only their end is worth a hook's delay.
QUICK_TOOLS = ("read_file", "glob", "grep_search", "list_directory", "todo_write", "tool_search")
# Not Qwen Code's: a headless process says no goodbye, so `run` sends this one before it ends the session.
EXIT_EVENT = "ProcessExit"

TRAITS = HostTraits(tool_prefix=f"mcp__{SERVER_NAME}__", resume_command="qwen --resume {id}")
SPEC = HostSpec(
    name="qwen",
    title="Qwen Code",
    traits=TRAITS,
    package="@qwen-code/qwen-code",
    hooks=HOOK_EVENTS,
    settings=StopHookSettings,
    known_fields="""
        agent_id agent_transcript_path agent_type cwd error error_details hook_event_name is_interrupt
        last_assistant_message message model notification_type permission_mode permission_suggestions prompt
        reason session_id source stop_hook_active timestamp title tool_input tool_name tool_response
        tool_use_id transcript_path
    """,
)
