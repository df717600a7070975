"""Tools that need no code: declared HTTP tools, and those of other MCP servers."""
