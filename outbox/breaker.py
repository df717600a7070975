"""One breaker for each destination, shared by all workers: closed, open, or half-open with a single probe."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import Enum, auto
from http import HTTPStatus

from audit.entries import WORKER, record
from opsconsole.store import rows
from opsconsole.store.change import Change

from .destinations import lease
from .models import Breaker, Destination
from .outcomes import UNSENT, Outcome, Result

LONGEST_INTERVAL = timedelta(hours=6)
RESETS_BEFORE_A_BLIND_CALL = 4


class Probe(Enum):
    HARMLESS = auto()  # the health path, or a message that may be repeated
    QUESTION = auto()  # a safe request, whose answer says whether to risk a call
    RISKED = auto()  # a call that goes to a person, or may, if it ends unknown


def failing() -> dict[str, Breaker]:
    return {each.destination: each for each in rows.fetch(Breaker, "SELECT {columns} FROM outbox_breaker")}


def take_probe(destination: Destination, now: datetime) -> bool:
    """Try to become the one worker that probes. If it dies, its lease ends and another can."""
    due = Breaker.objects.filter(destination=destination.name, probe_at__lte=now)
    return bool(due.update(probing=True, probe_at=now + lease(destination)))


def return_probe(destination: Destination, now: datetime) -> None:
    """Give back a probe that was not made."""
    Breaker.objects.filter(destination=destination.name, probing=True).update(probing=False, probe_at=now)


def count(destination: Destination, calls: Sequence[tuple[Result, Probe | None]]) -> None:
    """Count calls in the order in which they ended. Each comes with the kind of probe that it was, if any."""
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
            if probe is Probe.QUESTION:
                _hear(change.now, destination, breaker, result)
            elif probe or (result.telling and not breaker.opened_at):
                _count(change, destination, breaker, result, probe)
        if breaker.failures:
            change.save(
                breaker,
                "failures",
                "last_failure",
                "opened_at",
                "probe_at",
                "probing",
                "may_risk",
                "risked_at",
                "doublings",
            )
        else:
            change.remove(breaker)


def _count(change: Change, destination: Destination, breaker: Breaker, result: Result, probe: Probe | None) -> None:
    breaker.probing = False
    if result.outcome in UNSENT:
        breaker.probe_at = change.now if breaker.opened_at else None
    elif result.is_outage:
        breaker.failures, breaker.last_failure, breaker.may_risk = breaker.failures + 1, result.summary, False
        if not breaker.opened_at and breaker.failures >= destination.breaker_failures:
            breaker.opened_at = change.now
            record(change, WORKER, "breaker.opened", details={"destination": destination.name, "after": result.summary})
        if probe is Probe.RISKED:
            breaker.risked_at = change.now
            breaker.doublings += result.outcome is Outcome.UNKNOWN
        if breaker.opened_at:
            breaker.probe_at = change.now + _interval(destination, breaker, result)
    else:
        if breaker.opened_at:
            record(change, WORKER, "breaker.closed", details={"destination": destination.name})
        breaker.failures, breaker.opened_at, breaker.probe_at = 0, None, None
        breaker.may_risk, breaker.risked_at, breaker.doublings = False, None, 0


def _hear(now: datetime, destination: Destination, breaker: Breaker, answer: Result) -> None:
    """Use a safe request's answer to decide whether to risk a real call. In the end one is risked anyway."""
    if not breaker.opened_at:
        return
    # 501 is how a service that is up says that it does not know the method.
    is_up = answer.status is not None and (answer.status < 500 or answer.status == HTTPStatus.NOT_IMPLEMENTED)
    if not is_up:
        breaker.doublings = 0  # keep asking often: this request is cheap, and will show the outage's end
    last = breaker.risked_at or breaker.opened_at
    first_wait = timedelta(seconds=RESETS_BEFORE_A_BLIND_CALL * destination.breaker_reset_seconds)
    overdue = now >= last + max(first_wait, min(last - breaker.opened_at, LONGEST_INTERVAL))
    breaker.probing, breaker.may_risk = False, is_up or overdue
    breaker.probe_at = now if breaker.may_risk else now + _interval(destination, breaker, answer)


def _interval(destination: Destination, breaker: Breaker, result: Result) -> timedelta:
    reset = destination.breaker_reset_seconds
    doubled = min(reset * 2 ** min(breaker.doublings, 30), LONGEST_INTERVAL.total_seconds())
    return timedelta(seconds=max(reset, doubled, result.retry_after or 0))
