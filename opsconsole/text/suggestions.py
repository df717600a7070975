"""What a misspelt word was meant to be."""

import difflib
from collections.abc import Iterable

from django.utils.translation import gettext as _

from .folding import folded

MOST_LISTED = 20
CLOSE = 0.65  # at difflib's own 0.6, "steps" is taken for "users"


def closest(wrong: str, known: Iterable[str]) -> str | None:
    by_folded = {folded(each): each for each in known}
    return next((by_folded[each] for each in difflib.get_close_matches(folded(wrong), by_folded, 1, CLOSE)), None)


def suggestion(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    if meant := closest(wrong, known):
        return _("Did you mean %s?") % meant
    listed = known if len(known) <= MOST_LISTED else [*known[:MOST_LISTED], "…"]
    return _("Use one of these: %s.") % ", ".join(listed)
