"""Running an operation: its local effect, then its steps in order, or their undos in reverse.

A leg is a step or its undo. Every function takes a locked operation, and those that send or end expect it to have no
message in the outbox.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from audit.entries import Actor
from opsconsole.people.directory import operators_or_admins, user_named
from opsconsole.people.models import Notification
from opsconsole.people.notifications.notify import notify
from opsconsole.phrases import packed, remark, unpacked
from opsconsole.store.change import Change
from opsconsole.tools import Json, Recovery, Step
from outbox import messages
from outbox.destinations import destinations
from outbox.models import Message

from . import pauses, plans, tool_registry, transitions
from .journal import lost_calls
from .models import Operation
from .progress import Fate, Leg, undo_leg
from .states import Reason, State

STEP, LOOKUP = "step", "lookup"  # topics
LOCAL = remark("its own effect")
LOCAL_AND_STEPS = remark("its own effect, %(steps)s")


def admit(change: Change, operation: Operation, actor: Actor, approvers: list[int]) -> None:
    """Start an operation that has been approved or needs no approval."""
    operation.progress.approved, operation.progress.approvers = operation.digest, approvers
    operation.advanced_at = change.now
    if pause := pauses.covering(operation):
        stall(change, operation, actor, Reason.PAUSED, pause.what)
    else:
        start(change, operation, actor)


def start(change: Change, operation: Operation, actor: Actor) -> None:
    operation.progress.started = True
    if operation.progress.forgotten_since:
        lost_calls.doubt_steps(operation, change.now)
    if operation.plan.effect:
        operation.progress.confirm_local()
    if operation.plan.effect and not operation.undoes_id:
        tool = plans.tool_of(operation)
        plans.begin(change, tool, writes=True)
        operation.result = tool.apply(plans.run_of(operation))
    transitions.move(change, operation, operation.process, actor, **_authority(operation), result=operation.result)
    told = [user.pk for name in operation.plan.notifies if (user := user_named(name))]
    notify(change, told, Notification.Kind.EFFECT, operation.id)
    if operation.undoes_id:
        original = change.lock(Operation, operation.undoes_id)
        original.progress.undone_by = operation.id
        original.progress.forgotten_since = operation.progress.forgotten_since
        original.progress.forgotten_differs = operation.progress.forgotten_differs
        original.progress.proposed_in_recovery = operation.progress.proposed_in_recovery
        compensate(change, original, actor, Reason.UNDO, str(operation.id))
    else:
        advance(change, operation, actor)


def advance(change: Change, operation: Operation, actor: Actor) -> None:
    """Send the next leg, or end."""
    progress = operation.progress
    operation.advanced_at, operation.flagged_at = change.now, None
    if progress.undoing:
        legs = [undo_leg(step.name) for step in reversed(_done(operation)) if step.undo]
    else:
        legs = [step.name for step in operation.plan.steps]
    leg = next((name for name in legs if operation.fate_of(name) is not Fate.APPLIED), None)

    if progress.cancelled_by:
        wind_down(change, operation, actor)
    elif leg:
        progress.current = leg
        if progress.forgotten_since and leg not in progress.legs:
            lost_calls.doubt(operation, leg, change.now)
        if progress.legs.setdefault(leg, Leg()).fate is Fate.UNKNOWN and progress.forgotten_since:
            reconcile_forgotten(change, operation, actor)
        else:
            send(change, operation, actor)
    elif progress.undoing:
        _finish_compensating(change, operation, actor)
    else:
        transitions.move(change, operation, operation.complete, actor, result=operation.result)


def send(change: Change, operation: Operation, actor: Actor, due_at: datetime | None = None) -> None:
    """Put the current leg in the outbox."""
    if operation.progress.undoing:
        due_at = max(due_at or change.now, _settled_at(operation) or change.now)
    message = enqueue(change, operation, STEP, due_at)
    message.tries, message.spent = operation.leg.tries, operation.leg.spent
    if operation.progress.undoing:
        if operation.state != State.COMPENSATING:
            transitions.move(change, operation, operation.compensate, actor)
    elif operation.state != State.PROCESSING or operation.reason:
        transitions.move(change, operation, operation.process, actor)


def resend_approved(change: Change, operation: Operation, actor: Actor, approvers: list[int]) -> None:
    operation.progress.approved, operation.progress.approvers = operation.digest, approvers
    operation.advanced_at, operation.flagged_at = change.now, None
    if lost_calls.used_up_key(operation):
        operation.leg.salt = change.id.hex
    operation.leg.order_resend()
    send(change, operation, actor)


def reconcile_forgotten(change: Change, operation: Operation, actor: Actor) -> None:
    """Settle the current leg by its own rule, as if a call had been made and its answer lost."""
    recovery = lost_calls.rule_for(operation)
    if recovery is Recovery.LOOKUP:
        enqueue(change, operation, LOOKUP)
        stall(change, operation, actor, Reason.LOOKING_UP, lost_calls.WHY)
    elif recovery is Recovery.RESEND:
        send(change, operation, actor)
        stall(change, operation, actor, Reason.RESENDING, lost_calls.WHY)
    else:
        hand_over(change, operation, actor, Reason.UNKNOWN, lost_calls.why(operation))


def enqueue(change: Change, operation: Operation, topic: str, due_at: datetime | None = None) -> Message:
    leg = operation.progress.current
    destination = operation.step_of(leg).destination
    message = messages.enqueue(change, topic, destination, {"leg": leg}, subject=operation.id, due_at=due_at)
    operation.progress.message = message.id
    transitions.save(change, operation)
    return message


def message_of(change: Change, operation: Operation) -> Message | None:
    return change.lock(Message, operation.progress.message) if operation.progress.message else None


def drop_message(change: Change, operation: Operation) -> None:
    if message := message_of(change, operation):
        messages.finish(change, message)
        operation.progress.message = None


def applied(change: Change, operation: Operation, actor: Actor) -> None:
    """Record that the current leg took effect, and go on."""
    operation.leg.confirm()
    _tell_tool(operation, applied=True)
    advance(change, operation, actor)


def failed(change: Change, operation: Operation, actor: Actor, reason: Reason, detail: str) -> None:
    """Record that the current leg has failed for good, with no effect."""
    _tell_tool(operation, applied=False)
    if operation.progress.cancelled_by:
        wind_down(change, operation, actor)
    elif not operation.may_have_effect():
        transitions.move(change, operation, operation.fail, actor, reason, detail)
        notify(change, [operation.requester_id], Notification.Kind.FAILED, operation.id, mail=True)
    elif operation.progress.undoing or not operation.step_of(operation.progress.current).critical:
        hand_over(change, operation, actor, reason, detail)
    else:
        (hand_over if irreversible(operation) else compensate)(change, operation, actor, reason, detail)


def stall(change: Change, operation: Operation, actor: Actor, reason: Reason, detail: str) -> None:
    """Say why the current leg is not done yet."""
    if operation.progress.undoing:
        transition = operation.compensate
    elif operation.fate_of(operation.progress.current) is Fate.UNKNOWN:
        transition = operation.doubt
    else:
        transition = operation.wait
    held = reason in (Reason.BREAKER_OPEN, Reason.NOT_CONFIGURED, Reason.NO_JOURNAL, Reason.NO_RUNNER, Reason.PAUSED)
    if transitions.move(change, operation, transition, actor, reason, detail) and held:
        notify(change, [operation.requester_id], Notification.Kind.WAITING, operation.id)


def hand_over(change: Change, operation: Operation, actor: Actor, reason: Reason, detail: str = "") -> None:
    operation.advanced_at = change.now
    transitions.move(change, operation, operation.hand_over, actor, reason, detail)
    call_operators(change, operation)


def call_operators(change: Change, operation: Operation) -> None:
    operation.flagged_at = change.now
    transitions.save(change, operation)
    notify(change, operators_or_admins(), Notification.Kind.TAKEOVER, operation.id, mail=True)


def wind_down(change: Change, operation: Operation, actor: Actor) -> None:
    """Carry out a cancellation. What was or may have been applied is compensated, or left to a person."""
    by = operation.progress.cancelled_by
    if not operation.may_have_effect():
        operation.progress.cancelled_by = ""
        transitions.move(change, operation, operation.cancel, actor, Reason.CANCELLED, by)
    elif irreversible(operation) or operation.fate_of(operation.progress.current) is Fate.UNKNOWN:
        hand_over(change, operation, actor, Reason.CANCELLED, by)
    else:
        compensate(change, operation, actor, Reason.CANCELLED, by)


def compensate(change: Change, operation: Operation, actor: Actor, reason: Reason, detail: str) -> None:
    progress = operation.progress
    progress.undoing, progress.undone_because, progress.cancelled_by = True, (reason, packed(detail)), ""
    transitions.move(change, operation, operation.compensate, actor, reason, detail)
    advance(change, operation, actor)


def abandon(change: Change, operation: Operation, actor: Actor, reason: Reason, detail: str) -> None:
    transitions.move(change, operation, operation.abandon, actor, reason, detail)
    if undo := _undo_of(change, operation):
        transitions.move(change, undo, undo.abandon, actor, reason, detail)


def irreversible(operation: Operation) -> list[str]:
    """What was or may have been applied, and has no undo."""
    tool = tool_registry.find(operation.tool)
    stays = operation.progress.local is Fate.APPLIED and not (tool and tool.reversible)
    return [LOCAL] * stays + [step.name for step in _done(operation) if not step.undo]


def listed(standing: Collection[str]) -> str:
    """What `irreversible` returned, in words."""
    steps = ", ".join(name for name in standing if name != LOCAL)
    if LOCAL not in standing:
        return steps
    return LOCAL_AND_STEPS % {"steps": steps} if steps else LOCAL


def _authority(operation: Operation) -> Json:
    if operation.approval_id:
        return {"policy": "approved"}
    return {"policy": "standing", "rule": operation.allowed_by} if operation.allowed_by else {"policy": "automatic"}


def _done(operation: Operation) -> list[Step]:
    return [step for step in operation.plan.steps if operation.fate_of(step.name) is not Fate.PENDING]


def _settled_at(operation: Operation) -> datetime | None:
    """The earliest time to undo a step whose outcome is unknown. Sooner, the undo could overtake it."""
    name = operation.progress.current.partition(":")[0]
    leg = operation.progress.legs[name]
    if leg.fate is not Fate.UNKNOWN or not leg.given_up_at:
        return None
    return leg.given_up_at + timedelta(seconds=destinations()[operation.step_of(name).destination].settle_seconds)


def _finish_compensating(change: Change, operation: Operation, actor: Actor) -> None:
    standing = irreversible(operation)
    if operation.progress.local is Fate.APPLIED and LOCAL not in standing:
        plans.tool_of(operation).undo(plans.run_of(operation))
    if standing:  # only a person starts a compensation that cannot be whole
        abandon(change, operation, actor, Reason.IRREVERSIBLE, listed(standing))
        return
    reason, detail = operation.progress.undone_because
    transitions.move(change, operation, operation.finish_compensating, actor, Reason(reason), unpacked(detail))
    if undo := _undo_of(change, operation):
        undo.result = {"compensated": str(operation.id)}
        transitions.move(change, undo, undo.complete, actor, result=undo.result)
    else:
        notify(change, [operation.requester_id], Notification.Kind.FAILED, operation.id, mail=True)


def _undo_of(change: Change, operation: Operation) -> Operation | None:
    """The approved undo that is waiting for this operation's compensation."""
    undo_id = operation.progress.undone_by
    return change.lock(Operation, undo_id) if undo_id else None


def _tell_tool(operation: Operation, *, applied: bool) -> None:
    if not operation.progress.undoing and (tool := tool_registry.find(operation.tool)):
        tool.step_ended(plans.run_of(operation), operation.step_of(operation.progress.current), applied)
