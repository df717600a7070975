from collections.abc import Mapping
from typing import Literal

from opsconsole.store.change import Change

from . import entries
from .models import Entry

EXPORTED = "audit.exported"


def record(actor: entries.Actor, form: Literal["csv", "report", "bundle"], scope: Mapping[str, object]) -> Entry:
    """Audit an export before it begins, so that an interrupted one is on record too."""
    with Change() as change:
        return entries.record(change, actor, EXPORTED, details={"form": form, **scope})
