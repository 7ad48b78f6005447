"""What `connect`, `run` and the adapter must agree on about Copilot CLI."""

from agentwatchd.core.model.traits import SERVER_NAME, HostTraits
from agentwatchd.hosts.spec import HostSpec, StopHookSettings

# Spelt in PascalCase, an event's payload says which event it is.
HOOK_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Notification",
    "Stop",
    "SessionEnd",
)


TRAITS = HostTraits(tool_prefix=f"{SERVER_NAME}-", resume_command="copilot --resume={id}")
SPEC = HostSpec(
    name="copilot",
    title="Copilot CLI",
    traits=TRAITS,
    package="@github/copilot",
    hooks=HOOK_EVENTS,
    settings=StopHookSettings,
    known_fields="""
        agent_id agent_type cwd hook_event_name initial_prompt message notification_type parent_agent_id
        permissionSuggestions prompt reason session_id source stop_hook_active stop_reason timestamp title
        toolInput toolName tool_input tool_name tool_result transcript_path
    """,
)
