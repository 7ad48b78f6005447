"""What `connect`, `run` and the adapter must agree on about Codex, apart from the adapter's imports."""

HOOK_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreModelRequest",
    "PostModelRequest",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "SubagentStop",
    "Stop",
    "Interrupt",
    "SessionEnd",
)
