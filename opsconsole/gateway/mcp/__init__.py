"""Offering the tools of other MCP servers."""
