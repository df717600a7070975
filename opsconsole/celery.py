"""Celery workers run the outbox, and beat asks for sweeps. The work itself is in PostgreSQL."""

import gc
import os
from typing import Any

from celery import Celery, beat, signals
from redis.connection import get_default_socket_keepalive_options  # type: ignore[attr-defined]

from opsconsole import watchdog

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "opsconsole.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # they would load every page into the worker
for foreign in ("BROKER", "BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
    os.environ.pop(f"CELERY_{foreign}", None)  # they are another application's, and would outrank REDIS_URL

SWEEP_SECONDS = 3  # sooner costs an idle machine too much, and later would miss sealing within five
QUIETEST_SWEEP_SECONDS = 120
QUEUE = "opsconsole"  # the default would be shared with any other Celery application on the same Redis

app = Celery("opsconsole")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
app.conf.task_default_queue = QUEUE
# No expiry: it is a time by beat's clock, so a worker whose clock is ahead would discard every sweep.
app.conf.beat_schedule = {"sweep": {"task": "opsconsole.sweep", "schedule": SWEEP_SECONDS}}
# Kombu turns off redis-py's keepalive and timeout, and would wait for ever on a server that vanished without a word.
app.conf.broker_transport_options = {
    "socket_connect_timeout": 2,
    "socket_timeout": 10,
    "socket_keepalive": True,
    "socket_keepalive_options": get_default_socket_keepalive_options(),
}


class Scheduler(beat.Scheduler):
    """Asks for no sweep while one is waiting. Redis would keep them all for as long as no worker runs."""

    def apply_async(self, entry: Any, producer: Any = None, advance: bool = True, **options: Any) -> Any:
        if self.connection.default_channel.queue_declare(QUEUE).message_count:  # type: ignore[attr-defined]
            return None
        return super().apply_async(entry, producer, advance, **options)


@signals.worker_init.connect
def add_dispatcher(**_: Any) -> None:
    from opsconsole.monitoring import totals
    from outbox.worker import Dispatching

    app.steps["worker"].add(Dispatching)
    totals.keep_sharing()
    gc.freeze()


@app.task(name="opsconsole.sweep")
def sweep() -> None:
    from django.db import connection

    from opsconsole.operations import tasks

    try:
        with watchdog.watched(QUIETEST_SWEEP_SECONDS):
            tasks.sweep()
    finally:  # Celery, told to reuse connections, would reuse a broken one too
        if connection.errors_occurred:
            connection.close_if_unusable_or_obsolete()
