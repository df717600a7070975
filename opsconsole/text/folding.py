"""Text that is typed differently and means the same, and what a misspelt word was meant to be."""

import difflib
import unicodedata
from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext as _

SAME_I = str.maketrans({"İ": "i", "ı": "i"})
MOST_LISTED = 20
CLOSE = 0.65  # at difflib's own 0.6, "steps" is taken for "users"


def folded(value: Any) -> str:
    """Without differences of case, spacing, Unicode form or invisible characters."""
    text = str(value)
    if not text.isascii():
        letters = unicodedata.normalize("NFKC", text).translate(SAME_I)
        text = "".join(each for each in letters if unicodedata.category(each) != "Cf")
    return " ".join(text.casefold().split())


def bare(value: Any) -> str:
    """Only its letters and digits, without case or accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", folded(value))))


def closest(wrong: str, known: Iterable[str]) -> str | None:
    by_folded = {folded(each): each for each in known}
    return next((by_folded[each] for each in difflib.get_close_matches(folded(wrong), by_folded, 1, CLOSE)), None)


def suggestion(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    if meant := closest(wrong, known):
        return _("Did you mean %s?") % meant
    listed = known if len(known) <= MOST_LISTED else [*known[:MOST_LISTED], "…"]
    return _("Use one of these: %s.") % ", ".join(listed)
