"""How beat sends the periodic tasks, and how they share a worker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import OperationalError, connection
from redis import Redis

from opsconsole import celery, tasks
from opsconsole.store import rows
from outbox import heartbeat

seal, reap, remind = (celery.app.tasks[name] for name in ("audit.seal", "outbox.retry_stuck", "approvals.remind"))


@pytest.fixture
def redis():
    with Redis.from_url(settings.CELERY_BROKER_URL) as redis:
        yield redis
        redis.delete(celery.QUEUE)


@pytest.fixture
def pulses(office, monkeypatch):
    """The pulses written, when whatever is unfinished counts as stalled."""
    monkeypatch.setattr(heartbeat, "STALLED", timedelta(0))
    monkeypatch.setattr(heartbeat, "beat", (written := []).append)
    return written


@contextmanager
def hanging(task, monkeypatch):
    entered, release = threading.Event(), threading.Event()

    def run():
        task.run()
        connection.close()

    monkeypatch.setattr(task, "batch", lambda: entered.set() or not release.wait(60))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run)
        try:
            assert entered.wait(30)
            yield
        finally:
            release.set()


def test_a_worker_knows_each_task_that_beat_sends():
    assert {entry["task"] for entry in celery.app.conf.beat_schedule.values()} <= set(celery.app.tasks)


def test_each_slow_duty_of_a_pack_is_sent_as_a_task_of_its_own(redis):
    celery.app.tasks["packs.slow_duties"].run()
    sent = b"".join(redis.lrange(celery.QUEUE, 0, -1))
    assert b'"opsconsole.legalops.propose_renewals"' in sent and b'"opsconsole.legalops.forget_old"' in sent


def test_the_sweep_goes_past_a_task_that_hangs_and_one_that_fails(office, monkeypatch, caplog):
    first, second, *_, last = tasks.swept
    monkeypatch.setattr(second, "batch", lambda: 1 / 0)
    monkeypatch.setattr(last, "batch", (reached := threading.Event()).set)
    with hanging(first, monkeypatch):
        tasks.sweep.run()
    assert reached.is_set() and last.name == "opsconsole.legalops.launch_next"
    assert f"The task {second.name} failed" in caplog.text


def test_tasks_do_not_pile_up_while_no_worker_runs(redis):
    scheduler = celery.Scheduler(celery.app)
    with scheduler.connection:
        for _round in range(2):
            for _tick in range(celery.MOST_WAITING + 5):
                scheduler.apply_entry(scheduler.schedule["audit.seal"], scheduler.producer)
            assert redis.llen(celery.QUEUE) == celery.MOST_WAITING
            redis.delete(celery.QUEUE)
        assert scheduler.connection.default_channel.socket_keepalive


def test_the_task_after_a_broken_connection_has_a_new_one(office):
    with pytest.raises(OperationalError):
        rows.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    seal.run()
    assert rows.execute("SELECT 1") == [(1,)]


def test_a_task_that_hangs_holds_one_thread_and_stops_the_pulse(pulses, monkeypatch):
    with hanging(reap, monkeypatch):
        reap.run()
        seal.run()
        assert pulses == []
    assert pulses == ["sweep"]


def test_a_task_of_each_minute_may_take_its_time(pulses, monkeypatch):
    with hanging(remind, monkeypatch):
        seal.run()
        assert pulses == ["sweep"]


def test_a_task_that_the_database_keeps_turning_away_stops_the_pulse(pulses, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(reap, "batch", lambda: rows.execute("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(9)"))
        reap.run()
    seal.run()
    assert pulses == []
    reap.run()
    assert pulses == ["sweep"]


def test_sealing_goes_on_when_no_task_arrives_and_another_hangs(office, monkeypatch):
    standby, sealed, before = tasks.Standby(None), threading.Semaphore(0), set(threading.enumerate())
    monkeypatch.setattr(tasks, "OVERDUE_SECONDS", 0)
    monkeypatch.setattr(tasks, "OFTEN", 0.1)
    monkeypatch.setattr(seal, "batch", sealed.release)
    with hanging(reap, monkeypatch):
        standby.start(None)
        try:
            assert sealed.acquire(timeout=30) and sealed.acquire(timeout=30)
        finally:
            standby.stop(None)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
