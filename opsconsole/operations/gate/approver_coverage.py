"""Making sure that somebody is asked about every open approval, as managers come and go."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from approvals import delegations, seats
from approvals.models import Approval, Delegation
from approvals.panel import Panel
from opsconsole.people.directory import with_role
from opsconsole.people.models import Notification, Role
from opsconsole.people.notifications.notify import announce, notify
from opsconsole.sections import take_turn
from opsconsole.store import clock
from opsconsole.store.cache import remembered
from opsconsole.store.change import Change

from .. import visibility

BATCH = 200
MOST_IN_A_BRIEFING = 50  # the queue has the rest
# An approval opened during a change of configuration may commit after the first review, so there is a second.
SECOND_LOOK_AFTER = timedelta(minutes=1)


@dataclass
class Looks:
    next_at: datetime | None
    last_at: datetime


def review(change: Change, approval: Approval) -> None:
    """Notify the stage whose turn it is on a locked approval. Tell admins once if too few can approve."""
    if approval.state != Approval.State.OPEN or _all_told(approval.panel, approval.stranded, approval.told_stage):
        return
    standing, subject, id = seats.standing(approval.panel), approval.subject, approval.id
    new_turn, stranded = standing.stage != approval.told_stage, bool(standing.short)
    if new_turn or (approval.stranded and not stranded):
        notify(change, standing.deciders, Notification.Kind.APPROVAL, subject, mail=True, approval=id)
    for group in standing.groups if new_turn else ():
        announce(change, group, Notification.Kind.APPROVAL, subject, approval=id)
    if stranded and not approval.stranded:
        notify(change, with_role(Role.ADMIN), Notification.Kind.NO_APPROVER, subject, mail=True, approval=id)
    approval.stranded, approval.told_stage = stranded, standing.stage
    change.save(approval, "stranded", "told_stage")


def pass_on(change: Change, approval: Approval, asked: Set[int]) -> None:
    """After a decision that leaves it open, stop asking those who are no longer needed, and ask who is next."""
    if excused := asked - seats.standing(approval.panel).deciders.keys():
        kinds = (Notification.Kind.APPROVAL, Notification.Kind.REMINDER)
        asking = Notification.objects.filter(user__in=excused, read_at=None, approval=approval.id, kind__in=kinds)
        asking.update(read_at=change.now, mail_at=None, for_digest=False)
    review(change, approval)


def _all_told(panel: Panel, stranded: bool, told_stage: int | None) -> bool:
    standing = seats.standing(panel)
    return (stranded, told_stage) == (bool(standing.short), standing.stage)


def review_open() -> int:
    """Review all open approvals after a change of configuration. Otherwise it makes no query."""
    looks, now = _looks(), clock.now()
    if looks.next_at is None or now < looks.next_at:
        return 0
    if not (reviewed := _review_outdated()):
        looks.next_at = looks.last_at if now < looks.last_at else None
    return reviewed


@remembered
def _looks() -> Looks:
    """When this process next reviews. It is cached, so a change of configuration resets it."""
    return Looks(next_at=datetime.min.replace(tzinfo=UTC), last_at=clock.now() + SECOND_LOOK_AFTER)


def _review_outdated() -> int:
    """Approvals that ask the same people are judged once, so a long queue costs one query."""
    waiting = Approval.objects.filter(state=Approval.State.OPEN)
    outdated: list[object] = []
    for kind in waiting.values("panel", "stranded", "told_stage").distinct():
        if len(outdated) < BATCH and not _all_told(**kind):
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
            news = visibility.decidable_by(delegate).exclude(id__in=told.values("operation")).order_by("last_day", "id")
            for operation, approval in news.values_list("id", "approval_id")[:MOST_IN_A_BRIEFING]:
                notify(change, [delegate.pk], Notification.Kind.APPROVAL, operation, mail=True, approval=approval)
        Delegation.objects.filter(pk__in=[each.pk for each in batch]).update(announced=True)
    return len(batch)
