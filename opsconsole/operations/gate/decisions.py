"""Approving, rejecting and expiring operations that wait for approval."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.utils.translation import gettext as _

from approvals import seats, votes
from approvals.models import Approval, Decision
from audit.entries import WORKER
from opsconsole.people import totp_policy
from opsconsole.people.directory import user_by_id
from opsconsole.people.languages import translated
from opsconsole.people.models import Notification, User
from opsconsole.people.notifications.notify import notify
from opsconsole.phrases import remark
from opsconsole.store import clock
from opsconsole.store.batcher import Batcher
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Forbidden, Invalid, NotFound, Plan, Refusal, Risk

from .. import idempotency, lifecycle, plans, transitions
from ..duplicates import repeats
from ..idempotency import Kind
from ..models import Key, Operation
from ..privacy import masking
from ..proposals import LONGEST_REASON, check_json
from ..states import Reason, State
from . import approval_requests, approver_coverage, reminders
from .plan_changes import what_changed

EXPIRING_AT_ONCE = 200
OUTLAST_A_CHANGE = (Reason.SUSPECTED_DUPLICATE, Reason.REPEATS_COMPENSATED, Reason.OVER_CAP, Reason.CAP_IN_DOUBT)

UNDECIDED = remark("nobody decided in time")


@dataclass(frozen=True, slots=True)
class DecisionRequest:
    operation_id: UUID
    user: User
    digest: str
    approve: bool
    reason: str


@dataclass(frozen=True, slots=True)
class Decided:
    operation: Operation
    changed: bool = False  # not decided, since its plan has changed. The new plan commits, then this is refused


def decide(
    operation_id: UUID, user: User, digest: str, *, approve: bool, reason: str = "", may_repeat: bool = False
) -> Operation:
    """The one way in for a decision on what `digest` describes. A refusal is audited, then raised.

    With `may_repeat`, the decision that this user has made already, sent again by a double click, is no refusal.
    """
    request = DecisionRequest(operation_id, user, digest, approve, reason)
    try:
        decided = batcher.run(request)  # which calls `decide_in`
        if decided.changed:
            raise votes.stale()
        return decided.operation
    except Refusal as refusal:
        if may_repeat and refusal.code in ("already_decided", "already_approved") and is_repeat(request):
            return Operation.objects.get(pk=operation_id)
        record_refusal(operation_id, user, refusal)
        raise


def is_repeat(request: DecisionRequest) -> bool:
    """Whether the user has made just this decision, and it stands."""
    operation, reason = Operation.objects.get(pk=request.operation_id), request.reason.strip()
    standing = [Approval.State.OPEN, Approval.State.GRANTED] if request.approve else [Approval.State.REJECTED]
    if operation.approval_id is None:
        return False
    approval = Approval.objects.filter(pk=operation.approval_id, digest=request.digest, state__in=standing)
    same = {"approves": request.approve, "reason": reason and masking.reason_to_keep(operation, reason)}
    return Decision.objects.filter(approval__in=approval, user=request.user.pk, **same).exists()


def record_refusal(operation_id: UUID, user: User, refusal: Refusal) -> None:
    with Change() as change:
        for operation in change.lock_all(Operation, [operation_id]).values():
            why = {"code": refusal.code, "detail": translated(refusal.words)}  # as the user was told
            transitions.record(change, operation, user.actor, "decision.refused", "refused", **why)


def decide_in(change: Change, request: DecisionRequest) -> Decided:
    operation_id, user, digest = request.operation_id, request.user, request.digest
    approve, reason = request.approve, request.reason.strip()
    check_json(reason)
    if len(reason) > LONGEST_REASON:
        raise Invalid("reason_too_long", _("A reason can have 4,000 characters at most."))
    seen = change.read(Operation, operation_id)
    if seen is None or seen.approval_id is None:
        raise NotFound("nothing_to_decide", _("This is not waiting for a decision."))
    reason = reason and masking.reason_to_keep(seen, reason)
    at_the_gate = seen.state == State.AWAITING_APPROVAL
    plan = plans.replan(change, seen) if approve and at_the_gate else None
    operation = change.lock(Operation, operation_id)
    approval = change.lock(Approval, operation.approval_id)
    votes.check(change, approval, user.pk, digest)
    totp_policy.check_decider(user.pk, high_risk=operation.risk == Risk.HIGH)
    if operation.approval_id != seen.approval_id:
        raise votes.stale()
    if plan and plan != operation.plan and plans.digest_of(plans.canonical(plan)) != approval.digest:
        show_again(change, operation, plan)
        return Decided(operation, changed=True)
    if not approve and not reason:
        raise Invalid("reason_needed", _("Give a reason. The agent will read it."))

    asked = seats.standing(approval.panel).deciders.keys()
    manager = votes.decide(change, approval, user.pk, approve, reason).on_behalf_of_id
    said = {"on_behalf_of": user_by_id(manager).username} if manager else {}
    operation.progress.has_thread |= approve and bool(reason)
    outcome = "approved" if approve else "rejected"
    transitions.record(
        change, operation, user.actor, f"approval.{outcome}", outcome, digest=digest, note=reason, **said
    )
    if approval.state == Approval.State.GRANTED:
        approvers = [vote.user for vote in approval.panel.votes]
        (lifecycle.admit if at_the_gate else lifecycle.resend_approved)(change, operation, user.actor, approvers)
    elif approve:
        approver_coverage.pass_on(change, approval, asked - {user.pk})
    elif at_the_gate:
        _reject(change, operation, user, reason)
    else:
        lifecycle.hand_over(change, operation, user.actor, Reason.RESEND_NOT_APPROVED, reason)
    return Decided(operation)


def _lock_ahead(change: Change, requests: Sequence[DecisionRequest]) -> None:
    operations = change.lock_all(Operation, [each.operation_id for each in requests], wait=False)
    change.lock_all(Approval, [each.approval_id for each in operations.values() if each.approval_id], wait=False)


batcher = Batcher(decide_in, lock_ahead=_lock_ahead)


def show_again(change: Change, operation: Operation, plan: Plan) -> None:
    """Ask a locked operation's approvers again, with a new plan. That must have the same business key."""
    if idempotency.business_key(plan) != idempotency.business_key(operation.plan):
        outdate(change, operation)
        return
    rule, detail = (
        (Reason(operation.reason), operation.detail)
        if operation.reason in OUTLAST_A_CHANGE
        else (Reason.CHANGED, what_changed(operation.plan, plan))
    )
    plans.show(operation, plan)
    change.save(operation, *plans.SHOWN)
    approval_requests.ask(change, operation, WORKER, rule, detail)


def outdate(change: Change, operation: Operation, code: str = "") -> None:
    """End a locked operation that can no longer be approved. `code` names the refusal that it would now get."""
    approval_requests.withdraw(change, operation)
    transitions.move(change, operation, operation.expire, WORKER, Reason.OUTDATED, code)
    if operation.approval_id:
        reminders.tell_expired(change, operation, change.lock(Approval, operation.approval_id))
    else:  # it needed no approval, and has waited out a pause
        notify(change, operation.interested, Notification.Kind.EXPIRED, operation.id, mail=True)


def _reject(change: Change, operation: Operation, user: User, reason: str) -> None:
    transitions.move(change, operation, operation.reject, user.actor, Reason.REJECTED, reason)
    repeats.remember_rejection(change, operation)
    notify(change, {operation.requester_id} - {user.pk}, Notification.Kind.REJECTED, operation.id)


def lift_rejection(operation_id: UUID, user: User) -> None:
    """Let what was rejected be proposed again, under a new key. The rejections of equal calls are lifted with it."""
    with Change() as change:
        alike = repeats.rejected_alike(Operation.objects.get(pk=operation_id))
        operations = change.lock_all(Operation, {operation_id, *(each.id for each in alike)})
        if operations[operation_id].state != State.REJECTED:
            raise Conflict("not_rejected", _("This was not rejected."))
        for operation in operations.values():
            if user.pk not in seats.entitled(change.lock(Approval, operation.approval_id).panel):
                if operation.id != operation_id:
                    continue
                raise Forbidden("not_an_approver", _("You are not among the people who can decide this."))
            standing = Key.objects.filter(operation=operation, kind=Kind.REJECTION, lifted_at=None)
            if standing.update(lifted_at=change.now):
                transitions.record(change, operation, user.actor, "rejection.lifted")


def expire_overdue() -> int:
    overdue = Approval.objects.filter(state=Approval.State.OPEN, expires_at__lte=clock.now())
    subjects = dict(overdue.values_list("id", "subject")[:EXPIRING_AT_ONCE])
    if not subjects:
        return 0
    with Change() as change:
        operations = change.lock_all(Operation, subjects.values())
        for approval in change.lock_all(Approval, subjects).values():
            if approval.state == Approval.State.OPEN:
                _expire(change, operations[approval.subject], approval)
    return len(subjects)


def _expire(change: Change, operation: Operation, approval: Approval) -> None:
    votes.close(change, approval, Approval.State.EXPIRED)
    if operation.state == State.AWAITING_APPROVAL:
        transitions.move(change, operation, operation.expire, WORKER, Reason.UNDECIDED)
    else:
        lifecycle.hand_over(change, operation, WORKER, Reason.RESEND_NOT_APPROVED, UNDECIDED)
    reminders.tell_expired(change, operation, approval)
