"""Lengths of time as contracts word them, in English and Turkish."""

import functools
import re
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from opsconsole.phrases import Phrase, counted, phrase

from ..text import Unreadable, fold


class Unit(StrEnum):
    DAY = "day"
    BUSINESS_DAY = "business day"
    WEEK = "week"
    MONTH = "month"
    YEAR = "year"


@dataclass(frozen=True, slots=True)
class Period:
    count: int
    unit: Unit

    def __str__(self) -> str:
        return f"{self.count} {self.unit}{'' if self.count == 1 else 's'}"

    @property
    def worded(self) -> Phrase:
        match self.unit:
            case Unit.DAY:
                return counted("%(count)s day", "%(count)s days", self.count)
            case Unit.BUSINESS_DAY:
                return counted("%(count)s business day", "%(count)s business days", self.count)
            case Unit.WEEK:
                return counted("%(count)s week", "%(count)s weeks", self.count)
            case Unit.MONTH:
                return counted("%(count)s month", "%(count)s months", self.count)
            case Unit.YEAR:
                return counted("%(count)s year", "%(count)s years", self.count)


@dataclass(frozen=True, slots=True)
class Renewal:
    term: Period | None  # none: after its first term the contract runs on without end
    times: int | None = None

    def __str__(self) -> str:
        if self.term is None:
            return "perpetual"
        return str(self.term) if self.times is None else f"{self.times} successive {self.term}"

    @property
    def worded(self) -> Phrase:
        if self.term is None:
            return phrase("perpetual")
        if self.times is None:
            return self.term.worded
        return phrase("%(times)s successive %(term)s", times=self.times, term=self.term.worded)


LONGEST = {Unit.DAY: 36_600, Unit.BUSINESS_DAY: 750, Unit.WEEK: 5_200, Unit.MONTH: 1_200, Unit.YEAR: 100}
UNITS = {
    Unit.BUSINESS_DAY: r"(?:business|working|work) ?days?|is ?gunu?",
    Unit.DAY: r"(?:calendar )?days?|takvim gunu|gun(?:luk)?",
    Unit.WEEK: r"weeks?|hafta(?:lik)?",
    Unit.MONTH: r"(?:calendar )?months?|mos?|ay(?:lik)?",
    Unit.YEAR: r"years?|yrs?|yil(?:lik)?|sene(?:lik)?",
}
IDIOMS = {
    "annual": "1 year",
    "annually": "1 year",
    "yearly": "1 year",
    "year to year": "1 year",
    "yillik": "1 year",
    "her yil": "1 year",
    "birer yil": "1 year",
    "birer yillik": "1 year",
    "semi annual": "6 months",
    "semi annually": "6 months",
    "quarterly": "3 months",
    "monthly": "1 month",
    "month to month": "1 month",
    "aylik": "1 month",
}
ENDLESS = {"perpetual", "perpetuity", "in perpetuity", "indefinite", "open ended", "suresiz", "belirsiz sureli"}
NUMBER_WORDS = {
    word: value
    for first, step, words in [
        (1, 1, "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"),
        (16, 1, "sixteen seventeen eighteen nineteen"),
        (20, 10, "twenty thirty forty fifty sixty seventy eighty ninety hundred"),
        (1, 1, "bir iki uc dort bes alti yedi sekiz dokuz"),
        (10, 10, "on yirmi otuz kirk elli altmis yetmis seksen doksan yuz"),
    ]
    for value, word in zip(range(first, 101, step), words.split(), strict=False)
}
NUMBER_WORD = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
FIGURE = r"\d{1,6}(?:[.,]\d{1,2})?"  # three places after the mark could be thousands
AT_LEAST = r"(?:at least |not? less than |not? later than |minimum (?:of )?|en az |en gec |asgari )?"
BEFORE_THE_END = (
    r"(?:['’]s?)?(?: (?:prior |advance )?(?:written )?notice)?"
    r"(?: (?:prior to|before) (?:the )?(?:expiry|expiration|end)| prior| before| in advance| once(?:den)?)?"
    r"(?: (?:yazili )?(?:bildirim|ihbar))?"
)
SUCCESSIVE = r"(?:suc+es+i[vn]e|consecutive|additional|ardisik)"
# With a comma, a slash or nothing between them, two English periods may be two answers.
YEARS_AND_MONTHS = r"([\w() ]+?) (?:years? and|yil(?: ve)?) ([\w() ]+?) (?:months?|ay)"


def is_endless(text: str) -> bool:
    return _words(text) in ENDLESS


@functools.lru_cache(maxsize=4096)
def read_period(text: str) -> Period:
    """Reads `90 days`, `ninety (90) days`, `3 ay` or `30 iş günü`."""
    words = _words(text)
    if both := re.fullmatch(YEARS_AND_MONTHS, words):
        years, months = _number(both[1]), _number(both[2])
        if years.denominator == 1 and months < 12:
            return _period(years * 12 + months, Unit.MONTH)
    if len(re.findall(rf"(?<![a-z])(?:{'|'.join(UNITS.values())})\b", words)) > 1:
        raise Unreadable(phrase("holds several values"))
    for unit, names in UNITS.items():
        if match := re.fullmatch(rf"{AT_LEAST}(.+?) ?(?:{names}){BEFORE_THE_END}\.?", words):
            return _period(_number(match[1]), unit)
    raise Unreadable(
        phrase("has no unit") if re.fullmatch(FIGURE, words) else phrase("is not a period such as 90 days")
    )


@functools.lru_cache(maxsize=4096)
def read_renewal(text: str) -> Renewal:
    """Reads a period, `successive 1 year`, `2 successive 5 years` or `perpetual`."""
    words = _words(text)
    if words in ENDLESS:
        return Renewal(None)
    if re.search(r"ty [a-z]+-[a-z]+ (terms|periods)", fold(text)):  # twenty one-year terms
        raise Unreadable(phrase("has no single, clear number"))
    match = re.fullmatch(rf"(?:(?:(.+) )?{SUCCESSIVE} )?(.*?)(?: (?:terms?|periods?))?", words)
    assert match  # every part of the pattern is optional
    term = read_period(IDIOMS.get(match[2], match[2]))
    if term.count == 0 or term.unit is Unit.BUSINESS_DAY:
        raise Unreadable(phrase("is not a length that a term can have"))
    return Renewal(term, read_count(match[1]) if match[1] else None)


def read_count(text: str) -> int:
    count = _number(_words(text))
    if count.denominator != 1 or count > 999:
        raise Unreadable(phrase("is not a whole number from 0 to 999"))
    return int(count)


def refuse_redacted(text: str) -> None:
    if re.search(r"\[[\s*•●._…]*\]|\*\*|__|redacted", text, re.IGNORECASE):
        raise Unreadable(phrase("is redacted"))


def _words(text: str) -> str:
    return re.sub(r"(?<=[\w)])-(?=[a-z])", " ", fold(text))


def _period(count: Fraction, unit: Unit) -> Period:
    if count.denominator != 1 and unit is Unit.YEAR:
        count, unit = count * 12, Unit.MONTH
    if count.denominator != 1:
        raise Unreadable(phrase("is not a whole number of its unit"))
    if count > LONGEST[unit]:
        raise Unreadable(phrase("is longer than %(period)s", period=Period(LONGEST[unit], unit).worded))
    return Period(int(count), unit)


def _number(words: str) -> Fraction:
    """Contracts give a number twice, as in `ninety (90)`. The two have to agree."""
    parts = [part.strip() for part in re.split(r"[()]", words) if part.strip()]
    values = {Fraction(part.replace(",", ".")) if re.fullmatch(FIGURE, part) else _spelled(part) for part in parts}
    if len(values) != 1:
        raise Unreadable(phrase("holds numbers that disagree") if values else phrase("has no number"))
    return values.pop()


def _spelled(words: str) -> Fraction:
    letters = words.replace("hundred and ", "hundred").replace(" ", "")  # Turkish joins them: yüzseksen
    found = re.findall(NUMBER_WORD, letters)
    if "".join(found) != letters:
        raise Unreadable(phrase("has no single, clear number"))
    total, room = 0, 1000
    for word in found:
        value = NUMBER_WORDS[word]
        if value == 100 and total < 10:
            total, room = max(total, 1) * 100, 100
        elif value < room:
            total, room = total + value, 10 if value % 10 == 0 and word != "ten" else 0
        else:
            raise Unreadable(phrase("has no single, clear number"))
    return Fraction(total)
