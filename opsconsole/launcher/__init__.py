"""Embedded PostgreSQL and Valkey, and the process tree. Nothing here imports Django."""


class LaunchError(Exception):
    """Something could not be started. The message is the one line that the user sees."""
