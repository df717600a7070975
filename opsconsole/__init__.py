"""A Django admin console that turns agents' tool calls into safe business operations."""
