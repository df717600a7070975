"""Holding a contract's terms against its clause, whenever an import changes either.

So a disagreement that a person has confirmed does not come back with the same register, and needs no record of its own.
"""

from datetime import date

import msgspec

from opsconsole.people.languages import calendar_day
from opsconsole.phrases import Text
from opsconsole.tools import Json

from ..clauses.disagreement import DISAGREEMENT, disagreement
from ..models import Contract
from .corrections import stored
from .rows import Reading

COMPARED_TERMS = ("end_date", "renewal_term", "max_renewals", "notice_period")
COMPARED = frozenset({"clause", *COMPARED_TERMS})


def reason(contract: Contract, clause: str | None, day: date) -> Text:
    """Empty if they agree. While a term is unread there is nothing to compare, and the contract waits anyway."""
    if not clause or not COMPARED.isdisjoint(contract.unread):
        return ""
    return disagreement(clause, contract.terms, day)


def reason_for_typed(contract: Contract, typed: Reading) -> Text:
    """For a person to see before saving. `contract` already has the typed terms."""
    if COMPARED.isdisjoint(typed.values):
        return ""
    clause = typed.values.get("clause", stored(contract, "clause") if contract.pk else None)
    return reason(contract, clause, calendar_day())


def recheck(contract: Contract, clause: str | None, differences: Json, day: date) -> None:
    """Raise, reword or drop the doubt, and add that to the differences."""
    before = differences.get("unread", [contract.unread])[0]
    if COMPARED.isdisjoint({*differences, *(before.keys() ^ contract.unread.keys())}):
        return
    contract.unread = {name: why for name, why in contract.unread.items() if name != DISAGREEMENT}
    if why := reason(contract, clause, day):
        contract.unread[DISAGREEMENT] = msgspec.json.decode(msgspec.json.encode(why))  # as the database returns it
    if contract.unread != before:
        differences["unread"] = [before, contract.unread]


def settled_by(reading: Reading) -> set[str]:
    """The doubts that a reading replaces. A person who sets a term has seen what the clause says about it."""
    typed = reading.line == 0 and not COMPARED.isdisjoint(reading.values)
    return {*reading.values, DISAGREEMENT} if typed else set(reading.values)
