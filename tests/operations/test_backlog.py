from copy import copy
from uuid import uuid4

from django.db import connection

from opsconsole.operations import takeover
from opsconsole.operations.models import Operation
from tests.office import step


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
