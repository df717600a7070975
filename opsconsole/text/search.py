"""Search that forgives case and Turkish marks: "isik", "IŞIK" and "ışık" find one another."""

import re
import unicodedata

from django.db import models
from django.db.models import F, Func, Q, Value
from django.db.models.functions import Lower
from django.db.models.lookups import Exact, IRegex

from .folding import ALIKE

LONGEST = 200  # characters of a word that count
MARK = "[\u0300-\u036f]"  # as a character of its own, such as the dot that lower-casing İ leaves behind
_PATTERNS = {letter: f"[{letters}]{MARK}?" for letters in ALIKE for letter in letters}


@models.CharField.register_lookup
@models.TextField.register_lookup
class Resembles(IRegex):
    """A lookup by regular expression, which is several times quicker than folding every row's text."""

    lookup_name = "resembles"

    def as_sql(self, compiler, connection):  # type: ignore[no-untyped-def]
        return compiler.compile(IRegex(self.lhs, _pattern(self.rhs)))


def _pattern(word: str) -> str:
    word = re.sub(MARK, "", unicodedata.normalize("NFC", word[:LONGEST]))
    return "".join(_PATTERNS.get(letter) or re.escape(letter) for letter in word)


def loosely(*fields: str) -> list[str]:
    """These fields as an admin's `search_fields`, matched loosely."""
    return [f"{field}__{Resembles.lookup_name}" for field in fields]


def matching(words: str, *fields: str) -> Q:
    """Rows that have every word in one of these fields."""
    return Q(*(Q(*((lookup, word) for lookup in loosely(*fields)), _connector=Q.OR) for word in words.split()))


def matches(words: str, *texts: str) -> bool:
    """As `matching`, for texts that are at hand."""
    return all(any(re.search(_pattern(word), text, re.IGNORECASE) for text in texts) for word in words.split())


def lowered(text: F | Value) -> Lower:
    """In lower case, with the four forms of i as one. Turkish capitals are listed, for a database in the C locale."""
    return Lower(
        Func(text, Value("IİıŞĞÇÖÜ"), Value("iiişğçöü"), function="translate", output_field=models.TextField())
    )


def in_any_case(field: str, text: str) -> Q:
    """Rows whose field is this whole text. An index on `lowered` finds them."""
    return Q(Exact(lowered(F(field)), lowered(Value(text))))
