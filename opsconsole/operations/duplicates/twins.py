"""An operation's twins: the others that ask for the same thing, which is known by a shared business or content key.

"Nothing happened" is true of a rejected retry and false of the payment, so what is said of one names the other.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from ..models import Key, Operation
from ..states import UNDER_WAY, WITHOUT_EFFECT, Reason, State
from . import key_recipes

SHARED = (Key.Kind.BUSINESS, Key.Kind.CONTENT)
READ = ("state", "alert", "progress", "created_at", "ended_at")  # not the plan, which may be a megabyte
NAMES_THE_ORIGINAL = (Reason.SUSPECTED_DUPLICATE, Reason.REPEATS_COMPENSATED)

PROPOSED_AGAIN = _("The same was also proposed as operation {}.")
IN_DOUBT = _("That operation may have taken effect, and an operator has been asked to check.")
ACCEPTED = _("That operation has completed: its receiver accepted it.")
OUTCOMES = {  # the most important first
    State.COMPLETED: _("That operation has completed: it took effect."),
    State.ABANDONED: _("That operation was abandoned, and part of it stands or may stand."),
    **dict.fromkeys(UNDER_WAY, _("That operation is still under way, and may have taken effect.")),
    State.AWAITING_APPROVAL: _("That operation is still awaiting approval."),
    State.COMPENSATED: _("That operation took effect and was undone."),
    **dict.fromkeys(WITHOUT_EFFECT, _("That operation ended without effect.")),
}


@dataclass(frozen=True, slots=True)
class Twin:
    id: UUID
    stands: bool  # it has, may have or may yet have an effect
    words: str  # in the active language


def of(operation: Operation) -> list[Twin]:
    """The twins to mention: its suspected original, and the most important other one."""
    if not _could_mislead(operation):
        return []
    repeats, told = operation.progress.repeats, []
    original = Operation.objects.only(*READ).filter(pk=repeats).first() if repeats else None
    if original:
        named = operation.reason in NAMES_THE_ORIGINAL
        told.append(_twin(original, "" if named else Reason.SUSPECTED_DUPLICATE.explained(str(original.id))))
    others = _since(original or operation, operation).only(*READ).filter(~Q(state__in=WITHOUT_EFFECT) | ~Q(alert=""))
    weightiest = min([*filter(None, [original]), *others], key=_lightness, default=None)
    if weightiest and weightiest != original and _stands(weightiest):
        told.append(_twin(weightiest, str(PROPOSED_AGAIN).format(weightiest.id)))
    return told


def notes(ids: Iterable[UUID]) -> dict[UUID, str]:
    """A note on the twins of each of these operations, for a list or a notification."""
    operations = Operation.objects.filter(pk__in=list(ids)).only(*READ)
    for operation in operations:
        operation.reason = Reason.NONE  # a list need not show the reason, so the note names the original itself
    return {each.id: " ".join(twin.words for twin in of(each)) for each in operations}


def open_successors(operation: Operation) -> QuerySet[Operation]:
    """The open operations that share a key with this one, including keys that it has yet to take."""
    due = [slot.digest for slot in key_recipes.slots_of(operation) if slot.kind in SHARED]
    return _since(operation, operation, due).filter(ended_at=None)


def _since(first: Operation, operation: Operation, more: Iterable[str] = ()) -> QuerySet[Operation]:
    """The operation's twins from `first` on. Older ones, such as last month's payment, are unrelated."""
    own = Key.objects.filter(operation=operation, kind__in=SHARED, lifted_at=None).values_list("digest", flat=True)
    holders = Key.objects.filter(digest__in=[*own, *more], lifted_at=None).exclude(operation=operation)
    return Operation.objects.filter(pk__in=holders.values("operation"), created_at__gte=first.created_at)


def _could_mislead(operation: Operation) -> bool:
    if operation.progress.repeats and operation.state != State.COMPLETED:
        return True
    return operation.state in WITHOUT_EFFECT or bool(operation.alert) or operation.progress.corrected


def _twin(twin: Operation, introduction: str) -> Twin:
    outcome = OUTCOMES[State(twin.state)]
    if twin.alert and twin.ended_at:
        outcome = IN_DOUBT
    elif twin.state == State.COMPLETED and twin.progress.only_accepted:
        outcome = ACCEPTED
    return Twin(twin.id, _stands(twin), f"{introduction} {outcome}".strip())


def _stands(twin: Operation) -> bool:
    return bool(twin.alert) or twin.state not in (State.COMPENSATED, *WITHOUT_EFFECT)


def _lightness(twin: Operation) -> int:
    return list(OUTCOMES).index(State.ABANDONED if twin.alert else State(twin.state))
