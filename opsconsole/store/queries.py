"""Asking about related rows in a list that shows only its first few."""

from django.db.models import Model, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull


def has(related: QuerySet[Model]) -> Q:
    """`Exists`, asked row by row. PostgreSQL may answer `Exists` by hashing a whole table before the first row."""
    return Q(IsNull(Subquery(related.values("pk")[:1]), False))
