"""Who may decide, and when enough of them have."""

from django.contrib.auth import get_user_model
from django.utils.translation import gettext as _

from opsconsole.store import rows
from opsconsole.store.cache import remembered
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Forbidden

from .models import Approval, Decision, Manager


@remembered
def managers_of(group: str) -> frozenset[int]:
    return frozenset(Manager.objects.filter(group__name=group, user__is_active=True).values_list("user", flat=True))


@remembered
def active(user_ids: tuple[int, ...]) -> frozenset[int]:
    return frozenset(get_user_model().objects.filter(pk__in=user_ids, is_active=True).values_list("pk", flat=True))


def entitled(approval: Approval) -> frozenset[int]:
    """Who may decide as things stand now."""
    people = managers_of(approval.group) if approval.group else active(tuple(approval.named))
    return people.difference(approval.excluded)


def check(change: Change, approval: Approval, user_id: int, digest: str) -> None:
    """Refuse unless this user may decide a locked approval, and has read what it is for."""
    if user_id in approval.excluded:
        raise Forbidden("own_request", _("You asked for this, or sponsor the agent that did. Somebody else decides."))
    if user_id not in entitled(approval):
        raise Forbidden("not_an_approver", _("You are not among the people who can decide this."))
    if approval.state != Approval.State.OPEN:
        raise Conflict("already_decided", _("This is no longer waiting for a decision."))
    if change.now >= approval.expires_at:
        raise Conflict("expired", _("The time to decide has run out."))
    if digest != approval.digest:
        raise stale()


def decide(change: Change, approval: Approval, user_id: int, approves: bool, reason: str) -> list[int]:
    """Record a decision that `check` allows, and close the approval if that settles it. Returns who has approved."""
    earlier = list(approval.decisions.values_list("user", flat=True)) if approval.quorum > 1 else []
    if user_id in earlier:
        raise Conflict("already_approved", _("You have approved this. It needs another person as well."))

    change.add(
        rows.new(Decision, approval_id=approval.id, user_id=user_id, approves=approves, reason=reason, at=change.now)
    )
    if not approves:
        close(change, approval, Approval.State.REJECTED)
        return []
    approvers = [each for each in (*earlier, user_id) if each in entitled(approval)]
    if len(approvers) >= approval.quorum:
        close(change, approval, Approval.State.GRANTED)
    return approvers


def stale() -> Conflict:
    return Conflict("changed", _("This has changed since you opened it. Nothing was decided: read it again."))


def close(change: Change, approval: Approval, state: Approval.State) -> None:
    if approval.state == Approval.State.OPEN:
        approval.state, approval.closed_at = state, change.now
        change.save(approval, "state", "closed_at")


def exclude(change: Change, approval: Approval, user_ids: set[int]) -> None:
    approval.excluded = sorted(user_ids.union(approval.excluded))
    change.save(approval, "excluded")
