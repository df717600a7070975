"""Rules that make the gate stricter. None can make it laxer, and one that cannot be evaluated applies."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from django.utils.translation import gettext as _, ngettext
from msgspec.structs import replace

from opsconsole.phrases import as_remark, phrase, remark, sentences
from opsconsole.store.cache import remembered
from opsconsole.tools import Condition, Forbidden, Json, Plan, Risk, Ruling

from ..models import Rule
from . import currencies, quorums
from .conditions import NUMERIC, Comparison, Values, checker, from_declared

STRICTER = remark("a rule now asks for more approval than it had")
EVERY_TOOL = ""
RANK = {risk: rank for rank, risk in enumerate(Risk)}

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Compiled:
    ruling: Ruling
    checks: tuple[tuple[Condition, Callable[[Values], bool | None]], ...]

    def applied_to(self, arguments: Json, values_of: Callable[[str], Values]) -> Ruling | None:
        unread = set()
        for condition, check in self.checks:
            holds = check(values_of(condition.argument)) if self._comparable(arguments, condition) else None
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


def judged(plan: Plan, agent_id: int | None) -> Plan:
    """The plan with what the rules add to it, or a refusal."""
    rulings = _rulings(plan, agent_id)
    if not rulings:
        return plan
    if denial := next((each for each in rulings if each.then == Rule.Action.DENY), None):
        detail = sentences(
            phrase("The rule “%(rule)s” does not allow this.", rule=denial.rule), unread_in_words(denial)
        )
        raise Forbidden("policy_denied", detail, rule=denial.rule)
    rulings.sort(key=lambda each: (-RANK[Risk(each.then)], -each.approvals, each.rule))
    ruled = replace(
        plan,
        risk=max(plan.risk, Risk(rulings[0].then), key=RANK.__getitem__),
        approvals=max(plan.approvals, *(each.approvals for each in rulings)),
        group=plan.group or next((each.group for each in rulings if each.group), ""),
        rulings=tuple(rulings),
    )
    return quorums.given(ruled, quorums.under(rulings, plan, ruled.group))


def objection(plan: Plan, agent_id: int | None) -> str:
    """Why today's rules would stop a plan that was already approved, if they would."""
    try:
        now = judged(plan, agent_id)
    except Forbidden as refusal:
        return as_remark(refusal.words)
    return STRICTER if now.risk != plan.risk or quorums.asks_more(now, than=plan) else ""


def ruling_of(rule: Rule) -> Ruling:
    group = rule.approver_group.name if rule.approver_group else ""
    conditions = tuple(map(from_declared, rule.conditions))
    return Ruling(rule.name, rule.then, conditions, rule.approvals, group, stage=rule.stage, currency=rule.currency)


def in_words(ruling: Ruling) -> str:
    if ruling.then == Rule.Action.DENY:
        outcome = _("it is denied")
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
    sentence = _("It asks %(group)s, at stage %(stage)d.") if ruling.stage > 1 else _("It asks %(group)s.")
    return sentence % {"group": ruling.group, "stage": ruling.stage}


def _condition_in_words(condition: Condition, ruling: Ruling) -> str:
    unit = f" {ruling.currency}" if ruling.currency and condition.comparison in NUMERIC else ""
    values = ", ".join(f"“{value}{unit}”" for value in condition.values)
    return f"{condition.argument} {Comparison(condition.comparison).label} {values}"


def _rulings(plan: Plan, agent_id: int | None) -> list[Ruling]:
    if not _by_tool():  # outside the `try`: a database that is away is no refusal
        return []
    try:
        if not (rules := _rules_for(plan.tool, agent_id)):
            return []
        values_of = cache(partial(Values, plan.arguments))
        return [ruling for rule in rules if (ruling := rule.applied_to(plan.arguments, values_of))]
    except Exception:
        log.exception("The rules for %s could not be evaluated", plan.tool)
        raise Forbidden("policy_failed", _("The rules could not be evaluated, so this may not run.")) from None


def _compiled(rule: Rule) -> Compiled:
    ruling = ruling_of(rule)
    return Compiled(ruling, tuple((each, checker(each)) for each in ruling.conditions))


@remembered
def _rules_for(tool: str, agent_id: int | None) -> tuple[Compiled, ...]:
    index = _by_tool()
    rules = [*index.get(tool, ()), *index.get(EVERY_TOOL, ())]
    return tuple(_compiled(rule) for rule, agents in rules if not agents or agent_id in agents)


@remembered
def _by_tool() -> dict[str, list[tuple[Rule, set[int]]]]:
    index = defaultdict(list)
    active = Rule.objects.filter(is_active=True).select_related("approver_group").prefetch_related("agents")
    for rule in active.order_by("name"):
        agents = {agent.pk for agent in rule.agents.all()}
        for tool in set(rule.tools) or [EVERY_TOOL]:
            index[tool].append((rule, agents))
    return dict(index)
