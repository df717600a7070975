"""How sweeps are asked for, and how they share a worker's threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import OperationalError, connection
from redis import Redis

from opsconsole import celery
from opsconsole.operations import tasks
from opsconsole.store import rows
from outbox import heartbeat


def test_sweeps_do_not_pile_up_while_no_worker_runs():
    scheduler = celery.Scheduler(celery.app)
    with Redis.from_url(settings.CELERY_BROKER_URL) as redis, scheduler.connection:
        for _round in range(2):
            for _tick in range(5):
                scheduler.apply_entry(scheduler.schedule["sweep"], scheduler.producer)
            assert redis.llen(celery.QUEUE) == 1
            redis.delete(celery.QUEUE)
        assert scheduler.connection.default_channel.socket_keepalive


def test_the_sweep_after_a_broken_connection_has_a_new_one(office):
    with pytest.raises(OperationalError):
        rows.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    with pytest.raises(OperationalError):
        celery.sweep.run()
    celery.sweep.run()
    assert rows.execute("SELECT 1") == [(1,)]


@pytest.mark.parametrize("hanging", [1, 4])
def test_duties_that_hang_delay_no_urgent_one_and_stop_the_pulse(office, monkeypatch, hanging):
    entered, release, urgent, beats = threading.Semaphore(0), threading.Event(), [], []

    def hang():
        entered.release()
        release.wait(60)

    def sweep():
        try:
            tasks.sweep()
        finally:
            connection.close()

    monkeypatch.setattr(tasks, "urgent_duties", [lambda: urgent.append(1)])
    monkeypatch.setattr(tasks, "duties", [lambda: hang() for _ in range(hanging)])
    monkeypatch.setattr(tasks, "slow_duties", [])
    monkeypatch.setattr(heartbeat, "STALLED", timedelta(0))
    monkeypatch.setattr(heartbeat, "beat", beats.append)
    with ThreadPoolExecutor(4) as worker:
        try:
            for _ in range(held := min(hanging, 3)):
                worker.submit(sweep)
                assert entered.acquire(timeout=30)
            for _ in range(3):
                worker.submit(sweep).result(30)
            assert (len(urgent), beats) == (held + 3, [])
        finally:
            release.set()
