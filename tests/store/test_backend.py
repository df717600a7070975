import time

import psycopg
import pytest
from django.db import OperationalError, close_old_connections, connection, transaction

from opsconsole.people.models import User
from opsconsole.store import rows
from opsconsole.store.backend.base import TRUSTED_SECONDS

pytestmark = pytest.mark.usefixtures("transactional_db")


def server_process():
    return rows.execute("SELECT pg_backend_pid()")[0][0]


def end(process):
    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute("SELECT pg_terminate_backend(%s, 30000)", [process])


@pytest.mark.parametrize("ask", [server_process, User.objects.count], ids=["prepared", "orm"])
def test_a_broken_connection_fails_once_and_is_replaced(ask):
    end(before := server_process())
    with pytest.raises(OperationalError):
        ask()
    ask()
    assert server_process() != before


@pytest.mark.parametrize("ask", [server_process, User.objects.count], ids=["prepared", "orm"])
def test_a_page_does_not_fail_on_a_connection_that_broke_before_it(ask):
    end(before := server_process())
    time.sleep(TRUSTED_SECONDS)
    close_old_connections()  # as Django does when a request starts
    ask()
    assert server_process() != before


def test_a_transaction_never_goes_on_over_a_new_connection():
    with pytest.raises(OperationalError), transaction.atomic():
        end(server_process())
        with pytest.raises(OperationalError):
            server_process()
        User.objects.create(username="half-made")
    assert not User.objects.filter(username="half-made").exists()


def test_a_connection_that_may_no_longer_write_is_replaced():
    rows.execute("SET default_transaction_read_only = on")
    with pytest.raises(OperationalError):
        User.objects.create(username="ada")
    assert User.objects.create(username="ada").pk


def test_any_other_error_keeps_the_connection():
    before = server_process()
    with pytest.raises(OperationalError):
        rows.execute("DO $$ BEGIN RAISE deadlock_detected; END $$")
    assert server_process() == before
