"""Telling those who keep track, outside the database, that somebody's access has changed."""

from collections.abc import Callable

from .change import Change

listeners: list[Callable[[], None]] = []  # wiring adds them


def announce(change: Change) -> None:
    for listener in listeners:
        change.after_commit(listener)
