import pytest
from django.db import connection

from opsconsole.store import rows
from outbox.models import Message


def test_django_logs_a_raw_statement_and_runs_its_wrappers(db, django_assert_num_queries):
    def shout(execute, sql, *rest):
        return execute(sql.replace("lower", "upper"), *rest)

    with django_assert_num_queries(1), connection.execute_wrapper(shout):
        assert rows.execute("SELECT lower(%s)", ["Mixed"]) == [("MIXED",)]


@pytest.mark.parametrize("prepare", [True, False])
def test_a_statement_is_prepared_unless_it_asks_not_to_be(db, prepare):
    rows.execute(sql := f"SELECT 'prepared: {prepare}'", prepare=prepare)
    assert bool(rows.execute("SELECT FROM pg_prepared_statements WHERE statement = %s", [sql])) is prepare


def test_new_gives_what_the_constructor_gives():
    quick = rows.new(Message, topic="step")
    plain = Message(id=quick.id, topic="step")
    assert vars(quick) | {"_state": None} == vars(plain) | {"_state": None}
    assert quick._state.adding
    with pytest.raises(TypeError, match="no column title"):
        rows.new(Message, title="Pay")
