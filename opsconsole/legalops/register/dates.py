"""Dates as registers spell them. Not dateutil's parser, which fills in a missing day or century."""

import functools
import re
from contextlib import suppress
from datetime import date
from enum import StrEnum

from opsconsole.phrases import phrase

from ..text import Unreadable, fold


class Order(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


MONTHS = {
    spelling: number
    for names in (
        "january february march april may june july august september october november december",
        "ocak subat mart nisan mayis haziran temmuz agustos eylul ekim kasim aralik",
    )
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
WEEKDAY = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun"
    r"|pazartesi|sali|carsamba|persembe|cumartesi|cuma|pazar)\b"
)
TIME = re.compile(r"(?<=\d)(?:t|,? )(\d\d?:\d\d)(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)? ?(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$")


@functools.lru_cache(maxsize=65_536)
def readings(text: str) -> dict[Order, date]:
    """The day that the text names under each order in which it names one."""
    found = {}
    for order, (year, month, day) in zip(Order, _parts(text), strict=True):
        with suppress(ValueError):
            found[order] = date(year, month, day)
    if not found:
        raise Unreadable(phrase("is not a day in the calendar"))
    return found


def _parts(text: str) -> list[tuple[int, int, int]]:
    """Year, month and day: read day first, then month first."""
    words = WEEKDAY.sub("", fold(text)).strip(" ,'")
    if time := TIME.search(words):
        if time[2] in ("z", "utc", "gmt", "+00", "+0000", "+00:00") and time[1] not in ("00:00", "23:59"):
            raise Unreadable(phrase("is a moment in UTC, which may be another day where the contract applies"))
        words = words[: time.start()]
    words = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:day )?of\b", "", words)
    words = re.sub(r"^((?:19|20|21)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", words)
    parts = re.findall(r"[0-9]+|[a-z]+|[^-–‐/., ]", words)
    shape = "".join(map(_shape, parts))
    numbers = [MONTHS.get(part) or int(part) for part in parts] if "?" not in shape else []
    match shape, numbers:
        case ("Ynn" | "YMn", [year, month, day]) | ("nMY", [day, month, year]) | ("MnY", [month, day, year]):
            return [(year, month, day)] * 2
        case "nnY", [first, second, year]:
            return [(year, second, first), (year, first, second)]
        case "nnn" | "nMn" | "Mnn", _:
            raise Unreadable(phrase("has a two-digit year"))
    if re.fullmatch(r"\d{5}(\.\d+)?", words):
        raise Unreadable(phrase("looks like a spreadsheet's day number: format the column as dates"))
    raise Unreadable(phrase("is not one whole date"))


def _shape(part: str) -> str:
    if part in MONTHS:
        return "M"
    return {1: "n", 2: "n", 4: "Y"}.get(len(part), "?") if part.isdecimal() else "?"
