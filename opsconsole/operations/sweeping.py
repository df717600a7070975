"""What beat asks for every few seconds: picking up whatever is stuck. Any number of sweeps may run at once."""

import logging
import time
from collections.abc import Callable

from opsconsole.people import notifications
from opsconsole.people.directory import with_role
from opsconsole.people.models import Notification, Role
from opsconsole.store import cache
from opsconsole.store.change import Change
from outbox import pulse, settling

from . import cover, decisions, execution, resuming, takeover
from .models import Operation

SECONDS_A_DUTY = 3
BATCH = 200

log = logging.getLogger(__name__)


def sweep() -> None:
    cache.refresh()
    for duty in duties:
        stop_at = time.monotonic() + SECONDS_A_DUTY
        try:
            while duty() and time.monotonic() < stop_at:
                pass
        except settling.PASSING:
            raise
        except Exception:
            log.exception("The sweep's duty %s failed", duty.__name__)
    pulse.beat(pulse.SWEEP)


def flag_stuck() -> int:
    """Tell operators of what has come into their queue through the passing of time."""
    stuck = list(takeover.queue().filter(ended_at=None, flagged_at=None).values_list("id", flat=True)[:BATCH])
    if stuck:
        with Change() as change:
            for operation in change.lock_all(Operation, stuck).values():
                if not operation.flagged_at:
                    execution.call_operators(change, operation)
    return len(stuck)


def flag_dead_letters() -> int:
    """In the console only: the mail server may be what is failing."""
    with Change() as change:
        if flagged := takeover.dead_letters().filter(flagged=False).update(flagged=True):
            told = with_role(Role.OPERATOR) or with_role(Role.ADMIN)
            notifications.notify(change, told, Notification.Kind.DEAD_LETTER, None)
    return flagged


# Each does a batch, and returns how much it did.
duties: list[Callable[[], int]] = [
    settling.reap,
    decisions.expire_overdue,
    resuming.start_resumed,
    cover.review_open,
    cover.brief_delegates,
    flag_stuck,
    flag_dead_letters,
    notifications.mail_gathered,
]
