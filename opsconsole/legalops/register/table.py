"""A CSV or XLSX file as rows of named cells, whatever its encoding, separator and title rows."""

import csv
import hashlib
import io
import json
import re
import signal
import subprocess
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from django.utils.translation import gettext as _

from opsconsole.phrases import Text, phrase
from opsconsole.tools import Invalid

from .. import capped_process
from ..deadlines.periods import FIGURE
from ..text import fold, quoted
from . import encodings, numbers
from .headers import FIELDS, PERIODS, candidates, key, renews_columns, split_unit

MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 2000  # that are searched for a field's name
HEADER_WITHIN = 50  # rows from the top
SEPARATORS = ",;\t|"
ZIP, OLD_OR_LOCKED_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
BARE_NUMBER = re.compile(FIGURE)
YES = {"yes", "y", "true", "x", "evet", "e", "var", "dogru", "✓"}
NO = {"no", "n", "false", "hayir", "h", "yok", "yanlis"}

type Row = tuple[int, dict[str, str]]  # the line it starts on, and its cells by field


@dataclass(frozen=True, slots=True)
class Skipped:
    line: int
    text: str  # its number, or else its first cell
    why: Text


def bad_register(detail: str, **extra: object) -> Invalid:
    return Invalid("invalid_register", detail, **extra)


@dataclass(frozen=True)
class Table:
    sha256: str  # of the file as it was given
    text: bytes  # as CSV
    encoding: str
    separator: str
    header: list[str]
    header_line: int
    columns: dict[str, int]  # field, to its place in a row
    sheet: str = ""
    other_sheets: tuple[str, ...] = ()

    @property
    def renews_column(self) -> int | None:
        """The column that says yes or no beside the renewal term."""
        free = [place for place in renews_columns(self.header[:MAX_COLUMNS]) if place not in self.columns.values()]
        return free[0] if free and "renewal_term" in self.columns else None

    @property
    def unused_columns(self) -> list[str]:
        used = {*self.columns.values(), self.renews_column}
        return [name for place, name in enumerate(self.header) if name and place not in used]

    def __iter__(self) -> Iterator[Row]:
        return (row for row in self.with_skipped() if not isinstance(row, Skipped))

    def with_skipped(self) -> Iterator[Row | Skipped]:
        units = {field: split_unit(self.header[self.columns[field]])[1] for field in PERIODS if field in self.columns}
        units, renews = {field: unit for field, unit in units.items() if unit}, self.renews_column
        for line, cells, broken in self.rows():
            cells += [""] * (len(self.header) - len(cells))
            named = {field: cells[place] for field, place in self.columns.items()}
            if why := broken or self._no_contract(cells, named):
                yield Skipped(line, named.get("number") or next(filter(None, cells)), why)
                continue
            for field, unit in units.items():
                if BARE_NUMBER.fullmatch(named[field]):
                    named[field] += f" {unit}s"
            if renews is not None:
                named["renewal_term"] = _renewal(cells[renews], named["renewal_term"])
            yield line, named

    def _no_contract(self, cells: list[str], named: dict[str, str]) -> Text:
        number, dated = named.get("number", ""), bool(named.get("end_date") or named.get("start_date"))
        if not any(any(map(str.isalnum, cell)) for cell in named.values()):
            return phrase("There is nothing in the columns that are read.")
        if numbers.is_total(number, cells, dated):
            return phrase("The row is a total.")
        if not dated and len(named) > 1 and {*cells} <= {number, ""}:
            return phrase("The row is a heading or a note.") if numbers.is_prose(number) else ""
        return ""

    def rows(self) -> Iterator[tuple[int, list[str], Text]]:
        """Every column of the rows under the header, and what makes a row unfit to read."""
        count = 0
        for line, cells, broken in _records(self):
            if not any(cells) or cells == self.header:
                continue
            if (count := count + 1) > MAX_ROWS:
                raise bad_register(_("The file has more than %s rows. Split it.") % f"{MAX_ROWS:,}")
            if not broken and any(cells[len(self.header) :]):
                broken = phrase(
                    "The row has more cells than the header. Put quotes round a cell that holds %(mark)s.",
                    mark=quoted(self.separator),
                )
            if "\0" in "".join(cells):
                broken = phrase("The row holds a NUL character, which is not text.")
            yield line, cells, broken


def _renewal(renews: str, term: str) -> str:
    """The term, unless the answer beside it says otherwise. Then both are given, which leaves the cell for review."""
    answer, has_term = fold(renews), any(map(str.isalnum, term)) and fold(term) not in {*NO, "n/a", "na", "none"}
    if has_term:
        return f"{renews} / {term}" if answer in NO else term
    return term if not answer or answer in NO else renews


def read_table(path: Path, mapping: Mapping[str, str], sheet: str = "", encoding: str | None = None) -> Table:
    """`mapping` names a field's column where the guess is wrong or missing. An empty name leaves the field out."""
    table = preview_table(path, mapping, sheet, encoding)
    places = candidates(table.header[:MAX_COLUMNS], mapping)
    for field in FIELDS:
        if field not in places and (field == "number" or mapping.get(field)):
            found = ", ".join(quoted(name) for name in table.header[:40] if name)
            problem = _("There is no column %(column)s. Name one with --map %(field)s=COLUMN. Found: %(found)s.")
            raise bad_register(
                problem % {"column": quoted(mapping.get(field) or field), "field": field, "found": found}
            )
        if len(names := [table.header[place] for place in places.get(field, ())]) > 1:
            if len({key(name) for name in names}) == 1:
                raise bad_register(_("Several columns are called %s. Rename all but one.") % quoted(names[0]))
            problem = _("Both %(one)s and %(other)s could be %(field)s. Name one with --map %(field)s=COLUMN.")
            raise bad_register(problem % {"one": quoted(names[0]), "other": quoted(names[-1]), "field": field})
    return table


def preview_table(path: Path, mapping: Mapping[str, str], sheet: str = "", encoding: str | None = None) -> Table:
    """The table with the columns that are certain, for a person to map the rest."""
    if unknown := sorted(mapping.keys() - FIELDS):
        problem = _("There is no field %(field)s to map. The fields are %(fields)s.")
        raise bad_register(problem % {"field": quoted(unknown[0]), "fields": ", ".join(FIELDS)})
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise bad_register(
            _("Cannot read %(file)s: %(why)s.") % {"file": quoted(path.name), "why": error.strerror}
        ) from None
    if len(data) > MAX_BYTES:
        raise _too_large()
    sha256 = hashlib.sha256(data).hexdigest()
    if data.startswith(ZIP):
        with tempfile.TemporaryDirectory(prefix="opsconsole-register-") as folder:
            (copy := Path(folder, "workbook")).write_bytes(data)
            del data  # an import takes the most memory while the workbook is read
            return _choose_sheet(sha256, _sheets(copy), mapping, sheet)
    if data.startswith(OLD_OR_LOCKED_WORKBOOK):
        raise bad_register(_("The file is an old XLS workbook or has a password. Save it as XLSX, without one."))
    if sheet:
        raise bad_register(_("The file is not a workbook, so it has no sheets."))
    encoding = encoding or encodings.detected(data)
    if encoding is None:
        raise bad_register(_("The file is not text. Save the register as CSV or XLSX."))
    if table := _under_header(sha256, data, encoding, mapping):
        return table
    raise bad_register(_("The file has no header row."))


def _choose_sheet(sha256: str, sheets: dict[str, bytes], mapping: Mapping[str, str], wanted: str) -> Table:
    """The one sheet with contract numbers and dates or terms. Between two such sheets a person chooses."""
    tables = [table for name, text in sheets.items() if (table := _under_header(sha256, text, "utf-8", mapping, name))]
    if not tables:
        raise bad_register(_("The file has no header row."))
    if wanted:
        chosen = [table for table in tables if key(table.sheet) == key(wanted)]
        chosen = [table for table in chosen if table.sheet == wanted] or chosen
    else:
        numbered = [table for table in tables if "number" in table.columns]
        dated = [table for table in numbered if table.columns.keys() & {"end_date", *PERIODS}]
        chosen = dated or numbered or [max(tables, key=lambda table: (len(table.columns), len(table.text)))]
    names = [table.sheet for table in tables]
    if len(chosen) != 1:
        listed = ", ".join(quoted(table.sheet) for table in (chosen or tables)[:40])
        raise bad_register(_("Say with --sheet which of these sheets to import: %s.") % listed, sheets=names)
    return replace(chosen[0], other_sheets=tuple(name for name in names if name != chosen[0].sheet))


def _sheets(file: Path) -> dict[str, bytes]:
    """Each sheet as CSV, by name. They are written beside the file."""
    from opsconsole.legalops.register import workbook

    damaged = bad_register(_("The file is not text, nor a workbook that can be read. Save it again as CSV or XLSX."))
    try:
        with zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
        raise damaged from None
    if sum(part.file_size for part in parts) > MAX_BYTES:
        raise _too_large()
    try:
        done = capped_process.run(workbook.__name__, file, file.parent, MAX_BYTES, seconds=120)
    except subprocess.TimeoutExpired:
        raise damaged from None
    if done.returncode in (workbook.TOO_WIDE, -signal.SIGABRT):  # calamine aborts for lack of memory
        raise bad_register(_("A sheet is too large to read. Delete any cells that lie far outside the register."))
    if done.returncode:
        raise _too_large() if done.returncode == workbook.TOO_LARGE else damaged
    return {name: file.with_name(f"{n}.csv").read_bytes() for n, name in enumerate(json.loads(done.stdout))}


def _too_large() -> Invalid:
    return bad_register(_("The file is larger than %s MB when unpacked. Split it.") % (MAX_BYTES // 1_000_000))


def _under_header(sha256: str, text: bytes, encoding: str, mapping: Mapping[str, str], sheet: str = "") -> Table | None:
    """The header is the row that names the most fields; with none named, the first wide row, for the error to show."""
    best, found = (0, 0, 0, 0), None
    for separator in "," if sheet else SEPARATORS:
        reader = csv.reader(_lines(text, encoding), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # under a wrong separator a quote may never close
            for row, cells in enumerate(islice(reader, HEADER_WITHIN), 1):
                header = [cell.strip() for cell in cells]
                places, width = candidates(header[:MAX_COLUMNS], mapping), sum(map(bool, header))
                # A title row may be one known word, such as "Yenileme".
                named = len(places) if width > 1 or "number" in places else 0
                rank = (named, 0 if named else min(width, 3), -reader.line_num, len(cells))
                if width and rank > best:
                    columns = {field: each[0] for field, each in places.items() if len(each) == 1}
                    line = row if sheet else reader.line_num
                    best, found = rank, Table(sha256, text, encoding, separator, header, line, columns, sheet)
    return found


def _records(table: Table) -> Iterator[tuple[int, list[str], Text]]:
    """Each record with the number that a person sees: its line in a text file, or its row in a sheet.

    After a record that is not valid CSV, reading goes on at its second line, so an open quote swallows no rows.
    """
    lines, line = _lines(table.text, table.encoding), table.header_line + 1
    taken: list[str] = []  # the lines of the record that is being read
    again: Iterator[str] = iter(())

    def noted(source: Iterable[str]) -> Iterator[str]:
        for text in source:
            taken.append(text)
            yield text

    for _above in islice(csv.reader(lines) if table.sheet else lines, table.header_line):
        pass
    while True:
        try:
            for cells in csv.reader(
                noted(chain(again, lines)), delimiter=table.separator, skipinitialspace=True, strict=True
            ):
                yield line, [cell.strip() for cell in cells], ""
                line += 1 if table.sheet else len(taken)
                taken.clear()
            return
        except csv.Error:
            why = phrase("The row is not valid CSV. Check its quotation marks, and that no cell is far too long.")
            yield line, [cell.strip() for cell in taken[0].split(table.separator)], why
            line, again = line + 1, iter([*taken[1:], *again])
            taken.clear()


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    try:
        yield from io.TextIOWrapper(io.BytesIO(data), encoding)
    except UnicodeError:
        raise bad_register(_("The file is not all %s text. Save it as UTF-8.") % encoding) from None
