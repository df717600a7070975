"""Comparing a call's arguments with a rule's values. An answer of None means that nobody can tell."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from opsconsole.tools import Condition, Json

# Stricter than Decimal, which also reads "NaN", "1_000", "1e9" and other scripts' digits.
DECIMAL = re.compile(r"[+-]?[0-9]{1,40}(\.[0-9]{1,40})?")
SAME_I = str.maketrans({"İ": "i", "ı": "i"})


class Comparison(models.TextChoices):
    OVER = "over", _("is over")
    UNDER = "under", _("is under")
    EQUALS = "equals", _("equals")
    ONE_OF = "one_of", _("is one of")
    CONTAINS = "contains", _("contains")


NUMERIC = (Comparison.OVER, Comparison.UNDER)


def from_declared(declared: Json) -> Condition:
    """From {"argument": "amount", "over": "1000"}."""
    (comparison,) = declared.keys() - {"argument"}
    given = declared[comparison]
    return Condition(declared["argument"], comparison, tuple(given) if isinstance(given, list) else (given,))


def checker(condition: Condition) -> Callable[[Json], bool | None]:
    """Whether the condition holds for some arguments. In a list, one item is enough."""
    path, compare = condition.argument.split("."), _comparer(condition)
    if_empty = None if condition.comparison in NUMERIC else False

    def holds(arguments: Json) -> bool | None:
        answers = {compare(value) for value in values_at(arguments, path)}
        if not answers:
            return if_empty
        return True if True in answers else None if None in answers else False

    return holds


def values_at(value: Any, path: list[str]) -> Iterator[Any]:
    """What a path leads to, through every item of each list on the way. None stands for what is missing."""
    if isinstance(value, list):
        for item in value:
            yield from values_at(item, path)
    elif not path:
        yield value
    elif isinstance(value, dict):
        yield from values_at(value.get(path[0]), path[1:])
    else:
        yield None


def as_decimal(value: Any) -> Decimal | None:
    if type(value) in (int, float):
        value = f"{Decimal(str(value)):f}"
    return Decimal(value) if isinstance(value, str) and DECIMAL.fullmatch(value) else None


def _comparer(condition: Condition) -> Callable[[Any], bool | None]:
    if condition.comparison in NUMERIC:
        limit, side = Decimal(condition.values[0]), 1 if condition.comparison == Comparison.OVER else -1
        return lambda value: None if (number := as_decimal(value)) is None else number.compare(limit) == side
    if Comparison(condition.comparison) is Comparison.CONTAINS:
        part = folded(condition.values[0])
        return lambda value: part in folded(value) if _is_plain(value) else None
    wanted = frozenset(map(_identity, condition.values))
    return lambda value: _identity(value) in wanted if _is_plain(value) else None


def folded(value: Any) -> str:
    """Neither case, spacing nor an invisible character gets a value past a rule."""
    text = str(value)
    if not text.isascii():
        letters = unicodedata.normalize("NFKC", text).translate(SAME_I)
        text = "".join(each for each in letters if unicodedata.category(each) != "Cf")
    return " ".join(text.casefold().split())


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _identity(value: Any) -> Decimal | str:
    text = folded(value)
    number = as_decimal(text if isinstance(value, str) else value)
    return {"yes": "true", "no": "false"}.get(text, text) if number is None else number
