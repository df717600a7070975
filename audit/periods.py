"""Selecting entries by time. An entry's id begins with its millisecond, so this needs no index."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db.models import Q

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def written(since: datetime | None, until: datetime | None) -> Q:
    """Entries written from `since` (inclusive) to `until` (exclusive)."""
    ends = {"id__gte": moment(since), "id__lt": moment(until)}
    return Q(**{lookup: UUID(int=end << 80) for lookup, end in ends.items() if end is not None})


def moment(at: datetime | None) -> int | None:
    """The millisecond with which ids made at this time begin."""
    return max((at - EPOCH) // timedelta(milliseconds=1), 0) if at else None
