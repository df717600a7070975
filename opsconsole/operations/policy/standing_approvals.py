"""Rules that approve medium risk in advance. They are no part of a plan, so they never change its digest."""

from datetime import date

from msgspec.structs import replace

from approvals import group_names
from opsconsole.people.languages import calendar_day
from opsconsole.phrases import remark
from opsconsole.tools import Forbidden, Plan, Risk

from .. import tool_registry
from ..models import Operation, Rule
from ..plan_checks import UNDO
from . import quorums, rules
from .conditions import Arguments

GONE = remark("the standing approval that allowed it has ended, or no longer covers it")


def covering(plan: Plan, agent_id: int | None, day: date, rule_set: rules.RuleSet | None = None) -> list[Rule]:
    """The standing approvals that allow a plan which the other rules have judged, the largest sample first."""
    return open_to(plan, matching(plan.tool, agent_id, Arguments(plan.arguments), rule_set or rules.in_force(), day))


def matching(tool: str, agent_id: int | None, arguments: Arguments, rule_set: rules.RuleSet, day: date) -> list[Rule]:
    """The standing approvals whose conditions plainly hold for a call's arguments."""
    rulings = ((each.rule, each.applied_to(arguments)) for each in rule_set.allowing(tool, agent_id))
    return [rule for rule, ruling in rulings if ruling and not ruling.unread and not rule.has_run_out(day)]


def open_to(plan: Plan, matched: list[Rule]) -> list[Rule]:
    """Those that may allow this plan. None may if another rule applies to it."""
    if not matched or plan.risk is not Risk.MEDIUM or plan.rulings or plan.tool == UNDO:
        return []
    asked = {group_names.current(each.group) for each in quorums.of(plan)}
    within = (rule for rule in matched if not rule.approver_group or asked == {rule.approver_group.name})
    return sorted(within, key=lambda rule: (-rule.sample, rule.name))


def objection(operation: Operation, rule_set: rules.RuleSet | None = None) -> str:
    """Why the standing approval that allowed an operation is no longer enough, if it is not."""
    try:
        plan = rules.judged(_as_its_tool_is_now(operation.plan), operation.agent_id, rule_set)
    except Forbidden:
        return GONE
    standing = covering(plan, operation.agent_id, calendar_day(), rule_set)
    if any(rule.name == operation.allowed_by for rule in standing):
        return ""
    return rules.STRICTER if plan.rulings else GONE


def _as_its_tool_is_now(plan: Plan) -> Plan:
    """No person has seen this call, so it needs one if its tool has since become high risk or another group's."""
    if not (tool := tool_registry.find(plan.tool)):
        return plan
    return replace(rules.at_its_tools_risk(plan), group=tool.group_now(plan))
