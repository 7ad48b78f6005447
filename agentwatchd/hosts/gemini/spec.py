"""What `connect`, `run` and the adapter must agree on about Gemini CLI."""

from agentwatchd.core.model.traits import SERVER_NAME, HostTraits
from agentwatchd.hosts.spec import HostSpec, StopHookSettings

HOOK_EVENTS = (
    "SessionStart",
    "BeforeAgent",
    "BeforeModel",
    "BeforeTool",
    "AfterTool",
    "Notification",
    "AfterAgent",
    "SessionEnd",
)

# They neither take long nor change anything, so only their end is worth a hook's delay.
QUICK_TOOLS = ("read_file", "read_many_files", "glob", "grep_search", "list_directory", "update_topic")

TRAITS = HostTraits(tool_prefix=f"mcp_{SERVER_NAME}_", resume_command="gemini --resume {id}")
SPEC = HostSpec(
    name="gemini",
    title="Gemini CLI",
    traits=TRAITS,
    package="@google/gemini-cli",
    hooks=HOOK_EVENTS,
    settings=StopHookSettings,
    known_fields="""
        cwd details hook_event_name llm_request mcp_context message notification_type prompt prompt_response
        reason session_id source stop_hook_active timestamp tool_input tool_name tool_response transcript_path
    """,
)
