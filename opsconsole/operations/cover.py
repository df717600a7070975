"""Keeping somebody in front of every open approval, as managers come and go."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from approvals import deciding, delegations
from approvals.models import Approval, Delegation
from opsconsole.people.configuring import take_turn
from opsconsole.people.directory import with_role
from opsconsole.people.models import Notification, Role
from opsconsole.people.notifications import notify
from opsconsole.store import clock
from opsconsole.store.cache import remembered
from opsconsole.store.change import Change

from . import reading

BATCH = 200
MOST_IN_A_BRIEFING = 50  # the queue has the rest
WHO_DECIDES = ("group", "named", "excluded", "quorum")
# An approval that was being opened as the configuration changed was judged by the old one, and may commit after a look.
SECOND_LOOK_AFTER = timedelta(minutes=1)


@dataclass
class Looks:
    next_at: datetime | None
    last_at: datetime


def review(change: Change, approval: Approval) -> None:
    """Tell admins once that too few can approve a locked approval, and its approvers when enough can again."""
    if approval.state != Approval.State.OPEN or approval.stranded == deciding.stranded(approval):
        return
    approval.stranded = not approval.stranded
    change.save(approval, "stranded")
    if approval.stranded:
        notify(
            change,
            with_role(Role.ADMIN),
            Notification.Kind.NO_APPROVER,
            approval.subject,
            mail=True,
            approval=approval.id,
        )
    else:
        approvers = deciding.still_to_decide(approval, approval.decisions.all())
        notify(change, approvers, Notification.Kind.APPROVAL, approval.subject, mail=True, approval=approval.id)


def review_open() -> int:
    """Reads nothing until the configuration changes. Whoever changes an approval calls `review` themselves."""
    looks, now = _looks(), clock.now()
    if looks.next_at is None or now < looks.next_at:
        return 0
    if not (reviewed := _review_outdated()):
        looks.next_at = looks.last_at if now < looks.last_at else None
    return reviewed


@remembered
def _looks() -> Looks:
    """What this process still owes. It is forgotten, and so owed afresh, whenever the configuration changes."""
    return Looks(next_at=datetime.min.replace(tzinfo=UTC), last_at=clock.now() + SECOND_LOOK_AFTER)


def _review_outdated() -> int:
    """Approvals that ask the same people are judged once, so a long queue costs one query."""
    waiting = Approval.objects.filter(state=Approval.State.OPEN)
    outdated: list[object] = []
    for kind in waiting.values("stranded", *WHO_DECIDES).distinct():
        if len(outdated) < BATCH and kind["stranded"] != deciding.stranded(Approval(**kind)):
            outdated += waiting.filter(**kind).values_list("id", flat=True)[:BATCH]
    if outdated:
        with Change() as change:
            for approval in change.lock_all(Approval, outdated).values():
                review(change, approval)
    return len(outdated)


def brief_delegates() -> int:
    """When a delegation begins, tell the delegate of what was already waiting."""
    begun = delegations.in_force().filter(announced=False).select_related("delegate")
    if not begun.exists():
        return 0
    with Change() as change:
        take_turn()
        batch = list(begun[:BATCH])
        for delegate in {each.delegate for each in batch}:
            told = delegate.notifications.filter(kind=Notification.Kind.APPROVAL, operation__isnull=False)
            news = reading.decidable_by(delegate).exclude(id__in=told.values("operation")).order_by("last_day", "id")
            for operation, approval in news.values_list("id", "approval_id")[:MOST_IN_A_BRIEFING]:
                notify(change, [delegate.pk], Notification.Kind.APPROVAL, operation, mail=True, approval=approval)
        Delegation.objects.filter(pk__in=[each.pk for each in batch]).update(announced=True)
    return len(batch)
