"""Calls that a restore may have forgotten: they were made after the backup, so nothing here remembers them."""

from datetime import datetime

from opsconsole.phrases import remark
from opsconsole.store.cache import remembered
from opsconsole.tools import Recovery

from .models import Operation, Restore
from .progress import Fate, Leg
from .states import OPEN, WITHOUT_EFFECT

WHY = remark("it may have been sent between a backup and its restore")


@remembered
def recovery() -> Restore | None:
    return Restore.objects.filter(ended_at=None).order_by("restored_at").last()


def doubt_steps(operation: Operation, now: datetime) -> None:
    for step in operation.plan.steps:
        doubt(operation, step.name, now)


def doubt(operation: Operation, name: str, now: datetime) -> None:
    progress = operation.progress
    assert progress.forgotten_since
    if operation.fate_of(name) is Fate.APPLIED:
        return
    if progress.proposed_in_recovery and operation.step_of(name).recovery is Recovery.HUMAN:
        return  # its approver was told why they were asked, and is that person
    leg = progress.legs.setdefault(name, Leg())
    leg.fate, leg.spent, leg.ordered, leg.given_up_at = Fate.UNKNOWN, 0, False, now
    leg.doubted_at = min(leg.doubted_at or now, progress.forgotten_since)


def note_state(operation: Operation) -> None:
    """One that ends before it could be reconciled may have had an effect all the same, so operators get to see it."""
    progress = operation.progress
    if operation.state in OPEN:
        return
    unreconciled = operation.state in WITHOUT_EFFECT and not progress.started and not progress.proposed_in_recovery
    if unreconciled and (operation.plan.steps or operation.undoes_id):
        operation.alert = operation.plan.steps[0].name if operation.plan.steps else operation.tool
    else:
        progress.forgotten_since = None
