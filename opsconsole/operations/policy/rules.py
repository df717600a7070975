"""The rules, and what those that make the gate stricter add to a plan. One that cannot be evaluated applies."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from django.utils.formats import number_format
from django.utils.translation import gettext as _, ngettext
from msgspec.structs import replace

from opsconsole.people.languages import day
from opsconsole.phrases import as_remark, phrase, remark, sentences
from opsconsole.store.cache import remembered
from opsconsole.tools import Condition, Forbidden, Json, Plan, Risk, Ruling

from .. import tool_registry
from ..models import Rule
from . import currencies, quorums
from .conditions import NUMERIC, Arguments, Comparison, Values, checker, from_declared, plain_checker

STRICTER = remark("a rule now asks for more approval than it had")
RISKIER = remark("its tool now has a higher risk than it had")
EVERY_TOOL = ""
RANK = {risk: rank for rank, risk in enumerate(Risk)}

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Compiled:
    rule: Rule
    ruling: Ruling
    checks: tuple[tuple[Condition, Callable[[Values], bool | None]], ...]

    def applied_to(self, arguments: Arguments) -> Ruling | None:
        unread = set()
        for condition, check in self.checks:
            holds = check(arguments[condition.argument]) if self._comparable(arguments.given, condition) else None
            if holds is False:
                return None
            if holds is None:
                unread.add(condition.argument)
        return replace(self.ruling, unread=tuple(sorted(unread))) if unread else self.ruling

    def _comparable(self, arguments: Json, condition: Condition) -> bool:
        """Whether the amount is in the rule's currency, so that its limits apply."""
        if not self.ruling.currency or condition.comparison not in NUMERIC:
            return True
        return currencies.of(arguments, condition.argument) == {self.ruling.currency}


class RuleSet:
    """The active rules by tool, each with the ids of its agents. They are compiled when a call first needs them."""

    def __init__(self, rules: Iterable[tuple[Rule, set[int]]]) -> None:
        self.rules = sorted((each for each in rules if each[0].is_active), key=lambda each: each[0].name)
        self._by_tool = defaultdict(list)
        for rule, agents in self.rules:
            for tool in set(rule.tools) or [EVERY_TOOL]:
                self._by_tool[tool, rule.allows].append((rule, agents))
        self._for = cache(self._compile)

    def restricting(self, tool: str, agent_id: int | None) -> tuple[Compiled, ...]:
        return self._for(tool, agent_id, allows=False) + self._for(EVERY_TOOL, agent_id, allows=False)

    def allowing(self, tool: str, agent_id: int | None) -> tuple[Compiled, ...]:
        return self._for(tool, agent_id, allows=True)

    def _compile(self, tool: str, agent_id: int | None, *, allows: bool) -> tuple[Compiled, ...]:
        rules = self._by_tool.get((tool, allows), ())
        return tuple(_compiled(rule) for rule, agents in rules if not agents or agent_id in agents)


def stored() -> RuleSet:
    active = Rule.objects.filter(is_active=True).select_related("approver_group").prefetch_related("agents")
    return RuleSet((rule, {agent.pk for agent in rule.agents.all()}) for rule in active)


in_force = remembered(stored)


def judged(plan: Plan, agent_id: int | None, rule_set: RuleSet | None = None) -> Plan:
    """The plan with what the rules add to it, or a refusal. By default they are those in force."""
    return under(plan, applying(plan.tool, agent_id, Arguments(plan.arguments), rule_set or in_force()))


def applying(tool: str, agent_id: int | None, arguments: Arguments, rule_set: RuleSet) -> tuple[Ruling, ...]:
    try:
        return tuple(ruling for rule in rule_set.restricting(tool, agent_id) if (ruling := rule.applied_to(arguments)))
    except Exception:
        log.exception("The rules for %s could not be evaluated", tool)
        raise Forbidden("policy_failed", _("The rules could not be evaluated, so this may not run.")) from None


def under(plan: Plan, rulings: tuple[Ruling, ...]) -> Plan:
    if not rulings:
        return plan
    if denial := next((each for each in rulings if each.then == Rule.Action.DENY), None):
        detail = sentences(
            phrase("The rule “%(rule)s” does not allow this.", rule=denial.rule), unread_in_words(denial)
        )
        raise Forbidden("policy_denied", detail, rule=denial.rule)
    rulings = tuple(sorted(rulings, key=lambda each: (-RANK[Risk(each.then)], -each.approvals, each.rule)))
    ruled = replace(
        plan,
        risk=max(plan.risk, Risk(rulings[0].then), key=RANK.__getitem__),
        approvals=max(plan.approvals, *(each.approvals for each in rulings)),
        group=plan.group or next((each.group for each in rulings if each.group), ""),
        rulings=rulings,
    )
    return quorums.given(ruled, quorums.under(rulings, plan, ruled.group))


def at_its_tools_risk(plan: Plan) -> Plan:
    """The plan itself or, if its tool has since got a higher risk, the plan with that risk and before any rule."""
    tool = tool_registry.find(plan.tool)
    if not tool or RANK[tool.declared_risk] <= RANK[plan.risk]:
        return plan
    own = replace(plan, risk=tool.declared_risk, approvals=tool.declared_approvals, group=tool.group_now(plan))
    return replace(own, quorums=(), rulings=())


def objection(plan: Plan, agent_id: int | None, rule_set: RuleSet | None = None) -> str:
    """Why today's rules, or its tool's risk, would stop a plan that was already approved, if they would."""
    try:
        now = judged(plan, agent_id, rule_set)
    except Forbidden as refusal:
        return as_remark(refusal.words)
    if at_its_tools_risk(plan) is not plan:
        return RISKIER
    return STRICTER if now is not plan and (now.risk != plan.risk or quorums.asks_more(now, than=plan)) else ""


def ruling_of(rule: Rule) -> Ruling:
    group = rule.approver_group.name if rule.approver_group else ""
    conditions = tuple(map(from_declared, rule.conditions))
    return Ruling(rule.name, rule.then, conditions, rule.approvals, group, stage=rule.stage, currency=rule.currency)


def in_words(ruling: Ruling) -> str:
    if ruling.then == Rule.Action.DENY:
        outcome = _("it is denied")
    elif ruling.then == Rule.Action.ALLOW:
        outcome = _("medium risk needs no person")
    elif ruling.then == Rule.Action.HIGH:
        outcome = ngettext(
            "the risk is high and %d person has to approve",
            "the risk is high and %d people have to approve",
            ruling.approvals,
        )
    else:
        outcome = ngettext("%d person has to approve", "%d people have to approve", ruling.approvals)
    parts = {
        "outcome": outcome.replace("%d", str(ruling.approvals)),
        "conditions": f" {_('and')} ".join(_condition_in_words(each, ruling) for each in ruling.conditions),
    }
    sentence = _("When %(conditions)s, %(outcome)s.") if ruling.conditions else _("In every case, %(outcome)s.")
    return f"{sentence % parts} {_group_in_words(ruling)}".rstrip()


def rule_in_words(rule: Rule) -> str:
    """What a stored rule says, with a standing approval's sample and end."""
    share = number_format(Decimal(str(rule.sample)).scaleb(2))
    sample = _("%(share)s%% still go to a person, as a sample.") % {"share": share} if rule.sample else ""
    end = _("Its last day is %(day)s.") % {"day": day(rule.last_day)} if rule.last_day else ""
    return " ".join(filter(None, (in_words(ruling_of(rule)), sample, end)))


def unread_in_words(ruling: Ruling) -> str:
    if not ruling.unread:
        return ""
    parts = {"arguments": ", ".join(ruling.unread), "currency": ruling.currency}
    if ruling.currency:
        return _("It applies because %(arguments)s is missing, not in %(currency)s, or cannot be compared.") % parts
    return _("It applies because %s is missing or cannot be compared.") % parts["arguments"]


def _group_in_words(ruling: Ruling) -> str:
    if not ruling.group or ruling.then == Rule.Action.DENY:
        return ""
    if ruling.then == Rule.Action.ALLOW:
        return _("It covers only what %(group)s would approve.") % {"group": ruling.group}
    sentence = _("It asks %(group)s, at stage %(stage)d.") if ruling.stage > 1 else _("It asks %(group)s.")
    return sentence % {"group": ruling.group, "stage": ruling.stage}


def _condition_in_words(condition: Condition, ruling: Ruling) -> str:
    unit = f" {ruling.currency}" if ruling.currency and condition.comparison in NUMERIC else ""
    values = ", ".join(f"“{value}{unit}”" for value in condition.values)
    return f"{condition.argument} {Comparison(condition.comparison).label} {values}"


def _compiled(rule: Rule) -> Compiled:
    ruling, check = ruling_of(rule), plain_checker if rule.allows else checker
    return Compiled(rule, ruling, tuple((each, check(each)) for each in ruling.conditions))
