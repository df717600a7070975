"""The time by PostgreSQL's clock. Leases, settle windows and expiry go by it, so a machine's own may be wrong.

Every action starts with a query that also reads that clock. Between readings, a stopwatch carries it on.
"""

import math
import time
from datetime import UTC, date, datetime, tzinfo
from typing import Any

from django.utils import timezone

from .rows import execute

# Clocks that cannot be set. The first counts on while Linux is suspended, as the second does on macOS.
STOPWATCH = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
UNREAD = -math.inf

_offset = UNREAD  # PostgreSQL's clock less the stopwatch


def now() -> datetime:
    return datetime.fromtimestamp(timestamp(), UTC)


def today(zone: tzinfo | None = None) -> date:
    """Today in this time zone, or else in the active one."""
    return datetime.fromtimestamp(timestamp(), zone or timezone.get_current_timezone()).date()


def timestamp() -> float:
    if _offset == UNREAD:
        read_with("NULL")
    return time.clock_gettime(STOPWATCH) + _offset


def read_with(query: str) -> Any:
    """Read the clock in the same round trip as a query for one value. Returns that value, or None without a row."""
    global _offset
    asked = time.clock_gettime(STOPWATCH)
    [(reading, value)] = execute(f"SELECT date_part('epoch', clock_timestamp()), ({query})")
    answered = time.clock_gettime(STOPWATCH)
    # The database read its clock between `before` and `after`. Move the offset only as far as that proves it wrong.
    _offset = min(max(_offset, reading - answered), reading - asked)
    return value
