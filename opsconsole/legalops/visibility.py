"""Which contracts and tasks somebody can read."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from opsconsole.people.models import User

from .models import Assignment, Contract, Task


def contracts_of(user: User) -> QuerySet[Contract]:
    return Contract.objects.all() if user.reads_everything else Contract.objects.filter(group__name__in=user.sees)


def tasks_of(user: User) -> QuerySet[Task]:
    tasks = Task.objects.prefetch_related("assignments__group", "assignments__user")
    if user.reads_everything:
        return tasks
    of_a_group = Q(group__name__in=user.sees) | Q(group__isnull=False, task__contract__group__name__in=user.sees)
    return tasks.filter(Exists(Assignment.objects.filter(of_a_group | Q(user=user), task=OuterRef("pk"))))
