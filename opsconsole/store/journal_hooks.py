"""Telling the journal, which is kept outside the database, of a change that a restore must not take back."""

from collections.abc import Callable
from functools import partial

from django.db.models import Model

from .change import Change

listeners: list[Callable[..., None]] = []  # wiring adds them


def announce(change: Change, erasure: Model | None = None) -> None:
    """Naming an erasure saves the journal from looking for it among all the others."""
    for listener in listeners:
        change.after_commit(partial(listener, erasure) if erasure else listener)
