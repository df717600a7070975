"""The card on an operation's page that shows who has decided, whose turn it is, and who comes next."""

from dataclasses import dataclass

from approvals import seats, votes
from approvals.models import Approval, Decision, byline
from approvals.panel import Panel, Vote
from opsconsole.people.models import User
from opsconsole.store import clock
from opsconsole.tools import Quorum


@dataclass(frozen=True, slots=True)
class Row:
    """One group's row on the card."""

    quorum: Quorum
    approved: int
    is_later: bool  # than the stage that the approval has reached
    decisions: list[Decision]
    people: list[tuple[User, str]]  # who can decide now or later, each delegate as "B for A"


@dataclass(frozen=True, slots=True)
class Gate:
    approval: Approval
    is_open: bool
    decisions: list[Decision]
    rows: list[Row]
    uncounted: list[Decision]  # approvals by people who have lost their seat, or are needed at a later stage
    standing: seats.Standing
    may_decide: bool
    why_not: str  # shown to a user who might expect to decide

    @property
    def missing(self) -> int:
        return sum(self.standing.missing.values())

    @property
    def has_stages(self) -> bool:
        return len({row.quorum.stage for row in self.rows}) > 1


def gate_of(approval: Approval, user: User) -> Gate:
    panel, standing = approval.panel, seats.standing(approval.panel)
    is_open = approval.state == Approval.State.OPEN and clock.now() < approval.expires_at
    decisions = list(approval.decisions.select_related("user", "on_behalf_of").order_by("at"))
    counted = {vote.user: quorum for vote, quorum in standing.counted.items()}
    uncounted = [each for each in decisions if is_open and each.user_id not in counted]
    places = {each: counted.get(each.user_id) or _place(panel, each) for each in decisions if each not in uncounted}
    waiting = _waiting(panel, standing) if is_open else {}
    people = User.objects.in_bulk(seats.spent_by(waiting))

    def named(vote: Vote) -> tuple[User, str]:
        return people[vote.user], byline(people[vote.user], vote.manager != vote.user and people[vote.manager])

    rows = [
        Row(
            quorum,
            approved=sum(each.approves and place == quorum for each, place in places.items()),
            is_later=quorum.stage > ((standing.stage if is_open else approval.told_stage) or quorum.stage),
            decisions=[each for each, place in places.items() if place == quorum],
            people=sorted((named(vote) for vote, place in waiting.items() if place == quorum), key=lambda it: it[1]),
        )
        for quorum in panel.quorums
    ]
    may_decide = is_open and user.pk in standing.deciders
    expects_to = user.pk in panel.excluded or (user.pk in seats.entitled(panel) and user.pk not in counted)
    why_not = votes.why_not(panel, user.pk).detail if expects_to and not may_decide else ""
    return Gate(approval, is_open, decisions, rows, uncounted, standing, may_decide, why_not)


def _waiting(panel: Panel, standing: seats.Standing) -> dict[Vote, Quorum]:
    """The votes that can be cast now, and those of later stages."""
    spent, waiting = seats.spent_by(standing.counted), dict[Vote, Quorum]()
    for quorum in (*standing.missing, *panel.quorums):  # somebody who manages two groups is shown where it matters
        is_later = quorum in standing.missing and quorum.stage != standing.stage
        for vote in seats.possible_votes(panel, [quorum]):
            if standing.deciders.get(vote.user) == vote or (is_later and spent.isdisjoint((vote.user, vote.manager))):
                waiting.setdefault(vote, quorum)
    return waiting


def _place(panel: Panel, decision: Decision) -> Quorum:
    """Where to show a rejection, or an approval by somebody who has since lost their seat."""
    stage = next((each.stage for each in panel.votes if each.user == decision.user_id), seats.standing(panel).stage)
    manager, missing = decision.on_behalf_of_id or decision.user_id, seats.standing(panel).missing
    return max(
        panel.quorums, key=lambda each: (each.stage == stage, manager in seats.holders(panel, each), each in missing)
    )
