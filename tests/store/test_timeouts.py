import pytest
from django.db import OperationalError, connection, transaction

from opsconsole.store import rows
from opsconsole.store.timeouts import each_statement_within


def test_a_statement_that_takes_too_long_fails_as_a_passing_fault_and_the_thread_recovers(transactional_db):
    with pytest.raises(OperationalError), each_statement_within(0.2), transaction.atomic():
        rows.execute("SELECT pg_sleep(5)")
    connection.close_if_unusable_or_obsolete()
    assert rows.execute("SELECT 1 FROM pg_sleep(0.3)") == [(1,)]
