"""A changed contract voids the approvals that are pending on it. Triggers say which proposals to look at."""

from opsconsole.operations import plans
from opsconsole.operations.gate import decisions
from opsconsole.operations.models import Operation
from opsconsole.operations.states import State
from opsconsole.store.change import Change
from opsconsole.tools import Refusal

from ..models import Recheck


def void_outdated() -> int:
    """Void outdated approvals, one at a time. Meanwhile, approving one is refused anyway."""
    if not Recheck.objects.exists():
        return 0
    with Change() as change:
        recheck = Recheck.objects.select_for_update(skip_locked=True).order_by("id").first()
        if recheck is None:
            return 0
        seen = change.read(Operation, recheck.operation)
        if seen and seen.state == State.AWAITING_APPROVAL:
            _recheck(change, seen)
        recheck.delete()
    return 1


def _recheck(change: Change, seen: Operation) -> None:
    try:
        plan = plans.replan(change, seen)
    except Refusal as refusal:
        plan, why = None, refusal.code
    operation = change.lock(Operation, seen.id)
    if operation.state != State.AWAITING_APPROVAL:
        return
    if operation.digest != seen.digest:  # edited in between
        Recheck.objects.create(operation=operation.id)
    elif plan is None:
        decisions.outdate(change, operation, why)
    elif plans.digest_of(plans.canonical(plan)) != operation.digest:
        decisions.show_again(change, operation, plan)
