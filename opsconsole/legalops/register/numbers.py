"""What a register's number column holds besides numbers, and which stored contract a number means."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec
from django.db.models import BooleanField, QuerySet
from django.db.models.expressions import RawSQL

from opsconsole.store.rows import execute

from ..models import Contract
from ..text import fold

NO_NUMBER = re.compile(
    r"[\W_]*|(?:s ?[/.] ?n[o°]?|n ?[/.]? ?a|n/d|nil|null|none|nan|tb[acd]|unknown|pending|no number|unnumbered"
    r"|not (?:available|applicable|assigned)|(?:no |numara |numarasi )?yok(?:tur)?|numarasiz|belirsiz|bilinmiyor"
    r"|s[ie][mn] numero)\.?"
)
TOTAL = r"\W*(?:(?:sub|grand|ara|genel)[ -]?)?(?:totals?|toplam)"
ONLY_TOTAL, LEADING_TOTAL = re.compile(rf"{TOTAL}\W*"), re.compile(rf"{TOTAL}(?:[:( ]|$)")
PROSE = re.compile(r"^[*†]|^\(\W*\d?\) |(?:^| )\W?[^\W\d_]{4,}\W?(?: |$)|^[^\W\d_]+: |^\D+ \D+$")
PROVISIONAL = "?-"  # begins the number that a row with none is stored under
# The index contract_number_any_case is on this expression.
ANY_CASE = "lower(translate({}, 'IİıŞĞÇÖÜ', 'iiişğçöü'))"
STORED_AS = f"""
SELECT given, (
    SELECT number FROM legalops_contract WHERE {ANY_CASE.format("number")} = {ANY_CASE.format("given")}
    ORDER BY number = given DESC, id LIMIT 1
) FROM json_array_elements_text(%s::json) given
"""


def is_missing(number: str) -> bool:
    return bool(NO_NUMBER.fullmatch(number.lower() if number.isascii() else fold(number)))


def is_total(number: str, others: Iterable[str], has_dates: bool) -> bool:
    """`Total` is also a supplier's name, so only a row without dates is judged by how it begins."""
    if has_dates:
        return bool(ONLY_TOTAL.fullmatch(number.lower()))
    first = number or next(filter(None, others), "")
    return bool(LEADING_TOTAL.match(fold(first)))


def is_prose(text: str) -> bool:
    return bool(PROSE.search(text[:1000]))


def provisional(values: Sequence[object], taken: Counter[str]) -> str:
    """A number that the same row gets in every import. Rows that look alike are counted, not merged."""
    number = PROVISIONAL + hashlib.sha256(repr(values).encode()).hexdigest()[:10].upper()
    taken[number] += 1
    return number if taken[number] == 1 else f"{number}-{taken[number]}"


def numbered(numbers: Iterable[str]) -> QuerySet[Contract]:
    """What `number__in` gives, with one parameter. Parsing a thousand would take a tenth of an import's time."""
    among = "legalops_contract.number = ANY(ARRAY(SELECT json_array_elements_text(%s::json)))"
    return Contract.objects.filter(RawSQL(among, [_as_json(numbers)], BooleanField()))


def stored_as(numbers: Sequence[str]) -> dict[str, str]:
    """The stored spelling of each of these numbers that a contract has, in any case."""
    return {given: stored for given, stored in execute(STORED_AS, [_as_json(numbers)]) if stored}


def _as_json(numbers: Iterable[str]) -> str:
    """Much quicker than psycopg's way with a list."""
    return msgspec.json.encode(list(numbers)).decode()
