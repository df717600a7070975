"""Celery workers run the outbox, and beat asks for sweeps. The work itself is in PostgreSQL."""

import os
from typing import Any

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "opsconsole.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # they would load every page into the worker

SWEEP_SECONDS = 2

app = Celery("opsconsole")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
app.conf.beat_schedule = {
    "sweep": {"task": "opsconsole.sweep", "schedule": SWEEP_SECONDS, "options": {"expires": 5 * SWEEP_SECONDS}}
}


@signals.worker_init.connect
def add_dispatcher(**_: Any) -> None:
    from outbox.worker import Dispatching

    app.steps["worker"].add(Dispatching)


@app.task(name="opsconsole.sweep")
def sweep() -> None:
    from opsconsole.operations import sweeping

    sweeping.sweep()
