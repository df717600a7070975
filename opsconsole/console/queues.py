"""What is waiting for a user."""

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, When
from django.utils import timezone

from approvals.models import Approval, Decision
from opsconsole.operations.models import Operation
from opsconsole.people.models import Notification, User
from opsconsole.tools import Risk

LISTED = (
    *("title", "tool", "state", "reason", "detail", "alert", "risk", "group", "subject", "last_day"),
    *("created_at", "advanced_at", "agent_id", "requester_id", "owner_id", "approval_id"),
)


def approvals(user: User) -> QuerySet[Operation]:
    """What this user can decide now: the nearest last day first, then the highest risk."""
    managed = list(user.manages.values_list("group__name", flat=True))
    asked = Q(approval__group__in=managed) | Q(approval__group="", approval__named__contains=[user.pk])
    decided = Decision.objects.filter(approval=OuterRef("approval"), user=user)
    risk = Case(When(risk=Risk.HIGH, then=0), When(risk=Risk.MEDIUM, then=1), default=2)
    return (
        Operation.objects.filter(asked, ~Exists(decided), ~Q(approval__excluded__contains=[user.pk]), ended_at=None)
        .filter(approval__state=Approval.State.OPEN, approval__expires_at__gt=timezone.now())
        .order_by(F("last_day").asc(nulls_last=True), risk, "id")
    )


def notifications(user: User) -> QuerySet[Notification]:
    return Notification.objects.filter(user=user).order_by("-id")


def unread(user: User) -> QuerySet[Notification]:
    return notifications(user).filter(read_at=None)


def listed(operations: QuerySet[Operation], *related: str) -> QuerySet[Operation]:
    """Without the plan, which may be a megabyte. Related rows are fetched for the page, not joined to the table."""
    return operations.only(*LISTED).prefetch_related("agent", "requester", *related)
