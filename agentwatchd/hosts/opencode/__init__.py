"""OpenCode, through its server's event stream, through a plugin inside any of its processes, or both."""
