"""Restore mode: after a restore or failover, nothing is sent and proposals go to people until an admin ends it."""

from collections.abc import Iterable
from datetime import datetime
from itertools import batched
from uuid import UUID

import msgspec
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from audit.entries import Actor, record
from opsconsole.phrases import remark
from opsconsole.store import clock, journal_hooks, rows
from opsconsole.store.change import Change
from opsconsole.tools import Conflict
from outbox import messages

from .. import lifecycle, transitions
from ..duplicates import repeats
from ..gate import approval_requests
from ..journal import journal_log, lost_calls
from ..models import Forgotten, Key, Operation, Restore
from ..progress import Fate, Leg, undo_leg
from ..proposals import checked_reason
from ..states import Reason, State
from . import corrections

Kind = Forgotten.Kind

BATCH = 500
SOMEBODY = remark("somebody, at a time that the database has lost")

REMEMBER = """
INSERT INTO operations_forgotten AS known (key, kind, calls, at, until)
SELECT key, kind, calls, min(at), nullif(max(coalesce(until, 'infinity')), 'infinity')
FROM json_populate_recordset(NULL::operations_forgotten, %s::json) GROUP BY key, kind, calls
ON CONFLICT (key, kind, calls) DO UPDATE SET at = least(known.at, excluded.at),
    until = nullif(greatest(coalesce(known.until, 'infinity'), coalesce(excluded.until, 'infinity')), 'infinity')
"""


def in_doubt() -> QuerySet[Operation]:
    return Operation.objects.filter(Q(ended_at=None) | ~Q(alert=""), progress__forgotten_since__isnull=False)


def remember(lost: Iterable[journal_log.Batch]) -> tuple[datetime | None, bool]:
    """Store the records that the database had lost. Returns the time of the first, and whether one is a snapshot's."""
    since, snapshot, now = None, False, clock.now()
    for batches in batched(lost, BATCH, strict=False):
        records = [msgspec.structs.asdict(each) | {"at": batch.at} for batch in batches for each in batch.records]
        lasting = [each for each in records if each["key"] and (each["until"] is None or each["until"] > now)]
        rows.execute(REMEMBER, [msgspec.json.encode(lasting).decode()])
        since = min(since or batches[0].at, *(batch.at for batch in batches))
        snapshot |= any(each["kind"] == Kind.SNAPSHOT for each in records)
    return since, snapshot


def doubt_open(actor: Actor, backed_up_at: datetime) -> int:
    """Put open operations in doubt: they may have been approved, sent or undone since the backup."""
    ids = list(Operation.objects.filter(ended_at=None).values_list("id", flat=True))
    for batch in batched(ids, BATCH, strict=False):
        said = Forgotten.objects.filter(key__in=map(str, batch)).order_by("at").values_list("key", "kind")
        stops = {UUID(id): Kind(kind) for id, kind in said}
        with Change() as change:
            for operation in change.lock_all(Operation, batch).values():
                if not operation.ended_at:
                    _replay(change, operation, actor, backed_up_at, stops.get(operation.id))
    return in_doubt().filter(ended_at=None).count()


def _replay(change: Change, operation: Operation, actor: Actor, backed_up_at: datetime, stop: Kind | None) -> None:
    progress = operation.progress
    lost_calls.recognise(operation, change.now)
    if stop not in (Kind.CANCELLED, Kind.REJECTED) or progress.forgotten_since or operation.may_have_effect():
        _doubt(change, operation, actor, backed_up_at)
    if not stop or (progress.started and not progress.current):  # an undo's original is stopped in its place
        return
    approval_requests.withdraw(change, operation)
    lifecycle.drop_message(change, operation)
    if stop is Kind.REJECTED and operation.state == State.AWAITING_APPROVAL:
        lost = _("It was rejected at a time that the database has lost, together with the reason.")
        transitions.move(change, operation, operation.reject, actor, Reason.REJECTED, lost)
        repeats.remember_rejection(change, operation)
    elif progress.undoing or (stop is Kind.ABANDONED and progress.started):  # a cancellation could undo it
        lifecycle.hand_over(change, operation, actor, Reason.UNKNOWN, lost_calls.why(operation))
    else:
        progress.cancelled_by = SOMEBODY
        lifecycle.wind_down(change, operation, actor)


def _doubt(change: Change, operation: Operation, actor: Actor, backed_up_at: datetime) -> None:
    progress = operation.progress
    progress.forgotten_since = min(progress.forgotten_since or backed_up_at, backed_up_at)
    progress.proposed_in_recovery = False
    transitions.record(change, operation, actor, "restore.doubted", backed_up_at=backed_up_at)
    if not progress.current:  # nothing can be reconciled before it has passed the gate and started
        return
    if (message := lifecycle.message_of(change, operation)) and message.lease_until:
        operation.leg.doubted_at = operation.leg.doubted_at or message.started_at
    lifecycle.drop_message(change, operation)
    if not progress.undoing:
        lost_calls.doubt_steps(operation, change.now)
        unsettled = (step.name for step in operation.plan.steps if operation.fate_of(step.name) is not Fate.APPLIED)
        progress.current = next(unsettled, progress.current)
    lost_calls.doubt(operation, progress.current, change.now)
    if operation.state != State.NEEDS_HUMAN:
        lifecycle.reconcile_forgotten(change, operation, actor)
    else:  # it stays with a person, but what they knew or approved is out of date
        approval_requests.withdraw(change, operation)
        lifecycle.hand_over(change, operation, actor, Reason.UNKNOWN, lost_calls.why(operation))


def doubt_undone(actor: Actor, backed_up_at: datetime) -> None:
    """Alert operators to completed operations that may have been undone or corrected since the backup."""
    undone = Forgotten.objects.filter(kind=Kind.UNDONE, at__gte=backed_up_at)
    holders = Key.objects.filter(digest__in=undone.values("key"), operation__state=State.COMPLETED, operation__alert="")
    calls = set(undone.values_list("calls", flat=True))
    with Change() as change:
        for operation in change.lock_all(Operation, set(holders.values_list("operation", flat=True))).values():
            if lost_calls.calls_of(operation) in calls:
                operation.progress.forgotten_since = backed_up_at
                last = operation.plan.steps[-1]
                operation.alert = undo_leg(last.name) if last.undo else last.name
                transitions.record(change, operation, actor, "restore.doubted", backed_up_at=backed_up_at)
                lifecycle.call_operators(change, operation)


def doubt_failed(actor: Actor, backed_up_at: datetime) -> None:
    """Alert operators to failed operations that a late answer or a correction has since said took effect."""
    sent = Forgotten.objects.filter(kind=Kind.SENT, at__gte=backed_up_at)
    own = Key.objects.filter(kind__in=(Key.Kind.REQUEST, Key.Kind.DERIVED), digest__in=sent.values("key"))
    failed = own.filter(operation__state=State.FAILED, operation__alert="").values_list("operation", flat=True)
    with Change() as change:
        for operation in change.lock_all(Operation, set(failed)).values():
            if operation.plan.steps:
                corrections.raise_alert(change, operation, operation.plan.steps[0].name)
                transitions.record(change, operation, actor, "restore.doubted", backed_up_at=backed_up_at)


def end_erased(change: Change, actor: Actor, ids: list[UUID]) -> None:
    """Abandon operations that were erased after the backup. Their outcome is unknown, so they keep their keys."""
    related = Q(pk__in=ids) | Q(undoes__in=ids) | Q(undos__in=ids, progress__undone_by__isnull=False)
    unfinished = Operation.objects.filter(related, Q(ended_at=None) | ~Q(alert=""))
    for operation in change.lock_all(Operation, set(unfinished.values_list("id", flat=True))).values():
        operation.alert = ""
        transitions.save(change, operation)
        if operation.ended_at:
            continue
        approval_requests.withdraw(change, operation)
        lifecycle.drop_message(change, operation)
        for step in operation.plan.steps:
            if operation.fate_of(step.name) is Fate.PENDING:
                operation.progress.legs.setdefault(step.name, Leg()).reopen()
        if operation.state == State.AWAITING_APPROVAL:
            operation.process()
        transitions.move(change, operation, operation.abandon, actor, Reason.ENDED_SINCE_BACKUP)


def end(actor: Actor, reason: str) -> None:
    reason = checked_reason(reason)
    try:
        journal_log.handle_lost_commits()  # the old installation may have gone on after the restore
    except journal_log.UNUSABLE as error:
        raise Conflict("no_journal", _("The journal cannot be read: %(error)s") % {"error": error}) from error
    with Change() as change:
        if not Restore.objects.filter(ended_at=None).update(ended_at=change.now):
            raise Conflict("not_in_recovery", _("This installation is not in recovery."))
        record(change, actor, "recovery.ended", details={"note": reason, "in_doubt": in_doubt().count()})
        messages.release(change, held=Reason.PAUSED)
        journal_hooks.announce(change)  # the journal is written to again
