from copy import copy
from uuid import uuid4

from django.db import connection, transaction
from django.utils import timezone

from opsconsole.operations.control import takeover
from opsconsole.operations.models import Operation
from outbox import messages
from outbox.models import Message
from tests.office import step

TABLE = Message._meta.db_table


def test_the_takeover_queue_which_every_sweep_reads_does_not_go_through_a_backlog(office, billing):
    office.offer(step(), risk="low")
    first = office.propose()
    assert first.state == "processing"
    backlog = [copy(first) for _ in range(500)]
    for operation in backlog:
        operation.id = uuid4()
    Operation.objects.bulk_create(backlog)
    connection.cursor().execute("ANALYZE operations_operation")

    assert "Rows Removed" not in takeover.queue().explain(analyze=True)


def test_claiming_reads_no_more_of_a_backlog_than_it_takes(office, billing):
    now = timezone.now()
    Message.objects.bulk_create(Message(destination="billing", created_at=now, due_at=now) for _ in range(5000))
    cursor = connection.cursor()
    cursor.execute("ANALYZE outbox_message")

    def rows_read():
        cursor.execute("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = %s", [TABLE])
        return cursor.fetchone()[0]

    with transaction.atomic():
        before = rows_read()
        assert len(messages.claim({"billing": 10}, now)) == 10
        assert rows_read() - before < 100
