"""What can happen to a message. Apart from `enqueue` and `claim`, each function takes one that is locked."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from uuid import UUID

from opsconsole.store import rows
from opsconsole.store.change import Change
from opsconsole.type_aliases import Json

from .destinations import backoff, destinations, lease
from .models import Message
from .outcomes import Result
from .wakeup import wake

BREAKER_OPEN, NOT_CONFIGURED = "breaker_open", "not_configured"

# The ids go through an array. PostgreSQL cannot foresee how few they are, and in a join would read the whole backlog.
CLAIM = """
UPDATE outbox_message
SET due_at = NULL, held = '', started_at = %(now)s, probe = %(probe)s,
    lease_until = (%(until)s::timestamptz[])[array_position(%(names)s::text[], destination)]
WHERE id = ANY(ARRAY(
    SELECT due.id
    FROM unnest(%(names)s::text[], %(room)s::int[]) AS wanted (name, room),
    LATERAL (
        SELECT id FROM outbox_message WHERE destination = wanted.name AND due_at <= %(now)s
        ORDER BY due_at LIMIT wanted.room FOR NO KEY UPDATE SKIP LOCKED
    ) due
))
RETURNING {columns}
"""


def enqueue(
    change: Change,
    topic: str,
    destination: str,
    payload: Json,
    *,
    subject: UUID | None = None,
    due_at: datetime | None = None,
    ordering_key: str | None = None,
) -> Message:
    """Messages that share an ordering key go one at a time, in the order of their commits. A dead one stops the rest.

    Adding or deleting one locks its key until the commit. A topic that does either for many keys in a change takes
    its own locks first, in order, and the same ones in `Topic.lock`.
    """
    if ordering_key and due_at:
        raise ValueError("A message with an ordering key is due when its turn comes.")
    change.after_commit(wake)
    return change.add(
        rows.new(
            Message,
            topic=topic,
            destination=destination,
            payload=payload,
            subject=subject,
            ordering_key=ordering_key,
            created_at=change.now,
            due_at=due_at or change.now,
        )
    )


def claim(room: Mapping[str, int], now: datetime, *, probe: bool = False) -> list[Message]:
    """Lease up to so many due messages for each destination. The lease commits before its call starts."""
    until = [now + lease(destinations()[name]) for name in room]
    wanted = {"names": list(room), "room": list(room.values()), "until": until}
    return rows.fetch(Message, CLAIM, {"now": now, "probe": probe, **wanted}) if room else []


def exhausted(message: Message) -> bool:
    return message.spent >= destinations()[message.destination].max_attempts


def finish(change: Change, message: Message) -> None:
    change.remove(message)


def retry(change: Change, message: Message, result: Result) -> None:
    # A failed probe waits for the breaker, which has a delay of its own.
    tries = 0 if message.probe else message.tries
    postpone(change, message, change.now + backoff(destinations()[message.destination], tries, result.retry_after))


def hold(change: Change, message: Message, result: Result) -> None:
    """Let it wait without spending an attempt. The result's summary says what for."""
    message.held = result.summary
    postpone(change, message, message.due_at or change.now + timedelta(seconds=result.retry_after or 0))


def postpone(change: Change, message: Message, until: datetime) -> None:
    message.due_at, message.lease_until = until, None
    change.save(message, "due_at", "lease_until", "held", "tries", "spent")


def bury(change: Change, message: Message, error: str, *, unsettled: bool = False) -> None:
    """Make it a dead letter. An unsettled one keeps its lease, so that it counts as unknown when revived."""
    message.due_at, message.dead_at, message.error = None, change.now, error
    message.lease_until = message.lease_until if unsettled else None
    change.save(message, "due_at", "lease_until", "dead_at", "error", "tries", "spent")


def revive(change: Change, message: Message) -> None:
    message.due_at = None if message.lease_until else change.now
    message.dead_at, message.error, message.flagged, message.spent = None, "", False, 0
    change.save(message, "due_at", "dead_at", "error", "flagged", "spent")
    change.after_commit(wake)


def release(change: Change, *, held: str) -> None:
    """Make every message that is held for this reason due now."""
    waiting = Message.objects.filter(held=held, due_at__gt=change.now).select_for_update(skip_locked=True)
    Message.objects.filter(pk__in=waiting.values("pk")).update(due_at=change.now, held="")
    change.after_commit(wake)
