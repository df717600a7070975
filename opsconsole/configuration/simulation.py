"""What other rules would have made of past operations, and would do to open ones, compared with the rules in force.

Both sets are put through the gate's own functions. Nothing is written.
"""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet
from msgspec.structs import replace

from approvals.models import Approval
from audit.models import Entry
from opsconsole.gateway.models import Declaration
from opsconsole.operations import plans, tool_registry
from opsconsole.operations.gate.edits import EDITED
from opsconsole.operations.models import Cap, Operation
from opsconsole.operations.policy import caps, quorums, rules, standing_approvals
from opsconsole.operations.policy.conditions import Arguments
from opsconsole.operations.policy.rules import RuleSet
from opsconsole.operations.states import Reason, State
from opsconsole.operations.thread.messages import REPLACED
from opsconsole.people.languages import calendar_day
from opsconsole.store import clock
from opsconsole.tools import Forbidden, Json, Plan, Risk

from .simulation_result import Simulation

DAYS = 90
MOST_DAYS = 3660
AT_ONCE = 5000
HELD_ANYWAY = (
    Reason.SUSPECTED_DUPLICATE,
    Reason.REPEATS_COMPENSATED,
    Reason.IN_RECOVERY,
    Reason.STOPPED_BEFORE,
    Reason.CAP_IN_DOUBT,
)

_decode_plan = msgspec.json.Decoder(Plan).decode


class Past(NamedTuple):
    id: UUID
    agent_id: int | None
    requester_id: int
    created_at: datetime
    state: str
    shown: str


@dataclass(frozen=True, slots=True, eq=False)
class Verdict:
    """What the gate asks of a call. One with no plan is denied."""

    plan: Plan | None
    needs_person: bool = True

    def asks_more(self, than: "Verdict") -> bool:
        if not (self.plan and than.plan):
            return bool(than.plan)
        if not (self.needs_person and than.needs_person):
            return self.needs_person
        return rules.RANK[self.plan.risk] > rules.RANK[than.plan.risk] or quorums.asks_more(self.plan, than.plan)


class Gate:
    """The gate under one set of rules. Calls that match the same rules share a verdict, which is made once."""

    def __init__(self, rule_set: RuleSet, today: date) -> None:
        self._rule_set, self._today = rule_set, today
        self._verdicts: dict[object, tuple[Verdict, Verdict]] = {}
        self._caps = caps.Rehearsal()

    def verdicts(self, plan: Plan, agent_id: int | None, arguments: Arguments) -> tuple[Verdict, Verdict]:
        """By the rules alone, and if something else sends it to a person."""
        rulings = rules.applying(plan.tool, agent_id, arguments, self._rule_set)
        matched = standing_approvals.matching(plan.tool, agent_id, arguments, self._rule_set, self._today)
        key = plan.tool, plan.risk, plan.group, plan.approvals, plan.quorums, rulings, *(each.name for each in matched)
        if key not in self._verdicts:
            try:
                ruled = rules.under(plan, rulings)
            except Forbidden:
                self._verdicts[key] = Verdict(None), Verdict(None)
            else:
                standing = standing_approvals.open_to(ruled, matched)
                passes = ruled.risk is Risk.LOW or bool(standing and standing[0].sample < 1)
                self._verdicts[key] = Verdict(ruled, not passes), Verdict(ruled)
        return self._verdicts[key]

    def meet(self, past: Past, plan: Plan, arguments: Arguments, *, held: bool) -> Verdict:
        """The verdict on the next proposal. Give them in their order, since each uses up room under the caps."""
        by_rules, with_person = self.verdicts(plan, past.agent_id, arguments)
        passes = not (held or by_rules.needs_person) and self._caps.fits(plan, past.agent_id, past.created_at)
        return by_rules if passes else with_person


class OwnPlans:
    """Plans as their tools made them. A stored one has what the rules of its day added."""

    def __init__(self) -> None:
        declared = Declaration.objects.values_list("name", "risk", "approver_group__name", "approvals")
        self._declared = {
            name: Plan("", {}, Risk(risk), group=group or "", approvals=approvals)
            for name, risk, group, approvals in declared
        }

    def of(self, past: Past) -> Plan:
        plan = _decode_plan(past.shown)
        if not plan.rulings:
            return plan
        own = self._declared.get(plan.tool) or self._planned_again(past, plan) or plan
        was_raised = plan.risk == plan.rulings[0].then  # the strictest comes first
        risk = min(own.risk, plan.risk, key=rules.RANK.__getitem__) if was_raised else plan.risk
        return replace(plan, risk=risk, group=own.group, approvals=own.approvals, quorums=own.quorums, rulings=())

    @staticmethod
    def _planned_again(past: Past, plan: Plan) -> Plan | None:
        if not (tool := tool_registry.coded(plan.tool)):
            return None
        with transaction.atomic() if tool.transactional else nullcontext():
            return plans.as_on_its_day(tool, plan.arguments, past.requester_id, past.created_at)


def simulate(tried: RuleSet, days: int = DAYS) -> Simulation:
    in_force, since = rules.in_force(), clock.now() - timedelta(days=days)
    recent, concerned = Operation.objects.filter(created_at__gte=since), _concerned(in_force, tried)
    erased = recent.filter(digest="").count()
    result = Simulation(days, recent.count() - erased, erased)
    gates, own = (Gate(in_force, calendar_day()), Gate(tried, calendar_day())), OwnPlans()

    shares_a_cap = Q(agent__in=Cap.objects.filter(is_active=True).values("agent"))
    held = set(Approval.objects.filter(opened_at__gte=since, rule__in=HELD_ANYWAY).values_list("subject", flat=True))
    proposed = _as_proposed(recent)
    asks_more = cache(Verdict.asks_more)
    for past in _in_order(recent.filter(concerned | shares_a_cap) if concerned else recent):
        plan = own.of(past)
        if past.id in proposed:
            plan = replace(plan, arguments=proposed[past.id])
        arguments = Arguments(plan.arguments)
        before, after = (gate.meet(past, plan, arguments, held=past.id in held) for gate in gates)
        if asks_more(after, before):
            (result.stricter if after.plan else result.denied).add(past.id)
        if asks_more(before, after):
            result.looser.add(past.id)
            if not after.needs_person and past.state == State.REJECTED:
                result.looser_but_rejected.add(past.id)
            elif not after.needs_person and past.id in proposed:
                result.looser_but_edited.add(past.id)

    still_open = Operation.objects.filter(concerned, ended_at=None)
    _at_the_gate(result, still_open.filter(state=State.AWAITING_APPROVAL), own, *gates)
    for operation in still_open.exclude(state=State.AWAITING_APPROVAL).order_by("pk").iterator():
        if _is_withheld(operation, tried) and not _is_withheld(operation, in_force):
            result.withheld.add(operation.id)
    return result


def _at_the_gate(result: Simulation, waiting: QuerySet[Operation], own: OwnPlans, now: Gate, tried: Gate) -> None:
    for past in _in_order(waiting):
        plan = own.of(past)
        before, after = (gate.verdicts(plan, past.agent_id, Arguments(plan.arguments))[0] for gate in (now, tried))
        if not after.plan:
            if before.plan:
                result.unapprovable.add(past.id)
        elif before.plan and after.plan.rulings != before.plan.rulings:
            result.asked_again.add(past.id)
        elif before.needs_person and not after.needs_person:
            result.still_waiting.add(past.id)


def _is_withheld(operation: Operation, rule_set: RuleSet) -> bool:
    if operation.progress.undoing:
        return False
    if operation.allowed_by and not operation.progress.approvers:
        return bool(standing_approvals.objection(operation, rule_set))
    return bool(rules.objection(operation.plan, operation.agent_id, rule_set))


def _concerned(*rule_sets: RuleSet) -> Q:
    """The operations of the tools whose rules differ between the two sets."""
    first, second = (
        {
            (frozenset(rule.tools), frozenset(agents), rules.ruling_of(rule), rule.sample, rule.last_day)
            for rule, agents in each.rules
        }
        for each in rule_sets
    )
    tools = [terms[0] for terms in first ^ second]
    return Q(tool__in=set().union(*tools)) if all(tools) else Q()


def _as_proposed(operations: QuerySet[Operation]) -> dict[UUID, Json]:
    """The first arguments of those that were edited or replaced, which are all that the gate would have seen."""
    revised = operations.filter(progress__has_any_keys=["edited", "replaced"]).exclude(digest="")
    entries = Entry.objects.filter(operation__in=revised.values("pk"), action__in=[EDITED, REPLACED])
    latest_first = entries.order_by("-position").values_list("operation", "details")
    return {id: json.loads(details)["before"] for id, details in latest_first if id and details}


def _in_order(operations: QuerySet[Operation]) -> Iterator[Past]:
    rest = rows = operations.exclude(digest="").order_by("pk").values_list(*Past._fields)
    while batch := [Past(*row) for row in rest[:AT_ONCE]]:
        yield from batch
        rest = rows.filter(pk__gt=batch[-1].id)
