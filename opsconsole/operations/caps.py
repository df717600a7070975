"""Daily caps on what an agent does without a person."""

from decimal import Decimal, localcontext

from django.db import transaction

from opsconsole.people.languages import calendar_day
from opsconsole.store import rows
from opsconsole.store.cache import remembered
from opsconsole.store.change import Change
from opsconsole.tools import Plan

from .conditions import Values
from .models import Cap

EXACT = 100  # digits: more than any sum of what `as_decimal` reads

# The row's lock lasts until the proposal commits, so two proposals cannot both take the last of the room.
SPEND = """
    INSERT INTO operations_capuse AS total (cap, agent, sum_of, day, used)
    SELECT %(cap)s, %(agent)s, %(sum_of)s, %(day)s, %(amount)s WHERE %(amount)s <= %(limit)s
    ON CONFLICT (cap, agent, sum_of, day) DO UPDATE SET used = total.used + excluded.used
    WHERE total.used + excluded.used <= %(limit)s RETURNING true
"""


def spend(change: Change, plan: Plan, agent_id: int | None) -> str:
    """Count the plan against all of the agent's caps, or against none and name the one that has no room for it."""
    caps = _caps_on(plan.tool, agent_id)
    if not caps:
        return ""
    change.begin()
    with transaction.atomic():
        for cap in caps:
            amount = _amount(cap, plan)
            total = {"cap": cap.pk, "agent": agent_id, "sum_of": cap.sum_of, "day": calendar_day(change.now)}
            if amount is None or not rows.execute(SPEND, total | {"amount": amount, "limit": Decimal(cap.limit)}):
                transaction.set_rollback(True)
                return cap.name
    return ""


def _amount(cap: Cap, plan: Plan) -> Decimal | None:
    """Without signs, so that a negative amount uses room and makes none."""
    if not cap.sum_of:
        return Decimal(1)
    values = Values(plan.arguments, cap.sum_of)
    with localcontext(prec=EXACT):
        return sum(map(abs, values.numbers), Decimal()) if values.all_numbers else None


@remembered
def _caps_on(tool: str, agent_id: int | None) -> tuple[Cap, ...]:
    return tuple(cap for cap in _active() if cap.agent_id == agent_id and (not cap.tools or tool in cap.tools))


@remembered
def _active() -> list[Cap]:
    return list(Cap.objects.filter(is_active=True).order_by("pk"))  # the order in which their totals are locked
