"""Periods of the log. An entry's id begins with the millisecond in which it was written, so they need no index."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db.models import Q

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def written(since: datetime | None, until: datetime | None, column: str = "id") -> Q:
    """From `since` up to, but without, `until`: periods that meet share no entry and miss none."""
    ends = {"gte": since, "lt": until}
    return Q(**{f"{column}__{side}": _first_id(moment) for side, moment in ends.items() if moment})


def _first_id(moment: datetime) -> UUID:
    return UUID(int=max((moment - EPOCH) // timedelta(milliseconds=1), 0) << 80)
