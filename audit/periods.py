"""Periods of the log. An entry's id begins with the millisecond in which it was written, so they need no index."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db.models import Q

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def written(since: datetime | None, until: datetime | None) -> Q:
    """From `since` up to, but without, `until`: periods that meet share no entry and miss none."""
    ends = {"id__gte": moment(since), "id__lt": moment(until)}
    return Q(**{lookup: UUID(int=end << 80) for lookup, end in ends.items() if end is not None})


def moment(at: datetime | None) -> int | None:
    """The millisecond that ids written then begin with."""
    return max((at - EPOCH) // timedelta(milliseconds=1), 0) if at else None
