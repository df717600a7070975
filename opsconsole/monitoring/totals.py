"""Counting in memory, and adding the counts to rows that all processes share. Counting itself makes no query."""

import logging
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping

from django.db import Error, connection

from opsconsole.store import rows

from .models import Total

SHARE_SECONDS = 5
BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, float("inf"))

type Series = tuple[object, ...]  # a name, then its labels' values

# In order, so that two processes cannot deadlock.
ADD = """
INSERT INTO monitoring_total (series, value) SELECT * FROM unnest(%s::text[], %s::float8[]) ORDER BY 1
ON CONFLICT (series) DO UPDATE SET value = monitoring_total.value + excluded.value
"""

log = logging.getLogger(__name__)

_lock = threading.Lock()
_unshared: dict[Series, float] = defaultdict(float)


def count(*series: object) -> None:
    with _lock:
        _unshared[series] += 1


def observe(name: str, label: str, seconds: float) -> None:
    with _lock:
        _unshared[name, label, BOUNDS[bisect_left(BOUNDS, seconds)]] += 1
        _unshared[name, label, "sum"] += seconds


def share() -> None:
    """Add this process's counts to the shared rows. On failure they are kept for the next time."""
    with _lock:
        taken = dict(_unshared)
        _unshared.clear()
    if not taken:
        return
    try:
        rows.execute(ADD, [list(map(_spelled, taken)), list(taken.values())])
    except Error:
        with _lock:
            for series, value in taken.items():
                _unshared[series] += value
        raise


def keep_sharing() -> None:
    """Share every few seconds, and once more as the process ends. That is why the thread is no daemon."""
    threading.Thread(target=_share_until_exit, name="totals", daemon=False).start()


def _share_until_exit() -> None:
    main, alive = threading.main_thread(), True
    while alive:
        main.join(SHARE_SECONDS)
        alive = main.is_alive()
        try:
            share()
        except Error as error:
            log.warning("Could not store the metrics: %s", error)
        finally:
            connection.close()  # an idle process need not hold a connection


class Totals:
    """The shared rows at one moment. A series that nobody has counted yet is 0, so that its first rise shows."""

    def __init__(self) -> None:
        self._values: Mapping[str, float] = dict(Total.objects.values_list("series", "value"))

    def of(self, *series: object) -> float:
        return self._values.get(_spelled(series), 0)


def _spelled(series: Series) -> str:
    return " ".join(map(str, series))
