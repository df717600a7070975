"""Query conditions that stay fast when only the first page of a list is read."""

from django.db.models import Model, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull


def has(related: QuerySet[Model]) -> Q:
    """Like `Exists`, but checked row by row. For `Exists`, PostgreSQL may hash a whole table first."""
    return Q(IsNull(Subquery(related.values("pk")[:1]), False))
