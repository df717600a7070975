import re
import time
from datetime import timedelta

import pytest
from django.db import connection

from opsconsole.people.sessions import SessionStore
from opsconsole.store import cache, clock
from opsconsole.store.change import Change
from opsconsole.store.clock import timestamp
from opsconsole.store.rows import execute
from tests.office import later
from tests.stack import CHECKOUT

MILLISECOND = timedelta(milliseconds=1)


@pytest.fixture(autouse=True)
def real_clock(transactional_db, monkeypatch):
    monkeypatch.setattr(clock, "timestamp", timestamp)
    monkeypatch.setattr(clock, "_offset", clock.UNREAD)


def database_time():
    return execute("SELECT clock_timestamp()")[0][0]


@pytest.mark.parametrize("days", [-400, 0, 400])
def test_the_time_is_the_databases_whatever_the_process_thinks(days):
    before = database_time()
    with later(days=days), Change() as change:
        times = [change.now, clock.now(), SessionStore().get_expiry_date(expiry=60) - timedelta(seconds=60)]
    after = database_time()
    assert all(before - MILLISECOND <= each <= after + MILLISECOND for each in times)


def test_a_short_session_lasts_as_long_on_a_machine_that_is_behind():
    with later(days=-1):
        (session := SessionStore()).set_expiry(timedelta(minutes=10))
        assert 540 < session.get_expiry_age() <= 600
    assert 540 < (session.get_expiry_date() - database_time()).total_seconds() < 601


@pytest.mark.parametrize("seconds", [-3600, 3600])
def test_the_next_action_follows_a_database_whose_clock_was_set(seconds):
    cache.refresh()
    clock._offset += seconds
    before = database_time()
    cache.refresh()
    assert before - MILLISECOND <= clock.now() <= database_time() + timedelta(seconds=5)


@pytest.mark.parametrize("stall", ["before", "after"])
def test_a_process_that_stands_still_during_a_reading_keeps_the_right_time(monkeypatch, stall):
    def stalling(sql):
        time.sleep(0.2 * (stall == "before"))
        found = execute(sql)
        time.sleep(0.2 * (stall == "after"))
        return found

    for _ in range(20):
        cache.refresh()
    monkeypatch.setattr(clock, "execute", stalling)
    cache.refresh()
    assert database_time() - 50 * MILLISECOND <= clock.now() <= database_time() + MILLISECOND


def test_telling_the_time_costs_no_round_trip():
    cache.refresh()
    connection.close()
    clock.now()
    assert connection.connection is None


def test_no_code_takes_todays_date_from_the_process():
    """ruff bans the other ways, but cannot tell these from the calls that are given a time."""
    without_a_time = re.compile(r"\blocal(date|time)\((\)|timezone=)")
    files = [file for top in ("approvals", "audit", "opsconsole", "outbox") for file in (CHECKOUT / top).rglob("*.py")]
    assert files and [file for file in files if without_a_time.search(file.read_text())] == []
