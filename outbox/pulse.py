"""Signs of life, so that a silent stall shows."""

import time
from datetime import timedelta

from django.db.models import Min
from django.utils import timezone

from .destinations import destinations
from .models import Message, Pulse

WORKER, SWEEP = "worker", "sweep"
EVERY_SECONDS = 5
STALLED = timedelta(seconds=30)

_written: dict[str, float] = {}


def beat(duty: str) -> None:
    if time.monotonic() - _written.get(duty, -EVERY_SECONDS) >= EVERY_SECONDS:
        Pulse.objects.bulk_create(
            [Pulse(duty, timezone.now())], update_conflicts=True, unique_fields=["duty"], update_fields=["at"]
        )
        _written[duty] = time.monotonic()


def stalled() -> list[str]:
    alive = set(Pulse.objects.filter(at__gt=timezone.now() - STALLED).values_list("duty", flat=True))
    return [duty for duty in (WORKER, SWEEP) if duty not in alive]


def backlog_age() -> timedelta:
    """How long the oldest due message has been waiting."""
    now = timezone.now()
    oldest = [Message.objects.filter(destination=name).aggregate(at=Min("due_at"))["at"] for name in destinations()]
    return now - min([now, *filter(None, oldest)])
