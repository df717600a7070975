"""Which operations an agent or a user may read."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from opsconsole.people.models import User
from opsconsole.store import rows
from opsconsole.tools import NotFound

from . import keys
from .agents import Caller
from .models import Key, Operation


def proposed_by(caller: Caller) -> QuerySet[Operation]:
    return Operation.objects.filter(Exists(Key.objects.filter(operation=OuterRef("pk"), agent=caller.id)))


def read(caller: Caller, operation_id: UUID) -> Operation:
    operation = rows.by_id(Operation, [operation_id]).get(operation_id)
    if not operation or not (operation.agent_id == caller.id or operation.keys.filter(agent=caller.id).exists()):
        raise NotFound("unknown_operation", f"You have proposed no operation {operation_id}.")
    return operation


def by_key(caller: Caller, key: str) -> Operation | None:
    holder = keys.look_up({Key.Kind.REQUEST: keys.request_key(caller.actor, key)})[Key.Kind.REQUEST].holder
    return holder.operation if holder else None


def visible_to(user: User) -> QuerySet[Operation]:
    if user.reads_everything or user.is_operator:
        return Operation.objects.all()
    return Operation.objects.filter(Q(group__in=user.sees) | Q(interested__contains=[user.pk]))
