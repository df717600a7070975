"""What would become of a proposal at the gate. Its operation is made by the real planning, and is never saved."""

import hashlib
from dataclasses import dataclass, replace

from django.db import transaction
from msgspec import structs

from approvals import seats
from approvals.models import byline
from approvals.panel import Panel
from opsconsole.operations import plans
from opsconsole.operations.agents import Caller
from opsconsole.operations.gate.approval_requests import panel_for
from opsconsole.operations.models import Operation, Rule
from opsconsole.operations.policy import caps, standing_approvals
from opsconsole.people.directory import user_by_id
from opsconsole.people.languages import calendar_day
from opsconsole.people.models import User
from opsconsole.store.change import Change
from opsconsole.tools import Json, Quorum, Risk, Tool

SEED = hashlib.sha256(b"trial").hexdigest()  # fixed, so that a pasted reply can name a key that was shown


@dataclass(frozen=True, slots=True)
class Proposed:
    operation: Operation
    cap: str  # the one that has no room for it today
    panel: Panel | None  # whom it would ask
    standing: Rule | None  # the standing approval that covers it

    @property
    def approvers(self) -> list[tuple[Quorum, list[str]]]:
        return [(each, _people(self.panel, each)) for each in self.panel.quorums] if self.panel else []

    @property
    def cap_in_doubt(self) -> bool:
        return caps.in_doubt(calendar_day())

    @property
    def has_stages(self) -> bool:
        return len({quorum.stage for quorum, _people in self.approvers}) > 1

    @property
    def short(self) -> tuple[Quorum, ...]:
        return seats.standing(self.panel).short if self.panel else ()


def proposed(tool: Tool, arguments: Json, caller: Caller | None, admin: User) -> Proposed:
    """Plan a call by this agent, as if it had been given the tool, or else by the admin. Raises a `Refusal`."""
    caller = caller and replace(caller, tools=caller.tools | {tool.name})
    requester, agent_id = (caller.sponsor, caller.id) if caller else (admin, None)
    with transaction.atomic():
        with Change() as change:
            plan = plans.make_plan(change, tool, arguments, caller, requester, calendar_day(change.now))
            standing = next(iter(standing_approvals.covering(plan, agent_id, calendar_day(change.now))), None)
            passes = plan.risk is Risk.LOW or (standing and standing.sample < 1)
            cap = caps.spend(change, plan, agent_id) if passes else ""
        transaction.set_rollback(True)  # what the caps have counted
    operation = Operation(tool=tool.name, agent_id=agent_id, requester=requester, seed=SEED)
    operation.interested = [requester.pk] if caller else []  # the admin only stands in for whoever would ask
    plans.show(operation, structs.replace(plan, sealed={}))  # so its requests keep the stand-ins for secrets
    return Proposed(operation, cap, panel_for(operation) if cap or not passes else None, standing)


def _people(panel: Panel, quorum: Quorum) -> list[str]:
    votes = seats.possible_votes(panel, [quorum])
    return sorted(
        byline(user_by_id(each.user), each.manager != each.user and user_by_id(each.manager)) for each in votes
    )
