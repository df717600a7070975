"""The takeover queue: operations that need a person, and the answers that an operator can give."""

from datetime import timedelta
from enum import StrEnum
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from audit import entries
from audit.entries import Actor
from opsconsole.people.languages import calendar_day
from opsconsole.people.models import User
from opsconsole.store import clock
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Forbidden, Refusal, Risk
from outbox import messages
from outbox.models import Message

from .. import idempotency, lifecycle, plans, replies, transitions
from ..gate import approval_requests
from ..models import Operation
from ..policy import rules
from ..privacy import masking
from ..progress import Fate
from ..proposals import check_json, checked_reason
from ..states import UNDER_WAY, Reason, State
from . import corrections

PATIENCE = timedelta(hours=1)


class Resolution(StrEnum):
    HAPPENED = "happened"
    SEND_AGAIN = "send_again"  # it did not happen
    COMPENSATE = "compensate"
    ABANDON = "abandon"
    TOOK_EFFECT = "took_effect"  # these two put the record of an ended operation right
    NO_EFFECT = "no_effect"
    SEEN = "seen"  # answers an alert, and changes nothing else


CORRECTIONS = [Resolution.TOOK_EFFECT, Resolution.NO_EFFECT]


def queue() -> QuerySet[Operation]:
    itself = Q(undoes=None) | Q(progress__started__isnull=True)  # a started undo shows as its original
    stuck = Q(state__in=UNDER_WAY, advanced_at__lte=clock.now() - PATIENCE)
    needed = Q(state=State.NEEDS_HUMAN) | stuck | Q(last_day__lte=calendar_day())
    return Operation.objects.filter((Q(ended_at=None) & needed & itself) | ~Q(alert=""))


def likeness(operation: Operation) -> tuple[str, ...]:
    """A key that is equal for operations which are in the queue for the same cause."""
    return operation.tool, operation.state, operation.reason, operation.alert, operation.progress.current


def alike(operation: Operation) -> QuerySet[Operation]:
    tool, state, reason, alert, leg = likeness(operation)
    same_leg = Q(progress__current=leg) if leg else Q(progress__current__isnull=True)
    return queue().filter(same_leg, tool=tool, state=state, reason=reason, alert=alert).order_by("advanced_at", "id")


def dead_letters() -> QuerySet[Message]:
    return Message.objects.filter(dead_at__isnull=False)


def resolutions_for(operation: Operation) -> list[Resolution]:
    resolutions = [*CORRECTIONS] if corrections.correctable(operation) else []
    if operation.alert and idempotency.taken_by(operation):  # else a repeat would then pass unasked
        resolutions.append(Resolution.SEEN)
    progress = operation.progress
    if operation.state not in UNDER_WAY or (operation.undoes_id and progress.started):
        return resolutions
    if progress.current:
        resolutions.append(Resolution.HAPPENED)
        if operation.leg.fate is not Fate.APPLIED:
            resolutions.append(Resolution.SEND_AGAIN)
    if operation.may_have_effect() and not progress.undoing:
        resolutions.append(Resolution.COMPENSATE)
    return [*resolutions, Resolution.ABANDON]


def leg_for(operation: Operation) -> str:
    """What an answer is about, unless the operator names another leg."""
    return corrections.choices(operation)[0] if corrections.correctable(operation) else operation.progress.current


def situation(operation: Operation) -> str:
    """A digest of what the operator saw, so that a stale page cannot answer for a later call."""
    leg = operation.progress.legs.get(operation.progress.current)
    parts = (operation.state, operation.progress.current, leg and leg.fate, leg and leg.tries, operation.alert)
    fates = sorted(f"{name} {each.fate}" for name, each in operation.progress.legs.items())
    return plans.digest_of(repr([*map(str, parts), operation.approval_id, fates]))[:16]


def resolve(
    operation_id: UUID, user: User, resolution: Resolution, reason: str, *, seen: str, reply: str = "", about: str = ""
) -> Operation:
    """Record an operator's word. `reply` is what the receiver would have answered, for later steps that need it.

    `about` is the leg that a correction is for.
    """
    _authorise(user)
    reason = checked_reason(reason)
    check_json([reply, about])
    with Change() as change:
        operation = change.lock_all(Operation, [operation_id]).get(operation_id)
        if not operation or seen != situation(operation) or resolution not in resolutions_for(operation):
            raise Conflict("changed", _("This has changed since you opened it. Nothing was decided: read it again."))
        step = (about or leg_for(operation)) if resolution in CORRECTIONS else operation.progress.current
        reason = masking.reason_to_keep(operation, reason)
        operation.owner_id = user.pk
        transitions.record(change, operation, user.actor, f"takeover.{resolution}", resolution, step=step, note=reason)
        if resolution in CORRECTIONS:
            applied = resolution is Resolution.TOOK_EFFECT
            corrections.correct(change, operation, user.actor, step, reason, applied=applied, reply=reply)
            return operation
        if resolution is Resolution.SEEN:
            operation.alert = ""
            return operation
        approval_requests.withdraw(change, operation)
        message = lifecycle.message_of(change, operation)
        if message and message.lease_until and not message.dead_at:
            raise Conflict("in_flight", _("A call is under way. Wait a moment for its answer."))
        if message and message.lease_until and message.topic == lifecycle.STEP:  # its answer could not be settled
            operation.leg.tries += 1
            operation.leg.doubt(message.started_at, change.now)
        lifecycle.drop_message(change, operation)
        if (
            resolution is not Resolution.HAPPENED
            or lifecycle.irreversible(operation)
            or not operation.step_of(step).undo
        ):
            operation.progress.cancelled_by = ""  # else this is the outcome that a cancellation was waiting for
        _carry_out(change, operation, user.actor, resolution, reason, reply)
        return operation


def resolve_all(seen: dict[UUID, str], user: User, resolution: Resolution, reason: str) -> dict[UUID, Refusal]:
    """The same word on each operation, in the situation that was seen. Returns why any were refused."""
    _authorise(user)
    reason = checked_reason(reason)
    refused = {}
    for operation_id, situation in seen.items():
        try:
            resolve(operation_id, user, resolution, reason, seen=situation)
        except Refusal as refusal:
            refused[operation_id] = refusal
    return refused


def _carry_out(
    change: Change, operation: Operation, actor: Actor, resolution: Resolution, reason: str, reply: str
) -> None:
    if resolution is Resolution.HAPPENED:
        if reply:
            replies.keep_reply(operation, reply)
        lifecycle.applied(change, operation, actor)
    elif resolution is Resolution.SEND_AGAIN:
        _order_resend(change, operation, actor, reason)
    elif resolution is Resolution.COMPENSATE:
        lifecycle.compensate(change, operation, actor, Reason.BY_OPERATOR, reason)
    elif operation.may_have_effect():
        lifecycle.abandon(change, operation, actor, Reason.BY_OPERATOR, reason)
    else:
        transitions.move(change, operation, operation.cancel, actor, Reason.BY_OPERATOR, reason)


def _order_resend(change: Change, operation: Operation, actor: Actor, reason: str) -> None:
    progress, plan = operation.progress, operation.plan
    if not progress.undoing:
        plan = rules.judged(rules.at_its_tools_risk(plan), operation.agent_id)
    addressed = plans.addressed(plan)
    intact = operation.digest if progress.only_rules_differ else progress.approved
    progress.only_rules_differ = addressed == plan and plans.digest_of(operation.shown) == intact
    plans.show(operation, addressed)
    change.save(operation, *plans.SHOWN)
    stands = operation.digest == operation.approved_digest and not approval_requests.objection(operation)
    needs_approval = progress.approvers or operation.risk != Risk.LOW
    if operation.risk == Risk.HIGH or (needs_approval and not stands):
        transitions.move(change, operation, operation.hand_over, actor, Reason.RESEND_NEEDS_APPROVAL, reason)
        approval_requests.ask(change, operation, actor, Reason.RESEND_NEEDS_APPROVAL, reason, one_of_each=stands)
    else:
        lifecycle.resend_approved(change, operation, actor, progress.approvers)


def take(operation_id: UUID, user: User) -> None:
    """Make the operator its owner, so that others know who is looking into it."""
    _authorise(user)
    with Change() as change:
        operation = change.lock(Operation, operation_id)
        if operation.owner_id != user.pk:
            operation.owner_id = user.pk
            transitions.record(change, operation, user.actor, "takeover.taken")


def resolve_dead_letter(message_id: UUID, user: User, reason: str, *, retry: bool) -> None:
    _authorise(user)
    reason = checked_reason(reason)
    with Change() as change:
        message = change.lock_all(Message, [message_id]).get(message_id)
        if not message or not message.dead_at:
            raise Conflict("changed", _("Somebody has dealt with this message already."))
        if message.subject and not retry:
            raise Conflict("has_operation", _("This message belongs to an operation. Decide on the operation's page."))
        (messages.revive if retry else messages.finish)(change, message)
        details = {"message": message.id, "topic": message.topic, "note": reason}
        entries.record(change, user.actor, "dead_letter.retried" if retry else "dead_letter.dropped", details=details)


def _authorise(user: User) -> None:
    if not user.is_operator:
        raise Forbidden("not_an_operator", _("Only operators can take over."))
