"""Who may decide, and when enough of them have.

A quorum counts seats. Each person who may decide in their own right has one, which they or their delegate can fill,
and nobody fills more than one.
"""

from collections.abc import Iterable
from uuid import UUID

from django.utils.translation import gettext as _

from opsconsole.store import rows
from opsconsole.store.cache import remembered
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Forbidden

from . import delegations
from .models import Approval, Decision, Manager


@remembered
def managers_of(group: str) -> frozenset[int]:
    managers = Manager.objects.filter(group__name=group, user__in=delegations.able())
    return frozenset(managers.values_list("user", flat=True))


@remembered
def active(user_ids: tuple[int, ...]) -> frozenset[int]:
    return frozenset(delegations.able().filter(pk__in=user_ids).values_list("pk", flat=True))


@remembered
def _operators() -> frozenset[int]:
    return frozenset(delegations.able().filter(roles__contains=["operator"]).values_list("pk", flat=True))


def without_a_group(named: Iterable[int]) -> frozenset[int]:
    return active(tuple(named)) | _operators()


def seats(approval: Approval) -> frozenset[int]:
    """Who may decide in their own right."""
    people = managers_of(approval.group) if approval.group else without_a_group(approval.named)
    return people.difference(approval.excluded)


def entitled(approval: Approval) -> frozenset[int]:
    """Who may decide as things stand now, in person or for another."""
    return frozenset(still_to_decide(approval, ()))


def stranded(approval: Approval) -> bool:
    """Whether the quorum is out of reach. Delegates add no seats."""
    return len(seats(approval)) < approval.quorum


def counted(approval: Approval, decisions: Iterable[Decision]) -> dict[int, int]:
    """The seats that these decisions fill, and who filled each. One outlasts the delegation that it was made under."""
    own, filled = seats(approval), {}
    for each in decisions:
        if each.user_id in own:
            filled[each.user_id] = each.user_id
        elif each.on_behalf_of_id in own and each.user_id not in approval.excluded and active((each.user_id,)):
            filled.setdefault(each.on_behalf_of_id, each.user_id)
    return filled


def still_to_decide(approval: Approval, decisions: Iterable[Decision]) -> dict[int, int]:
    """Who can add to these decisions, and the seat that each would fill. Whoever has a seat fills their own."""
    own, made = seats(approval), list(decisions)
    free = own.difference(counted(approval, made))
    people = {each: each for each in free}
    for each in delegations.for_group(approval.group):
        if each.manager_id in free and each.delegate_id not in own and each.delegate_id not in approval.excluded:
            people.setdefault(each.delegate_id, each.manager_id)
    for decision in made:
        people.pop(decision.user_id, None)
    return people


def acting_for(approval: Approval, user_id: int) -> int | None:
    """The manager in whose place this user's decision would be made. Ask before `decide`."""
    return None if user_id in seats(approval) else still_to_decide(approval, _earlier(approval)).get(user_id)


def _earlier(approval: Approval) -> list[Decision]:
    return list(approval.decisions.all()) if approval.quorum > 1 else []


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
    earlier = _earlier(approval)
    if any(each.user_id == user_id for each in earlier):
        raise Conflict("already_approved", _("You have approved this. It needs another person as well."))
    if (seat := still_to_decide(approval, earlier).get(user_id)) is None:
        raise Conflict("already_approved", _("A manager and their delegate count as one. It needs another person."))

    who = {"user_id": user_id, "on_behalf_of_id": None if seat == user_id else seat}
    decision = change.add(
        rows.new(Decision, approval_id=approval.id, approves=approves, reason=reason, at=change.now, **who)
    )
    if not approves:
        close(change, approval, Approval.State.REJECTED)
        return []
    approvers = list(counted(approval, [*earlier, decision]).values())
    if len(approvers) >= approval.quorum:
        close(change, approval, Approval.State.GRANTED)
    return approvers


def stood_in_for_managers(subject: UUID, group: str, user_ids: frozenset[int]) -> bool:
    """Whether each of these can still act, and last approved the subject for somebody who still manages the group."""
    given = Decision.objects.filter(approval__subject=subject, approval__state=Approval.State.GRANTED)
    latest = dict(given.order_by("at").values_list("user", "on_behalf_of"))
    return all(active((each,)) and latest.get(each) in managers_of(group) for each in user_ids)


def stale() -> Conflict:
    return Conflict("changed", _("This has changed since you opened it. Nothing was decided: read it again."))


def close(change: Change, approval: Approval, state: Approval.State) -> None:
    if approval.state == Approval.State.OPEN:
        approval.state, approval.closed_at = state, change.now
        change.save(approval, "state", "closed_at")


def exclude(change: Change, approval: Approval, user_ids: set[int]) -> None:
    approval.excluded = sorted(user_ids.union(approval.excluded))
    change.save(approval, "excluded")
