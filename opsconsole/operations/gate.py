"""Asking people. Who is asked follows from the plan's risk and group."""

from datetime import datetime, time, timedelta

import msgspec
from django.utils import timezone

from approvals import deciding
from approvals.models import Approval
from audit.entries import Actor
from opsconsole.people.models import Notification
from opsconsole.people.notifications import announce, notify
from opsconsole.store import rows
from opsconsole.store.change import Change
from opsconsole.tools import Risk

from . import cover, discretion, history
from .models import Operation
from .states import Reason, State

TIME_TO_DECIDE = timedelta(days=14)


def ask(
    change: Change,
    operation: Operation,
    actor: Actor,
    rule: Reason,
    detail: str = "",
    *,
    quorum: int | None = None,
    approving: int | None = None,
) -> None:
    """Put the operation, as it is shown now, to those who may approve it. Earlier approvals no longer count.

    `approving` is a user who approves in the same change, and need not be asked.
    """
    withdraw(change, operation)
    approval = change.add(
        rows.new(
            Approval,
            subject=operation.id,
            digest=operation.digest,
            rule=rule,
            group=operation.group,
            named=[] if operation.group else operation.interested,
            excluded=operation.interested if operation.risk == Risk.HIGH else [],
            quorum=quorum or operation.plan.approvals,
            opened_at=change.now,
            expires_at=_expiry(operation, change.now),
        )
    )
    operation.approval_id, operation.reason = approval.id, rule
    operation.detail = detail and discretion.masked_text(operation, detail)
    asked = {"group": approval.group, "quorum": approval.quorum, "digest": approval.digest}
    if rulings := operation.plan.rulings:
        asked |= {"risk": operation.risk, "rules": msgspec.to_builtins(rulings)}
    history.record(change, operation, actor, "approval.requested", reason=rule, detail=detail, **asked)
    if approving is None or approval.quorum > 1:
        others = deciding.entitled(approval) - {approving}
        notify(change, others, Notification.Kind.APPROVAL, operation.id, mail=True, approval=approval.id)
        announce(change, approval.group, Notification.Kind.APPROVAL, operation.id, approval=approval.id)
    cover.review(change, approval)


def ask_about_repeat(
    change: Change, operation: Operation, actor: Actor, earlier: Operation, *, approving: int | None = None
) -> None:
    progress = operation.progress
    if earlier.alert and earlier.progress.forgotten_since and not progress.forgotten_since:  # never reconciled
        progress.forgotten_since, progress.proposed_in_recovery = earlier.progress.forgotten_since, True
    rule = Reason.REPEATS_COMPENSATED if earlier.state == State.COMPENSATED else Reason.SUSPECTED_DUPLICATE
    ask(change, operation, actor, rule, str(earlier.id), approving=approving)


def withdraw(change: Change, operation: Operation) -> None:
    if operation.approval_id:
        deciding.close(change, change.lock(Approval, operation.approval_id), Approval.State.VOID)


def approvers_remain(operation: Operation) -> bool:
    """Whether those who approved it would still be entitled to."""
    approvers = operation.progress.approvers
    if operation.group:
        others = frozenset(approvers) - deciding.managers_of(operation.group)
        return not others or deciding.stood_in_for_managers(operation.id, operation.group, others)
    return not approvers or deciding.without_a_group(operation.interested).issuperset(approvers)


def _expiry(operation: Operation, now: datetime) -> datetime:
    latest = now + TIME_TO_DECIDE
    zone = timezone.get_default_timezone()  # not the zone of whoever is signed in
    last_day = operation.last_day
    if last_day is None or not timezone.localdate(now, zone) <= last_day < timezone.localdate(latest, zone):
        return latest
    return datetime.combine(last_day + timedelta(days=1), time.min, zone)
