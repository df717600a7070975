"""One breaker for each destination, shared by all workers: closed, open, or half-open with a single probe."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from audit.entries import WORKER, record
from opsconsole.store import rows
from opsconsole.store.change import Change

from .destinations import lease
from .models import Breaker, Destination
from .outcomes import Outcome, Result

ANSWERED = (Outcome.APPLIED, Outcome.REFUSED)
FAILED = (Outcome.NOT_APPLIED, Outcome.UNKNOWN)


def failing() -> dict[str, Breaker]:
    return {each.destination: each for each in rows.fetch(Breaker, "SELECT {columns} FROM outbox_breaker")}


def take_probe(destination: Destination, now: datetime) -> bool:
    """Of all workers one wins. If it dies, its lease ends and another wins."""
    due = Breaker.objects.filter(destination=destination.name, probe_at__lte=now)
    return bool(due.update(probing=True, probe_at=now + lease(destination)))


def return_probe(destination: Destination, now: datetime) -> None:
    """Give back a probe that was not made."""
    Breaker.objects.filter(destination=destination.name, probing=True).update(probing=False, probe_at=now)


def count(destination: Destination, calls: Sequence[tuple[Result, bool]]) -> None:
    """Count calls in the order in which they ended. Each comes with whether it was the probe."""
    with Change() as change:
        # Inserts the row or locks it, even while another worker deletes it.
        [breaker] = rows.fetch(
            Breaker,
            """INSERT INTO outbox_breaker (destination, failures, last_failure, probing) VALUES (%s, 0, '', false)
               ON CONFLICT (destination) DO UPDATE SET failures = outbox_breaker.failures RETURNING {columns}""",
            [destination.name],
        )
        for result, probe in calls:
            # Only the probe speaks for an open breaker: other calls began before it opened.
            if probe or (result.telling and not breaker.opened_at):
                _count(change, destination, breaker, result)
        if breaker.failures:
            change.save(breaker, "failures", "last_failure", "opened_at", "probe_at", "probing")
        else:
            change.remove(breaker)


def _count(change: Change, destination: Destination, breaker: Breaker, result: Result) -> None:
    breaker.probing = False
    if result.outcome in ANSWERED:
        if breaker.opened_at:
            record(change, WORKER, "breaker.closed", details={"destination": destination.name})
        breaker.failures, breaker.opened_at, breaker.probe_at = 0, None, None
    elif result.outcome in FAILED:
        breaker.failures, breaker.last_failure = breaker.failures + 1, result.summary
        if not breaker.opened_at and breaker.failures >= destination.breaker_failures:
            breaker.opened_at = change.now
            record(change, WORKER, "breaker.opened", details={"destination": destination.name, "after": result.summary})
        if breaker.opened_at:
            rest = max(destination.breaker_reset_seconds, result.retry_after or 0)
            breaker.probe_at = change.now + timedelta(seconds=rest)
    elif breaker.opened_at:
        breaker.probe_at = change.now  # the probe was not sent
