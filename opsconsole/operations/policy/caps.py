"""Daily caps on what an agent does without a person."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal, localcontext
from itertools import chain
from typing import NamedTuple

from django.db import transaction

from opsconsole.people.languages import calendar_day
from opsconsole.store import rows
from opsconsole.store.cache import remembered
from opsconsole.store.change import Change
from opsconsole.tools import Plan

from ..models import Cap, Restore
from . import currencies
from .conditions import Values

EXACT = 100  # digits: more than any sum of what `as_decimal` reads

# The row's lock lasts until the proposal commits, so two proposals cannot both take the last of the room.
# A day's total is in the currency of its first call, and has no room for another.
SPEND = """
    INSERT INTO operations_capuse AS total (cap, agent, sum_of, day, used, currency)
    SELECT %(cap)s, %(agent)s, %(sum_of)s, %(day)s, %(amount)s, %(currency)s WHERE %(amount)s <= %(limit)s
    ON CONFLICT (cap, agent, sum_of, day) DO UPDATE SET used = total.used + excluded.used, currency = excluded.currency
    WHERE total.used + excluded.used <= %(limit)s AND coalesce(total.currency = excluded.currency, true) RETURNING true
"""


class Total(NamedTuple):
    """One agent's use of a cap on one day."""

    cap: Cap
    day: date
    currency: str


def spend(change: Change, plan: Plan, agent_id: int | None) -> str:
    """Count the plan against all of the agent's caps, or against none and name one that has no room for it."""
    if isinstance(amounts := _amounts(plan, agent_id, change.now), str):
        return amounts
    for total, _ in amounts:
        if in_doubt(total.day):
            return total.cap.name
    return "" if not amounts or change.assume(_room_for_all, amounts) else _add(change, amounts)


@remembered
def in_doubt(day: date) -> bool:
    """Whether the day's totals may be too low, so that no cap is known to have room.

    A database that went back in time lacks what was spent since, up to the end of recovery: the old installation may
    have gone on until then.
    """
    return any(not end or calendar_day(end) >= day for end in Restore.objects.values_list("ended_at", flat=True))


class Rehearsal:
    """Counts as `spend` does, but in memory and from nothing."""

    def __init__(self) -> None:
        self._used: dict[tuple[int, date], tuple[str, Decimal]] = {}

    def fits(self, plan: Plan, agent_id: int | None, at: datetime) -> bool:
        if isinstance(amounts := _amounts(plan, agent_id, at), str):
            return False
        after = {}
        for (cap, day, currency), amount in amounts:
            counted_in, used = self._used.get((cap.pk, day), (currency, Decimal()))
            with localcontext(prec=EXACT):
                used += amount
            if counted_in != currency or used > Decimal(cap.limit):
                return False
            after[cap.pk, day] = currency, used
        self._used |= after
        return True


def _amounts(plan: Plan, agent_id: int | None, at: datetime) -> list[tuple[Total, Decimal]] | str:
    """What the plan adds to each total, or the name of a cap that cannot count it."""
    caps, amounts = _caps_on(plan.tool, agent_id), []
    for cap in caps:
        currency = _currency(cap, plan)
        if cap.currency not in ("", currency) and any(_is_for(each, cap.sum_of, currency) for each in caps):
            continue
        if currency is None or cap.currency not in ("", currency) or (amount := _amount(cap, plan)) is None:
            return cap.name
        amounts.append((Total(cap, calendar_day(at), currency), amount))
    return amounts


def _room_for_all(change: Change, calls: list[list[tuple[Total, Decimal]]]) -> list[bool]:
    """A batch spends its sums. Where those do not fit, each of its calls tries alone."""
    return [not _add(change, chain(*calls))] * len(calls)


def _add(change: Change, amounts: Iterable[tuple[Total, Decimal]]) -> str:
    sums: dict[Total, Decimal] = defaultdict(Decimal)
    with localcontext(prec=EXACT):
        for total, amount in amounts:
            sums[total] += amount
    change.begin()
    with transaction.atomic():
        for (cap, day, currency), amount in sums.items():
            row = {"cap": cap.pk, "agent": cap.agent_id, "sum_of": cap.sum_of, "day": day}
            if not rows.execute(SPEND, row | {"amount": amount, "currency": currency, "limit": Decimal(cap.limit)}):
                transaction.set_rollback(True)
                return cap.name
    return ""


def _is_for(cap: Cap, sum_of: str, currency: str | None) -> bool:
    """A cap in one currency leaves an amount in another to the cap that names it, if there is one."""
    return bool(cap.currency) and (cap.sum_of, cap.currency) == (sum_of, currency)


def _currency(cap: Cap, plan: Plan) -> str | None:
    """The currency of the call's amounts, or None if there are several."""
    found = currencies.of(plan.arguments, cap.sum_of) if cap.sum_of else ()
    return min(found, default="") if len(found) <= 1 else None


def _amount(cap: Cap, plan: Plan) -> Decimal | None:
    """The amount that a call counts for. Signs are dropped, so that a negative one frees no room."""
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
