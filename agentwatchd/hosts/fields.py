"""The top-level fields that the tested version of each host was seen to send. Any other is counted."""

KNOWN_FIELDS = {
    "claude": """
        agent_id agent_transcript_path agent_type background_tasks context_window cwd duration_ms effort error
        hook_event_name is_interrupt last_assistant_message mcp_server message model notification_type
        permission_mode permission_suggestions prompt prompt_id reason session_crons session_id source
        stop_hook_active tool_calls tool_input tool_name tool_response tool_use_id transcript_path
    """,
    "codex": """
        agent_id agent_transcript_path agent_type attempt_number completedAtMs contentTokenCount cwd delta
        durationMs environmentId error explanation failureReason goal hook_event_name item itemId kind
        last_assistant_message message model name permission_mode plan prompt readState reason requestId
        request_id response_id run session_id source startedAtMs status stop_hook_active threadId threadName
        thread_id tokenUsage token_usage tool_input tool_name tool_response tool_use_id transcript_path turn
        turnId turn_id willRetry
    """,
    "opencode": """
        always answers delta error field id info messageID metadata part partID patterns permission questions
        reply requestID sessionID status time todos tool
    """,
    "gemini": """
        cwd details hook_event_name llm_request mcp_context message notification_type prompt prompt_response
        reason session_id source stop_hook_active timestamp tool_input tool_name tool_response transcript_path
    """,
    "copilot": """
        agent_id agent_type cwd hook_event_name initial_prompt message notification_type parent_agent_id
        permissionSuggestions prompt reason session_id source stop_hook_active stop_reason timestamp title
        toolInput toolName tool_input tool_name tool_result transcript_path
    """,
}
