"""A CSV or XLSX file as rows of named cells, whatever its encoding, separator and title rows."""

import csv
import io
import json
import re
import signal
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import chardet
from django.utils.translation import gettext as _

from opsconsole.tools import Invalid

from ..deadlines.periods import FIGURE
from ..text import quoted
from .headers import FIELDS, PERIODS, candidates, key, split_unit

MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 2000  # that are searched for a field's name
HEADER_WITHIN = 50  # rows from the top
SEPARATORS = ",;\t|"
ZIP, OLD_OR_LOCKED_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
BARE_NUMBER = re.compile(FIGURE)

type Row = tuple[int, dict[str, str]]  # the line it starts on, and its cells by field


def bad_register(detail: str, **extra: object) -> Invalid:
    return Invalid("invalid_register", detail, **extra)


@dataclass(frozen=True)
class Table:
    data: bytes  # the file as it was given
    text: bytes  # as CSV
    encoding: str
    separator: str
    header: list[str]
    header_line: int
    columns: dict[str, int]  # field, to its place in a row
    sheet: str = ""
    other_sheets: tuple[str, ...] = ()

    @property
    def unused_columns(self) -> list[str]:
        return [name for place, name in enumerate(self.header) if name and place not in self.columns.values()]

    def __iter__(self) -> Iterator[Row]:
        units = {field: split_unit(self.header[self.columns[field]])[1] for field in PERIODS if field in self.columns}
        units = {field: unit for field, unit in units.items() if unit}
        for line, cells in self.rows():
            named = {field: cells[place] if place < len(cells) else "" for field, place in self.columns.items()}
            for field, unit in units.items():
                if BARE_NUMBER.fullmatch(named[field]):
                    named[field] += f" {unit}s"
            yield line, named

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Every column of the rows under the header."""
        count = 0
        for line, cells in _records(self.text, self.encoding, self.separator, self.header_line, bool(self.sheet)):
            if not any(cells) or cells == self.header:
                continue
            if (count := count + 1) > MAX_ROWS:
                raise bad_register(_("The file has more than %s rows. Split it.") % f"{MAX_ROWS:,}")
            if any(cells[len(self.header) :]):
                problem = _(
                    "Line %(line)s has more cells than the header. Put quotes round a cell that holds %(mark)s."
                )
                raise bad_register(problem % {"line": line, "mark": quoted(self.separator)})
            if "\0" in "".join(cells):
                raise bad_register(_("Line %s holds a NUL character, which is not text.") % line)
            yield line, cells


def read_table(path: Path, mapping: Mapping[str, str], sheet: str = "") -> Table:
    """`mapping` names a field's column where the guess is wrong or missing. An empty name leaves the field out."""
    table = preview_table(path, mapping, sheet)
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
    if data.startswith(ZIP):
        return _choose_sheet(data, mapping, sheet)
    if data.startswith(OLD_OR_LOCKED_WORKBOOK):
        raise bad_register(_("The file is an old XLS workbook or has a password. Save it as XLSX, without one."))
    if sheet:
        raise bad_register(_("The file is not a workbook, so it has no sheets."))
    encoding = encoding or _detected(data)
    if encoding is None:
        raise bad_register(_("The file is not text. Save the register as CSV or XLSX."))
    if table := _under_header(data, data, encoding, mapping):
        return table
    raise bad_register(_("The file has no header row."))


def _detected(data: bytes) -> str | None:
    """The file's encoding. Plain ASCII is named as such, since Windows-1252 would look like a wrong guess."""
    return chardet.detect(data, max_bytes=MAX_BYTES, prefer_superset=not data.isascii(), compat_names=False)["encoding"]


def _choose_sheet(data: bytes, mapping: Mapping[str, str], wanted: str) -> Table:
    """The one sheet with contract numbers and dates or terms. Between two such sheets a person chooses."""
    tables = [
        table for name, text in _sheets(data).items() if (table := _under_header(data, text, "utf-8", mapping, name))
    ]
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


def _sheets(data: bytes) -> dict[str, bytes]:
    from opsconsole.legalops.register import workbook

    damaged = bad_register(_("The file is not text, nor a workbook that can be read. Save it again as CSV or XLSX."))
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise damaged from None
    if sum(part.file_size for part in parts) > MAX_BYTES:
        raise _too_large()
    with tempfile.TemporaryDirectory(prefix="opsconsole-register-") as folder:
        (file := Path(folder, "workbook")).write_bytes(data)
        command = [sys.executable, "-P", "-m", workbook.__name__, str(file), folder, str(MAX_BYTES)]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False)
        except subprocess.TimeoutExpired:
            raise damaged from None
        if done.returncode in (workbook.TOO_WIDE, -signal.SIGABRT):  # calamine aborts for lack of memory
            raise bad_register(_("A sheet is too large to read. Delete any cells that lie far outside the register."))
        if done.returncode:
            raise _too_large() if done.returncode == workbook.TOO_LARGE else damaged
        return {name: Path(folder, f"{n}.csv").read_bytes() for n, name in enumerate(json.loads(done.stdout))}


def _too_large() -> Invalid:
    return bad_register(_("The file is larger than %s MB when unpacked. Split it.") % (MAX_BYTES // 1_000_000))


def _under_header(data: bytes, text: bytes, encoding: str, mapping: Mapping[str, str], sheet: str = "") -> Table | None:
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
                    best, found = rank, Table(data, text, encoding, separator, header, line, columns, sheet)
    return found


def _records(text: bytes, encoding: str, separator: str, after: int, in_sheet: bool) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number that a person sees: its line in a text file, or its row in a sheet."""
    lines = islice(_lines(text, encoding), 0 if in_sheet else after, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = after + 1
    try:
        for cells in islice(reader, after if in_sheet else 0, None):
            yield line, [cell.strip() for cell in cells]
            line = line + 1 if in_sheet else after + reader.line_num + 1
    except csv.Error:
        problem = _("Line %s is not valid CSV. Check its quotation marks, and that no cell is far too long.")
        raise bad_register(problem % line) from None


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    try:
        yield from io.TextIOWrapper(io.BytesIO(data), encoding)
    except UnicodeError:
        raise bad_register(_("The file is not all %s text. Save it as UTF-8.") % encoding) from None
