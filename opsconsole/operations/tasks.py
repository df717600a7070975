"""What beat asks for every few seconds: picking up whatever is stuck. Any number of sweeps may run at once."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from opsconsole.people.directory import with_role
from opsconsole.people.models import Notification, Role
from opsconsole.people.notifications import chat, mail
from opsconsole.people.notifications.notify import notify, retire_decided
from opsconsole.store import cache, clock, rows
from opsconsole.store.change import Change
from outbox import heartbeat, settlement

from . import lifecycle
from .control import resume, takeover
from .gate import approver_coverage, decisions, reminders
from .models import Operation

SECONDS_A_DUTY = 3
BATCH = 200
SEATS = 3  # for all but the urgent duties: one fewer than a worker has threads
SLOW_EVERY = timedelta(minutes=1)

type Duty = Callable[[], int]  # does a batch, and returns how much it did

# Of all sweeps, one wins the turn. A turn in the future means that the clock was set back.
TAKE_SLOW_TURN = """
INSERT INTO outbox_pulse (duty, at) SELECT 'slow', %(now)s
WHERE NOT EXISTS (SELECT FROM outbox_pulse WHERE duty = 'slow' AND at > %(since)s AND at <= %(until)s)
ON CONFLICT (duty) DO UPDATE SET at = excluded.at WHERE outbox_pulse.at <= %(since)s OR outbox_pulse.at > %(until)s
RETURNING duty
"""

log = logging.getLogger(__name__)
_seats = threading.Semaphore(SEATS)
_begun: dict[Duty, list[float]] = {}  # in a list, whose identity tells whose turn it is


def sweep() -> None:
    cache.refresh()
    for duty in urgent_duties:
        _perform(duty)
    if _seats.acquire(blocking=False):
        try:
            for duty in (*(slow_duties if _slow_turn() else ()), *duties):
                _perform(duty)
        finally:
            _seats.release()
        if not any(map(_hangs, (*urgent_duties, *duties))):
            heartbeat.beat(heartbeat.SWEEP)


def _hangs(duty: Duty) -> bool:
    return any(time.monotonic() - since > heartbeat.STALLED.total_seconds() for since in _begun.get(duty, ()))


def _slow_turn() -> bool:
    now = clock.now()
    return bool(rows.execute(TAKE_SLOW_TURN, {"now": now, "since": now - SLOW_EVERY, "until": now + SLOW_EVERY}))


def _perform(duty: Duty) -> None:
    """One thread at a time, so that a duty which waits for a lock does not gather them all."""
    ours = [time.monotonic()]
    if _begun.setdefault(duty, ours) is not ours:
        return
    stop_at = ours[0] + SECONDS_A_DUTY
    try:
        while duty() and time.monotonic() < stop_at:
            pass
    except settlement.PASSING:
        raise
    except Exception:
        log.exception("The sweep's duty %s failed", duty.__name__)
    finally:
        del _begun[duty]


def flag_stuck() -> int:
    """Tell operators of what has come into their queue through the passing of time."""
    stuck = list(takeover.queue().filter(ended_at=None, flagged_at=None).values_list("id", flat=True)[:BATCH])
    if stuck:
        with Change() as change:
            for operation in change.lock_all(Operation, stuck).values():
                if not operation.flagged_at:
                    lifecycle.call_operators(change, operation)
    return len(stuck)


def flag_dead_letters() -> int:
    """In the console only: the mail server may be what is failing."""
    with Change() as change:
        if flagged := takeover.dead_letters().filter(flagged=False).update(flagged=True):
            told = with_role(Role.OPERATOR) or with_role(Role.ADMIN)
            notify(change, told, Notification.Kind.DEAD_LETTER, None)
    return flagged


# Wiring may add to each list.
urgent_duties: list[Duty] = [settlement.reap]
duties: list[Duty] = [
    decisions.expire_overdue,
    resume.start_resumed,
    approver_coverage.review_open,
    approver_coverage.brief_delegates,
    flag_stuck,
    flag_dead_letters,
    mail.mail_gathered,
    chat.post_gathered,
]
slow_duties: list[Duty] = [
    reminders.remind,
    mail.mail_digests,
    retire_decided,
    reminders.forget_closed,
]
