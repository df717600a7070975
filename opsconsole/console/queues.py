"""What is waiting for a user."""

from django.db.models import Case, F, QuerySet, When

from opsconsole.operations import reading
from opsconsole.operations.models import Operation
from opsconsole.people.models import Notification, User
from opsconsole.tools import Risk

LISTED = (
    *("title", "tool", "state", "reason", "detail", "alert", "risk", "group", "subject", "last_day"),
    *("created_at", "advanced_at", "agent_id", "requester_id", "owner_id", "approval_id"),
)


def approvals(user: User) -> QuerySet[Operation]:
    """What this user can decide now: the nearest last day first, then the highest risk."""
    risk = Case(When(risk=Risk.HIGH, then=0), When(risk=Risk.MEDIUM, then=1), default=2)
    return reading.decidable_by(user).order_by(F("last_day").asc(nulls_last=True), risk, "id")


def notifications(user: User) -> QuerySet[Notification]:
    return Notification.objects.filter(user=user).order_by("-id")


def unread(user: User) -> QuerySet[Notification]:
    return Notification.objects.unread().filter(user=user).order_by("-id")


def listed(operations: QuerySet[Operation], *related: str) -> QuerySet[Operation]:
    """Without the plan, which may be a megabyte. Related rows are fetched for the page, not joined to the table."""
    return operations.only(*LISTED).prefetch_related("agent", "requester", *related)
