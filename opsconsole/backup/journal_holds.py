"""Journalling legal holds and retention periods, so that a restore does not purge what they keep."""

from contextlib import suppress

from audit.entries import COMMAND_LINE
from opsconsole.retention import legal_holds
from opsconsole.retention.models import FOR_GOOD, Hold
from opsconsole.retention.purge import RetentionForm, current
from opsconsole.store.change import Change
from opsconsole.tools import Invalid


def reinstate(holds: list[tuple[str, str, str]], periods: dict[str, int]) -> None:
    """Put them back. No hold is released and no period shortened, since the journal may be older."""
    for kind, target, reason in holds:
        if not Hold.objects.filter(kind=kind, target=target).exists():
            with suppress(Invalid):  # its operation or user came after the backup
                legal_holds.place(COMMAND_LINE, kind, target, reason)
    form = RetentionForm({}, instance=current())
    form.data = {name: _longer(months, periods.get(name, FOR_GOOD)) for name, months in form.before.items()}
    if form.data != form.before and form.is_valid():
        with Change() as change:
            form.commit(change, COMMAND_LINE)


def _longer(*months: int) -> int:
    return FOR_GOOD if FOR_GOOD in months else max(months)
