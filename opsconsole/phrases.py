"""Sentences that are the same for every reader while they are hashed, and are translated when they are shown."""

import re
from datetime import date

from msgspec import Struct


class Phrase(Struct, frozen=True, omit_defaults=True):
    """A message id with its values. `str` gives it in English, with ISO dates."""

    text: str
    values: "dict[str, str | int | Phrase]" = {}
    dates: dict[str, date] = {}  # apart, since JSON cannot tell a date from text
    plural: str = ""  # the message id unless the value `count` is 1

    def __str__(self) -> str:
        text = self.plural if self.plural and self.values["count"] != 1 else self.text
        return text % (self.values | self.dates)


type Text = str | Phrase  # a plain string is data, such as a title, and is shown as it is


def phrase(text: str, /, **values: Text | int | date | None) -> Phrase:
    """`text` is a literal with %(name)s placeholders, so that scripts/translate finds it. Data goes in `values`."""
    dates = {name: each for name, each in values.items() if isinstance(each, date)}
    others = {name: "" if each is None else each for name, each in values.items() if not isinstance(each, date)}
    return Phrase(text, others, dates)


def counted(singular: str, plural: str, count: int) -> Phrase:
    return Phrase(singular, {"count": count}, plural=plural)


def lines(*texts: Text) -> Phrase:
    return _joined("\n", texts)


def sentences(*texts: Text) -> Phrase:
    return _joined(" ", tuple(filter(None, texts)))


def _joined(separator: str, texts: tuple[Text, ...]) -> Phrase:
    values: dict[str, str | int | Phrase] = {str(number): each for number, each in enumerate(texts)}
    return Phrase(separator.join(f"%({name})s" for name in values), values)


_remarks: dict[str, re.Pattern[str]] = {}


def remark(text: str) -> str:
    """Declare, at import, a message id that records keep filled in and in English, so that `recalled` knows it."""
    _remarks[text] = re.compile(re.sub(r"%\\\((\w+)\\\)s", r"(?P<\1>.+)", re.escape(text.rstrip("."))))
    return text


def recalled(kept: str) -> Text:
    """The phrase that a kept remark was made from. Any other text is returned as it is.

    The value `why` may be a remark itself.
    """
    for text, pattern in _remarks.items():
        if match := pattern.fullmatch(kept):
            values = match.groupdict().items()
            return Phrase(text, {name: recalled(each) if name == "why" else each for name, each in values})
    return kept
