"""Recording a decision, and closing the approval that it settles."""

from uuid import UUID

from django.utils.translation import gettext as _
from msgspec.structs import replace

from opsconsole.store import rows
from opsconsole.store.change import Change
from opsconsole.tools import Conflict, Forbidden, Refusal

from . import seats
from .models import Approval, Decision
from .panel import Panel


def check(change: Change, approval: Approval, user_id: int, digest: str) -> None:
    """Refuse unless a locked approval has reached this user, and they have read what it is for."""
    panel = approval.panel
    if user_id not in seats.entitled(panel):
        raise why_not(panel, user_id)
    if approval.state != Approval.State.OPEN:
        raise Conflict("already_decided", _("This is no longer waiting for a decision."))
    if change.now >= approval.expires_at:
        raise Conflict("expired", _("The time to decide has run out."))
    if digest != approval.digest:
        raise stale()
    if user_id not in seats.entitled(panel, seats.standing(panel).stage):
        raise why_not(panel, user_id)


def why_not(panel: Panel, user_id: int) -> Refusal:
    """The reason to show a user who cannot decide now."""
    standing = seats.standing(panel)
    if user_id in panel.excluded:
        return Forbidden("own_request", _("You asked for this, or sponsor the agent that did. Somebody else decides."))
    if not (possible := [each for each in seats.possible_votes(panel, panel.quorums) if each.user == user_id]):
        return Forbidden("not_an_approver", _("You are not among the people who can decide this."))
    if any(each.user == user_id for each in standing.counted):
        return Conflict("already_approved", _("You have approved this. It needs another person as well."))
    spent = seats.spent_by(standing.counted)
    if not (free := [each for each in possible if spent.isdisjoint((each.user, each.manager))]):
        return Conflict("already_approved", _("A manager and their delegate count as one. It needs another person."))
    if any(each.stage > (standing.stage or 0) for each in free):
        return Forbidden("not_your_turn", _("You approve at a later stage, and will be told when it begins."))
    return Conflict("others_needed", _("It is waiting for other people, and needs no decision from you."))


def decide(change: Change, approval: Approval, user_id: int, approves: bool, reason: str) -> Decision:
    """Record a decision that `check` allows, and close the approval if that settles it."""
    panel, standing = approval.panel, seats.standing(approval.panel)
    if (vote := standing.deciders.get(user_id)) is None:
        raise why_not(panel, user_id)
    if panel.votes:  # their earlier vote may have stopped counting; the audit log keeps it
        Decision.objects.filter(approval=approval.id, user=user_id).delete()
    who = {"user_id": user_id, "on_behalf_of_id": None if vote.manager == user_id else vote.manager}
    decision = change.add(
        rows.new(Decision, approval_id=approval.id, approves=approves, reason=reason, at=change.now, **who)
    )
    if not approves:
        close(change, approval, Approval.State.REJECTED)
        return decision
    # Votes that no longer count are dropped, so that only a decision can ever fill the last seat.
    approval.panel = replace(panel, votes=(*standing.counted, vote))
    change.save(approval, "panel")
    if len(approval.panel.votes) == panel.size:
        close(change, approval, Approval.State.GRANTED)
    return decision


def last_granted(subject: UUID) -> Panel:
    granted = Approval.objects.filter(subject=subject, state=Approval.State.GRANTED)
    return granted.latest("closed_at", "id").panel


def stale() -> Conflict:
    return Conflict("changed", _("This has changed since you opened it. Nothing was decided: read it again."))


def close(change: Change, approval: Approval, state: Approval.State) -> None:
    if approval.state == Approval.State.OPEN:
        approval.state, approval.closed_at = state, change.now
        change.save(approval, "state", "closed_at")


def exclude(change: Change, approval: Approval, user_ids: set[int]) -> None:
    approval.panel = replace(approval.panel, excluded=tuple(sorted(user_ids.union(approval.panel.excluded))))
    change.save(approval, "panel")
