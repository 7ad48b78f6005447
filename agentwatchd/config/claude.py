"""What `connect`, `run` and the adapter must agree on about Claude Code, apart from the adapter's imports."""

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
