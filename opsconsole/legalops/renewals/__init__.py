"""The renewal agent, and what becomes of its proposals."""
