"""A sliding window of calls, in PostgreSQL so that all workers share it.

The source may count a call at any moment between its start and its end, so a call keeps its place until a whole
window after its end. Calls count by destination, since that is whose quota it is.
"""

from datetime import timedelta

from django.db import transaction

from opsconsole.store import clock, rows
from outbox.models import Message

from .models import Call, Connector, Page


@transaction.atomic
def spend(connector: Connector, page: Page, message: Message) -> float:
    """Record the leased message's call and return 0, or return the seconds to wait."""
    assert message.lease_until
    rows.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"quota {message.destination}"])
    window = timedelta(seconds=connector.quota_seconds)
    since = clock.now() - window
    Call.objects.filter(message=message.id).delete()  # it was prepared before, and not sent
    recent = Call.objects.filter(destination=message.destination, ended_at__gt=since).order_by("-ended_at")
    for oldest in recent[connector.quota_calls - 1 : connector.quota_calls]:
        return min(oldest.ended_at - since, window).total_seconds()
    Call.objects.create(
        partition_id=page.partition_id,
        number=page.number,
        destination=message.destination,
        message=message.id,
        ended_at=message.lease_until,
    )
    return 0
