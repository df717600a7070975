"""What an edit changes, value by value, and in a long text word by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from opsconsole.type_aliases import JsonValue

from .formatting import ARGUMENTS, marked, outline

WORDS = re.compile(r"\s+|\S+")
FEWEST_WORDS, MOST_WORDS = 8, 3000  # a short value is best read whole, and matching a long one takes quadratic time


@dataclass(frozen=True, slots=True)
class Difference:
    label: str
    before: SafeString
    after: SafeString


def differences(before: JsonValue, after: JsonValue, label: str = "", key: str = "") -> Iterator[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            own = ARGUMENTS.name(name)
            yield from differences(before.get(name), after.get(name), f"{label} › {own}" if label else own, name)
    elif isinstance(before, list) and isinstance(after, list):
        for number, (old, new) in enumerate(zip_longest(before, after), 1):
            yield from differences(old, new, f"{label} {number}", key)
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield Difference(label, *_compared(before, after, key))


def _compared(before: JsonValue, after: JsonValue, key: str) -> tuple[SafeString, SafeString]:
    old, new = (WORDS.findall(each) if isinstance(each, str) else [] for each in (before, after))
    if not all(FEWEST_WORDS <= len(words) <= MOST_WORDS for words in (old, new)):
        return outline(before, ARGUMENTS, key), outline(after, ARGUMENTS, key)
    runs = SequenceMatcher(None, old, new).get_opcodes()
    return (
        _text("del", [(kind, "".join(old[start:end])) for kind, start, end, _, _ in runs]),
        _text("ins", [(kind, "".join(new[start:end])) for kind, _, _, start, end in runs]),
    )


def _text(tag: str, runs: list[tuple[str, str]]) -> SafeString:
    parts = (
        (marked(text) if kind == "equal" else format_html("<{0}>{1}</{0}>", tag, marked(text)),)
        for kind, text in runs
        if text
    )
    return format_html("<bdi>{}</bdi>", format_html_join("", "{}", parts))
