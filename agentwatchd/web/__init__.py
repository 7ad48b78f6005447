"""HTTP, MCP and the dashboard. Thin: they parse, call and render."""
