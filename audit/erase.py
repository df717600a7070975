"""Erasing what entries say. The entries stay, so the log still verifies."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import batched
from uuid import UUID

from django.db.models import QuerySet

from opsconsole.store.change import Change

from .entries import Actor, record
from .models import Entry
from .verify.entry_checks import ERASED

MOST_LISTED = 1000  # ids in one entry


def erasable() -> QuerySet[Entry]:
    """The entries that may be erased: all but erasures' own, which tell missing details from tampering."""
    return Entry.objects.filter(details__isnull=False).exclude(action=ERASED)


def erase_details(change: Change, actor: Actor, ids: Iterable[UUID]) -> None:
    change.begin()
    nameless = replace(actor, name=str(actor))  # since this entry can never be erased
    for batch in batched(sorted(ids), MOST_LISTED, strict=False):
        if found := list(erasable().filter(pk__in=batch).order_by("pk").values_list("pk", flat=True)):
            Entry.objects.filter(pk__in=found).update(details=None, salt=None)
            record(change, nameless, ERASED, details={"entries": found})
