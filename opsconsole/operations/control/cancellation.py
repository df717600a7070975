from uuid import UUID

from audit.entries import Actor
from opsconsole.people.languages import as_phrase
from opsconsole.phrases import phrase, sentences
from opsconsole.store.change import Change
from opsconsole.tools import Conflict

from .. import lifecycle, transitions
from ..gate import approval_requests
from ..models import Operation
from ..states import WITHOUT_EFFECT, State


def cancel(operation_id: UUID, actor: Actor) -> Operation:
    """Cancel an operation. The caller checks that the actor may read it. Safe to repeat."""
    with Change() as change:
        operation = change.lock(Operation, operation_id)
        progress = operation.progress
        if operation.state in WITHOUT_EFFECT or progress.undoing or progress.cancelled_by:
            return operation
        too_late = operation.ended_at or (operation.undoes_id and progress.started)
        if not too_late and (operation.state != State.NEEDS_HUMAN or not operation.may_have_effect()):
            _cancel(change, operation, actor)
            return operation
        transitions.record(change, operation, actor, "cancellation.refused", "refused")
    advice = (
        phrase("Only an approved undo can reverse it.") if operation.ended_at else phrase("A person will settle it.")
    )
    detail = phrase(
        "This operation cannot be cancelled (state: %(state)s).", state=as_phrase(State(operation.state).label)
    )
    raise Conflict("too_late", sentences(detail, advice))


def _cancel(change: Change, operation: Operation, actor: Actor) -> None:
    operation.progress.cancelled_by = actor.name
    approval_requests.withdraw(change, operation)
    message = lifecycle.message_of(change, operation)
    if message and (message.lease_until or message.topic == lifecycle.LOOKUP):
        transitions.record(change, operation, actor, "cancellation.requested")  # carried out once the outcome is known
    else:
        lifecycle.drop_message(change, operation)
        lifecycle.wind_down(change, operation, actor)
