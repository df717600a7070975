"""Hiding requesters from each other when a duplicate is answered with somebody else's operation."""

import copy

from django.db.models import OuterRef, Q

from opsconsole.people.models import User
from opsconsole.phrases import remark
from opsconsole.store.queries import has

from .. import visibility
from ..models import Operation
from ..states import Reason

SOMEONE = remark("someone")


def is_outsider(user: User, operation: Operation) -> bool:
    """Whether the user may read an operation only for having asked for it."""
    if user.pk not in operation.interested or operation.group in user.sees:
        return False
    return not visibility.visible_by_role(user).filter(pk=operation.pk).exists()


def only_joined(user: User, operation: Operation) -> bool:
    """Whether the user may read it only for having asked for the same as somebody else did first."""
    proposers = operation.requester_id, operation.agent and operation.agent.sponsor_id
    return user.pk not in proposers and is_outsider(user, operation)


def may_know_proposer(user: User) -> Q:
    """The opposite of `only_joined`, among the operations that the user may read."""
    by_role = has(visibility.visible_by_role(user).filter(pk=OuterRef("pk")))
    return Q(requester=user) | Q(agent__sponsor=user) | by_role


def without_names(operation: Operation) -> Operation:
    """The operation, or a copy to show whose reason does not name one of several who asked for it."""
    if operation.reason != Reason.CANCELLED or len(operation.interested) < 2:
        return operation
    shown = copy.copy(operation)
    shown.detail = SOMEONE
    return shown
