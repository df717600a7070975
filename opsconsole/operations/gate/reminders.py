"""An approval that nobody answers: reminders, then an escalation, then word of its expiry.

Times are spans from when it opened and until it expires, so a change of clocks neither repeats nor skips one.
"""

from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q

from approvals import seats
from approvals.models import Approval
from opsconsole.people.directory import with_role
from opsconsole.people.models import Notification, Role
from opsconsole.people.models.notification import Reminder
from opsconsole.people.notifications.notify import announce, notify
from opsconsole.store import clock, rows
from opsconsole.store.change import Change

from ..models import Operation

REMIND_EVERY = timedelta(hours=48)
ESCALATE_BEFORE = timedelta(hours=48)
APPROVERS_FIRST = timedelta(hours=1)  # however late it is asked, they have this long before others are called
BATCH = 200

Kind = Notification.Kind


def remind() -> int:
    now = clock.now()
    own = Reminder.objects.filter(approval=OuterRef("pk"))
    lingering = Q(opened_at__lte=now - REMIND_EVERY) | Q(expires_at__lte=now + ESCALATE_BEFORE)
    waiting = Approval.objects.filter(lingering, state=Approval.State.OPEN, expires_at__gt=now)
    due = list(waiting.exclude(Exists(own.filter(due_at__gt=now))).values_list("id", flat=True)[:BATCH])
    if due:
        with Change() as change:
            approvals = change.lock_all(Approval, due).values()
            reminders = change.lock_all(Reminder, due)  # read under the approvals' locks, after any other sweep
            operations = Operation.objects.filter(pk__in=[each.subject for each in approvals])
            interested = dict(operations.values_list("id", "interested"))
            for approval in approvals:
                if approval.state == Approval.State.OPEN and change.now < approval.expires_at:
                    _remind(change, approval, reminders.get(approval.id), interested[approval.subject])
    return len(due)


def _remind(change: Change, approval: Approval, reminder: Reminder | None, interested: list[int]) -> None:
    reminder = reminder or change.add(
        rows.new(Reminder, approval=approval.id, due_at=_next(approval, approval.opened_at))
    )
    if change.now < reminder.due_at:
        return
    standing = seats.standing(approval.panel)
    kind, people = Kind.REMINDER, set(standing.deciders)
    if _escalation(approval) <= change.now:
        kind, people = Kind.ESCALATION, people.union(interested, with_role(Role.ADMIN))
    notify(change, people, kind, approval.subject, mail=True, approval=approval.id)
    for group in standing.groups:
        announce(change, group, kind, approval.subject, approval=approval.id)
    reminder.due_at = _next(approval, change.now)
    change.save(reminder, "due_at")


def _next(approval: Approval, after: datetime) -> datetime:
    """When the next reminder is due. Those missed while the console was down are skipped."""
    escalation = _escalation(approval)
    if escalation <= after:
        return approval.expires_at
    return min(approval.opened_at + REMIND_EVERY * ((after - approval.opened_at) // REMIND_EVERY + 1), escalation)


def _escalation(approval: Approval) -> datetime:
    earliest = approval.opened_at + min(APPROVERS_FIRST, (approval.expires_at - approval.opened_at) / 2)
    return max(approval.expires_at - ESCALATE_BEFORE, earliest)


def tell_expired(change: Change, operation: Operation, approval: Approval) -> None:
    """Tell everybody who asked for it, was asked about it, or was called in."""
    called_in = with_role(Role.ADMIN) if _escalation(approval) <= change.now else ()
    concerned = {*operation.interested, *seats.entitled(approval.panel, approval.told_stage), *called_in}
    notify(change, concerned, Kind.EXPIRED, operation.id, mail=True)
    for quorum in approval.panel.quorums:
        if quorum.stage <= (approval.told_stage or 1):
            announce(change, quorum.group, Kind.EXPIRED, operation.id)


def forget_closed() -> int:
    still_open = Approval.objects.filter(pk=OuterRef("approval"), state=Approval.State.OPEN)
    return Reminder.objects.exclude(Exists(still_open)).delete()[0]
