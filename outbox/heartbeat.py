"""Heartbeats and backlog ages, which show a stalled worker."""

import time
from datetime import timedelta

from opsconsole.store import clock, rows

from .destinations import destinations
from .models import Pulse

WORKER, SWEEP = "worker", "sweep"
EVERY_SECONDS = 5
STALLED = timedelta(seconds=30)

FIRST_DUE = """
SELECT name, (SELECT min(due_at) FROM outbox_message WHERE destination = name) FROM unnest(%s::text[]) AS name
"""

_written: dict[str, float] = {}


def beat(duty: str) -> None:
    if time.monotonic() - _written.get(duty, -EVERY_SECONDS) >= EVERY_SECONDS:
        Pulse.objects.bulk_create(
            [Pulse(duty, clock.now())], update_conflicts=True, unique_fields=["duty"], update_fields=["at"]
        )
        _written[duty] = time.monotonic()


def stalled() -> list[str]:
    alive = set(Pulse.objects.filter(at__gt=clock.now() - STALLED).values_list("duty", flat=True))
    return [duty for duty in (WORKER, SWEEP) if duty not in alive]


def backlog_age() -> timedelta:
    return max(backlog_ages().values(), default=timedelta())


def backlog_ages() -> dict[str, timedelta]:
    """How long each destination's oldest due message has been waiting."""
    now = clock.now()
    return {name: now - min(now, due or now) for name, due in rows.execute(FIRST_DUE, [list(destinations())])}
