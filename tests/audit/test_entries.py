import json

import pytest
from django.db import DatabaseError, connection, transaction

from audit import entries
from audit.models import Entry
from opsconsole.store.change import Change


@pytest.fixture
def entry(transactional_db):
    with Change() as change:
        entries.record(change, entries.Actor("user", 7, "legal-clerk"), "thing.done", details={"z": 1.50, "a": "İ"})
    return Entry.objects.get()


def test_a_leaf_binds_the_details_and_holds_nothing_personal(entry):
    assert json.loads(entry.leaf)["details"] == entries.salted_digest(entry.details, entry.salt)
    assert entry.mac == entries.mac_of(entry.leaf)
    assert "legal-clerk" not in entry.leaf and entry.facts == {"by": "legal-clerk", "z": 1.5, "a": "İ"}


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE audit_entry SET action = 'other'",
        "UPDATE audit_entry SET details = '{}'",
        "UPDATE audit_entry SET details = NULL, salt = NULL, outcome = 'other'",
        "DELETE FROM audit_entry",
        "TRUNCATE audit_entry CASCADE",
    ],
)
def test_the_database_refuses_to_change_the_log(entry, sql):
    with pytest.raises(DatabaseError, match="append-only"), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(sql)
