"""The REST API and the MCP server that agents call."""
