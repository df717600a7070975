"""Recovery: from a restore until an admin ends it, nothing is carried out and every proposal goes to a person."""

from datetime import datetime
from itertools import batched
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from audit.entries import Actor, record
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Invalid
from outbox import messages

from . import execution, forgotten, gate, history
from .models import Operation, Restore
from .progress import Fate, Leg
from .proposals import check_json
from .states import Reason, State
from .takeover import LONGEST_REASON

BATCH = 500


def in_doubt() -> QuerySet[Operation]:
    return Operation.objects.filter(Q(ended_at=None) | ~Q(alert=""), progress__forgotten_since__isnull=False)


def doubt_open(actor: Actor, backed_up_at: datetime) -> int:
    """Whatever was open at the backup may have been approved, sent or undone since."""
    ids = list(Operation.objects.filter(ended_at=None).values_list("id", flat=True))
    for batch in batched(ids, BATCH, strict=False):
        with Change() as change:
            for operation in change.lock_all(Operation, batch).values():
                _doubt(change, operation, actor, backed_up_at)
    return len(ids)


def _doubt(change: Change, operation: Operation, actor: Actor, backed_up_at: datetime) -> None:
    progress = operation.progress
    progress.forgotten_since, progress.proposed_in_recovery = progress.forgotten_since or backed_up_at, False
    history.record(change, operation, actor, "restore.doubted", backed_up_at=backed_up_at)
    if not progress.current:  # nothing can be reconciled before it has passed the gate and started
        return
    if (message := execution.message_of(change, operation)) and message.lease_until:
        operation.leg.doubted_at = operation.leg.doubted_at or message.started_at
    execution.drop_message(change, operation)
    if not progress.undoing:
        forgotten.doubt_steps(operation, change.now)
    forgotten.doubt(operation, progress.current, change.now)
    if operation.state != State.NEEDS_HUMAN:
        execution.reconcile_forgotten(change, operation, actor)
    else:  # it stays with a person, but what they knew or approved is out of date
        gate.withdraw(change, operation)
        execution.hand_over(change, operation, actor, Reason.UNKNOWN, forgotten.WHY)


def end_erased(change: Change, actor: Actor, ids: list[UUID]) -> None:
    """These had ended by the time they were erased, nobody knows how. Abandoned, they keep their business keys."""
    related = Q(pk__in=ids) | Q(undoes__in=ids) | Q(undos__in=ids, progress__undone_by__isnull=False)
    unfinished = Operation.objects.filter(related, Q(ended_at=None) | ~Q(alert=""))
    for operation in change.lock_all(Operation, set(unfinished.values_list("id", flat=True))).values():
        operation.alert = ""
        history.save(change, operation)
        if operation.ended_at:
            continue
        gate.withdraw(change, operation)
        execution.drop_message(change, operation)
        for step in operation.plan.steps:
            if operation.fate_of(step.name) is Fate.PENDING:
                operation.progress.legs[step.name] = Leg(Fate.UNKNOWN)
        if operation.state == State.AWAITING_APPROVAL:
            operation.process()
        history.move(change, operation, operation.abandon, actor, Reason.ENDED_SINCE_BACKUP)


def end(actor: Actor, reason: str) -> None:
    check_json(reason)
    if not reason.strip() or len(reason) > LONGEST_REASON:
        raise Invalid("reason_needed", _("Give a reason, of 4,000 characters at most."))
    with Change() as change:
        if not Restore.objects.filter(ended_at=None).update(ended_at=change.now):
            raise Conflict("not_in_recovery", _("This installation is not in recovery."))
        record(change, actor, "recovery.ended", details={"note": reason, "in_doubt": in_doubt().count()})
        messages.release(change, held=Reason.PAUSED)
