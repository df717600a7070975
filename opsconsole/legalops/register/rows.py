"""From a register's cells to what is certain about each contract, and why the rest is not."""

import functools
import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.utils.translation import gettext as _

from opsconsole.phrases import Text, phrase
from opsconsole.text.folding import lowered

from ..deadlines.calendars import read_calendar
from ..deadlines.periods import is_endless, read_count, read_period, read_renewal, refuse_redacted
from ..labels import worded
from ..text import CONTROLS, Unreadable, fold, quoted, tidy
from . import numbers
from .dates import Order, readings
from .formulas import NO_RESULT
from .headers import DESCRIPTIVE
from .table import NO, YES, Row, Skipped, Table, bad_register

ENDLESS = "perpetual"  # in place of an end date
NOTHING = {"", "-", "–", "—", "na", "n/a", "null", "none", "nan", "yok"}
NO_RENEWAL = {*NO, "no renewal", "does not renew", "not renewable", "yenilenmez"}
NONE_OR_NO_LIMIT = {"na", "n/a", "none", "yok"}  # as the most renewals
SHEET_ERRORS = {"#REF!", "#N/A", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
IDENTIFYING = ("title", "counterparty", "group", "start_date", "end_date")  # a row that has no number
COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
MAIL_ADDRESS = re.compile(r"[^\s@,;<>]+@[^\s@,;<>.]+(\.[^\s@,;<>.]+)+")
TYPED_DATE = re.compile(r"\d{4}-\d\d-(\d\d)")  # as a sheet's date cells arrive
LONGEST_KEPT = 2000  # characters of a cell that could not be read
REPORT_EVERY = 2000  # rows
LENGTHS = {"number": 255, "group": 150, "title": 2000, "counterparty": 2000, "notice_email": 254}
YEARS = {"start_date": range(1900, 2200), "end_date": range(1970, 2200)}  # spreadsheets turn the year 30 into 1930
READERS: dict[str, Callable[[str], object]] = {
    "renewal_term": lambda text: _read_renewal(text),
    "max_renewals": lambda text: None if fold(text) in ("unlimited", "sinirsiz") else read_count(text),
    "notice_period": lambda text: str(read_period(text)),
    "notice_opens": lambda text: str(read_period(text)),
    "receipt_days": read_count,
    "calendar": read_calendar,
}

type Progress = Callable[[int, int], None]  # is told how many are done, and of how many


@dataclass(slots=True)
class Reading:
    """One contract. A field that the register has no column for is in neither `values` nor `unread`."""

    line: int  # 0 for what a person typed
    values: dict[str, Any] = field(default_factory=dict)  # None where the cell is empty or unread
    unread: dict[str, Text] = field(default_factory=dict)
    cells: dict[str, str] = field(default_factory=dict)  # as written, where that is not how the value prints
    rivals: dict[str, str] = field(default_factory=dict)  # what another page of a source said instead
    note: Text = ""  # what the report says about how it was read


class Readings(Mapping[str, Reading]):
    """Contracts by number in any case, packed into a third of the memory. Each look-up gives a copy."""

    def __init__(self) -> None:
        self._packed: dict[str, bytes] = {}
        self._shapes: dict[tuple[str, ...], int] = {}  # the rows of a file all have the same fields
        self._fields: list[tuple[str, ...]] = []
        self.repeats: list[tuple[int, str]] = []  # the line and number of rows with an earlier row's number
        self.skipped: list[Skipped] = []

    def add(self, reading: Reading) -> None:
        if (key := lowered(number := reading.values["number"])) in self._packed:
            self.repeats.append((reading.line, number))
            reading = _merge(self[number], reading)
        if (fields := tuple(reading.values)) not in self._shapes:
            self._shapes[fields] = len(self._fields)
            self._fields.append(fields)
        parts = (self._shapes[fields], reading.line, reading.unread, reading.cells, reading.note)
        self._packed[key] = pickle.dumps((*parts, *reading.values.values()))

    def __getitem__(self, number: str) -> Reading:
        shape, line, unread, cells, note, *values = pickle.loads(self._packed[lowered(number)])
        return Reading(line, dict(zip(self._fields[shape], values, strict=True)), unread, cells, note=note)

    def __iter__(self) -> Iterator[str]:
        return (self[key].values["number"] for key in self._packed)

    def values(self) -> Iterator[Reading]:  # type: ignore[override]
        return map(self.__getitem__, self._packed)  # going by number would unpack each twice

    def __len__(self) -> int:
        return len(self._packed)


def read_contracts(rows: Iterable[Row], order: Order | None = None, progress: Progress | None = None) -> Readings:
    """Contracts by number. Goes through `rows` twice, since a later row can settle an earlier one's date order."""
    orders, total = date_orders(rows, order)
    swapped = [name for name in YEARS if isinstance(rows, Table) and _half_converted(rows, name)]
    contracts, numberless, done = Readings(), Counter[str](), 0
    for row in rows.with_skipped() if isinstance(rows, Table) else rows:
        if isinstance(row, Skipped):
            contracts.skipped.append(row)
            continue
        (line, cells), done = row, done + 1
        reading = _read_row(line, cells, orders)
        for name in swapped:
            if (day := reading.values[name]) and TYPED_DATE.match(cells[name]) and day.day != day.month:
                problem = phrase("may have had its day and month swapped by the spreadsheet")
                reading.values[name], reading.unread[name] = None, _why_unread(name, quoted(cells[name]), problem)
                reading.cells[name] = cells[name]
        if "number" in reading.unread:
            reading.values["number"] = numbers.provisional([*map(reading.values.get, IDENTIFYING)], numberless)
        contracts.add(reading)
        if progress and (done % REPORT_EVERY == 0 or done == total):
            progress(done, total)
    return contracts


def _read_row(line: int, cells: dict[str, str], orders: dict[str, Order]) -> Reading:
    reading = Reading(line)
    for name, cell in cells.items():
        text = cell if name == "clause" else one_line(cell)
        if name in DESCRIPTIVE and len(text) > LENGTHS[name]:
            text = text[: LENGTHS[name] - 1] + "…"
            reading.note = phrase("%(field)s is cut to %(most)s characters.", field=worded(name), most=LENGTHS[name])
        try:
            reading.values[name] = value = _read_cell(name, text, orders)
            if text and value is not text and str(value) != text:
                reading.cells[name] = text
        except Unreadable as problem:
            reading.values[name], reading.cells[name] = None, text[:LONGEST_KEPT]
            reading.unread[name] = _why_unread(name, quoted(text), problem.args[0])
    if numbers.is_missing(number := reading.values["number"] or "") and "number" not in reading.unread:
        reading.cells["number"], reading.unread["number"] = number, phrase("The row has no contract number.")
    ends = "renewal_term" in cells and not reading.values["renewal_term"] and "renewal_term" not in reading.unread
    if ends and cells.get("max_renewals", "").lower() in NONE_OR_NO_LIMIT:
        del reading.unread["max_renewals"]  # either way it does not renew
    return reading


def one_line(cell: str) -> str:
    text = tidy(cell)
    return text if text.isprintable() else tidy(CONTROLS.sub("", COLOUR_CODES.sub("", text)))


def _why_unread(name: str, cell: str, problem: Text) -> Text:
    return phrase("%(field)s %(cell)s %(problem)s.", field=worded(name), cell=cell, problem=problem)


def _read_cell(name: str, text: str, orders: dict[str, Order]) -> object:
    if text == NO_RESULT:
        raise Unreadable(phrase("is a formula with no saved result: open the file in a spreadsheet and save it"))
    if text in SHEET_ERRORS and name not in DESCRIPTIVE and name != "clause":
        raise Unreadable(phrase("is a spreadsheet's error"))
    if name in READERS or name in YEARS:
        return _read_term(name, text, orders.get(name))
    if name in LENGTHS and len(text) > LENGTHS[name]:
        raise Unreadable(phrase("is longer than %(most)s characters", most=LENGTHS[name]))
    if name != "notice_email":
        return text or None
    if text.lower() in NOTHING:
        return None
    if not MAIL_ADDRESS.fullmatch(text):
        raise Unreadable(phrase("is not one mail address"))
    return text


@functools.lru_cache(maxsize=65_536)  # a register repeats a few spellings
def _read_term(name: str, text: str, order: Order | None) -> object:
    if name == "max_renewals" and text.lower() in NONE_OR_NO_LIMIT:
        raise Unreadable(phrase("may mean none or no limit: write 0, or leave it empty"))
    if text.lower() in NOTHING and (name, text.lower()) != ("calendar", "na"):
        return None
    if len(text) > 200:
        raise Unreadable(phrase("is too long to be one value"))
    refuse_redacted(text)
    if name == "end_date" and not text[0].isdigit() and is_endless(text):
        return ENDLESS
    return _read_date(text, order or Order.DMY, YEARS[name]) if name in YEARS else READERS[name](text)


def _read_renewal(text: str) -> str | None:
    if fold(text) in YES:
        raise Unreadable(phrase("says that it renews, but not for how long"))
    return None if fold(text) in NO_RENEWAL else str(read_renewal(text))


def _read_date(text: str, order: Order, years: range) -> date:
    day = readings(text).get(order)
    if day is None:
        raise Unreadable(
            phrase("is not a date with the day first")
            if order is Order.DMY
            else phrase("is not a date with the month first")
        )
    if day.year not in years:
        raise Unreadable(
            phrase("seems to be in the wrong century (not %(first)s to %(last)s)", first=years[0], last=years[-1])
        )
    return day


def _merge(first: Reading, repeat: Reading) -> Reading:
    """Merge two rows with one number. A field on which they disagree counts as unread."""
    for name, value in repeat.values.items():
        if name in first.unread or name == "number":
            continue
        if value != first.values.setdefault(name, value) or name in repeat.unread:
            both = (first.cells.get(name, first.values[name]), repeat.cells.get(name, value))
            first.cells[name] = " / ".join(str("-" if each is None else each)[:LONGEST_KEPT] for each in both)
            first.values[name] = None
            first.unread[name] = phrase(
                "Lines %(first)s and %(second)s have this number but disagree on %(field)s.",
                first=first.line,
                second=repeat.line,
                field=worded(name),
            )
    return first


def _half_converted(table: Table, name: str) -> bool:
    """A spreadsheet that expects the other order turns 03/04/2027 into the wrong day and leaves 25/04/2027 as text."""
    if not table.sheet or name not in table.columns:
        return False
    days, left_as_text = set(), False
    for _line, cells in table:
        if typed := TYPED_DATE.match(cells[name]):
            days.add(int(typed[1]))
            if max(days) > 12:
                return False
        else:
            with suppress(Unreadable):
                left_as_text |= len(readings(cells[name][:200])) == 1
    return left_as_text and len(days) > 1  # a column of firsts of the month is no sign


def date_orders(rows: Iterable[Row], given: Order | None) -> tuple[dict[str, Order], int]:
    """The order of each column of dates, and how many rows there are."""
    total = 0
    examples: dict[str, dict[Order | None, str]] = defaultdict(dict)  # by the only order they fit; None: either
    for line, cells in rows:
        total += 1
        for name in cells.keys() & YEARS.keys():
            with suppress(Unreadable):
                days = readings(cells[name][:200])
                if len(days) == 1 or days[Order.DMY] != days[Order.MDY]:
                    fits = next(iter(days)) if len(days) == 1 else None
                    if fits not in examples[name]:
                        examples[name][fits] = _("%(cell)s on line %(line)s") % {
                            "cell": quoted(cells[name]),
                            "line": line,
                        }
    return {name: _date_order(name, examples[name], given) for name in YEARS}, total


def _date_order(name: str, examples: dict[Order | None, str], given: Order | None) -> Order:
    proven = [order for order in Order if order in examples]
    ask = " " + _("Pass --date-order dmy or --date-order mdy.")
    if given and proven and given not in proven and None in examples:
        detail = _("--date-order is %(given)s, but %(field)s %(example)s can only be %(order)s.")
        values = {"given": given, "field": name, "example": examples[proven[0]], "order": proven[0]}
        raise bad_register(detail % values, date_order=name, example=examples[proven[0]])
    if given:
        return given
    if len(proven) == 2:
        values = {"field": name, "one": examples[Order.DMY], "other": examples[Order.MDY]}
        detail = _("%(field)s has both %(one)s and %(other)s.") % values
        raise bad_register(detail + ask, date_order=name, example=", ".join(examples[order] for order in Order))
    if not proven and None in examples:
        detail = _("%(field)s %(example)s could be day first or month first.")
        raise bad_register(
            detail % {"field": name, "example": examples[None]} + ask, date_order=name, example=examples[None]
        )
    return proven[0] if proven else Order.DMY  # with no example, both orders read every date alike
