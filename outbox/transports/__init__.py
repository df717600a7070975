"""Sending over HTTP, SMTP, MCP and Redis streams."""
