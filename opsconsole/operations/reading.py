"""Which operations an agent or a user may read."""

from collections import defaultdict
from datetime import date, datetime, time
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db.models import BigIntegerField, Exists, F, Func, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals import delegations
from approvals.models import Approval, Decision
from opsconsole.people.models import User
from opsconsole.store import clock, rows
from opsconsole.store.probing import has
from opsconsole.tools import NotFound

from . import keys
from .agents import Caller
from .models import Key, Operation
from .models.operation import ONCE_ASKED


def proposed_by(caller: Caller) -> QuerySet[Operation]:
    joined = Exists(Key.objects.filter(operation=OuterRef("pk"), agent=caller.id))
    return Operation.objects.filter(Q(agent=caller.id) | joined)  # its own keys may have been pruned


def read(caller: Caller, operation_id: UUID) -> Operation:
    operation = rows.by_id(Operation, [operation_id]).get(operation_id)
    if not operation or not (operation.agent_id == caller.id or operation.keys.filter(agent=caller.id).exists()):
        raise NotFound("unknown_operation", f"You have proposed no operation {operation_id}.")
    return operation


def by_key(caller: Caller, key: str) -> Operation | None:
    digest = keys.request_key(caller.actor, key)
    holder = keys.look_up({digest: Key.Kind.REQUEST})[digest].holder
    return holder.operation if holder else None


def visible_to(user: User) -> QuerySet[Operation]:
    return visible_by_role(user) | Operation.objects.filter(interested__contains=[user.pk])


def visible_by_role(user: User) -> QuerySet[Operation]:
    """What the user may read without having asked for it."""
    if user.reads_everything or user.is_operator:
        return Operation.objects.all()
    return Operation.objects.filter(Q(group__in=user.sees) | delegated_to(user))


def delegated_to(user: User) -> Q:
    """A delegate reads what has been waiting for the manager during the period, and nothing else of the group's."""
    delegated = Q(pk__in=[])
    for (manager, first_day), groups in _stands_in(user).items():
        start = datetime.combine(first_day, time.min, timezone.get_default_timezone())
        asked = Approval.objects.filter(Q(closed_at=None) | Q(closed_at__gte=start), id=OuterRef("approval"))
        delegated |= Q(group__in=groups) & has(asked.exclude(excluded__contains=[manager]))
    return delegated


def decidable_by(user: User) -> QuerySet[Operation]:
    """What `deciding.still_to_decide` would let this user decide now, as one query."""
    if user.only_reads:
        return Operation.objects.none()
    managed = list(user.manages.values_list("group__name", flat=True))
    made = Decision.objects.filter(approval=OuterRef("pk"))
    by_a_delegate = made.filter(user__in=delegations.able()).exclude(approval__excluded__contains=_alone("user"))
    untouched = Q(quorum=1)  # its first decision closes it

    def seat_is_free(manager: int) -> Q:
        taken = has(made.filter(user=manager)) | has(by_a_delegate.filter(on_behalf_of=manager))
        return (untouched | ~taken) & ~Q(excluded__contains=[manager])

    without_a_group = Q(group="") if user.is_operator else Q(group="", named__contains=[user.pk])
    asked, groups = (Q(group__in=managed) | without_a_group) & seat_is_free(user.pk), {*managed}
    for (manager, _first_day), theirs in _stands_in(user).items():
        asked |= Q(group__in=theirs.difference(managed)) & seat_is_free(manager)
        groups |= theirs
    approval = Approval.objects.filter(
        asked,
        untouched | ~has(made.filter(user=user)),
        ~Q(excluded__contains=[user.pk]),
        pk=OuterRef("approval"),
        state=Approval.State.OPEN,
        expires_at__gt=clock.now(),
    )
    return Operation.objects.filter(has(approval), ONCE_ASKED, group__in=["", *groups])


def _alone(column: str) -> Func:
    return Func(F(column), template="ARRAY[%(expressions)s]", output_field=ArrayField(BigIntegerField()))


def _stands_in(user: User) -> dict[tuple[int, date], set[str]]:
    """The groups of each manager for whom the user stands in now, by manager and first day."""
    held = delegations.in_force().filter(delegate=user)
    groups = defaultdict(set)
    for manager, first_day, group in held.values_list("manager", "first_day", "manager__manages__group__name"):
        if group:
            groups[manager, first_day].add(group)
    return groups
