"""How much of each daily cap is used."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from opsconsole.people.languages import calendar_day

from ..models import Cap, CapUse
from .caps import in_doubt


@dataclass(frozen=True, slots=True)
class Use:
    cap: Cap
    used: Decimal
    currency: str
    in_doubt: bool

    @property
    def amount(self) -> str:
        """What is used, without the column's forty decimals."""
        whole, _point, fraction = f"{self.used:f}".partition(".")
        return f"{whole}.{fraction}".rstrip("0").removesuffix(".")

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means full. A limit that has been lowered since can be exceeded."""
        limit = Decimal(self.cap.limit)
        return int(100 * self.used / limit) if self.used < limit else 100


def today(caps: Collection[Cap]) -> list[Use]:
    day = calendar_day()
    totals = {
        (each.cap, each.agent, each.sum_of): (each.used, each.currency)
        for each in CapUse.objects.filter(cap__in=[cap.pk for cap in caps], day=day)
    }
    found = ((cap, totals.get((cap.pk, cap.agent_id, cap.sum_of), (Decimal(), ""))) for cap in caps)
    return [Use(cap, used, cap.currency or currency or "", in_doubt(day)) for cap, (used, currency) in found]
