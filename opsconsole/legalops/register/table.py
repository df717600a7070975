"""A CSV file as rows of named cells, whatever its encoding, separator and title rows."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet

from opsconsole.legalops.wording import fold, quoted
from opsconsole.tools import Invalid

FIELDS = (
    "number",
    "title",
    "counterparty",
    "group",
    "start_date",
    "end_date",
    "renewal_term",
    "max_renewals",
    "notice_period",
    "notice_opens",
    "receipt_days",
    "calendar",
    "notice_email",
    "clause",
)
MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
HEADER_WITHIN = 50  # rows from the top
SEPARATORS = ",;\t|"

type Row = tuple[int, dict[str, str]]  # the line it starts on, and its cells by field


def bad_register(detail: str) -> Invalid:
    return Invalid("invalid_register", detail)


@dataclass(frozen=True)
class Table:
    data: bytes
    encoding: str
    separator: str
    header: list[str]
    header_line: int
    columns: dict[str, int]  # field, to its place in a row

    @property
    def unused_columns(self) -> list[str]:
        return [name for place, name in enumerate(self.header) if name and place not in self.columns.values()]

    def __iter__(self) -> Iterator[Row]:
        lines = islice(_lines(self.data, self.encoding), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line, count = self.header_line + 1, 0
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if any(cells) and cells != self.header:
                    if (count := count + 1) > MAX_ROWS:
                        raise bad_register(f"The file has more than {MAX_ROWS:,} rows. Split it.")
                    yield line, self._named(line, cells)
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise bad_register(f"Line {line} is not valid CSV ({error}). Check its quotation marks.") from None

    def _named(self, line: int, cells: list[str]) -> dict[str, str]:
        if any(cells[len(self.header) :]):
            raise bad_register(
                f"Line {line} has more cells than the header. Put quotes round a cell that holds {self.separator!r}."
            )
        if "\0" in "".join(cells):
            raise bad_register(f"Line {line} holds a NUL character, which is not text.")
        return {field: cells[place] if place < len(cells) else "" for field, place in self.columns.items()}


def read_table(path: Path, mapping: Mapping[str, str]) -> Table:
    """`mapping` names the column of each field whose column has another name."""
    if unknown := sorted(mapping.keys() - FIELDS):
        raise bad_register(f"There is no field {quoted(unknown[0])} to map. The fields are {', '.join(FIELDS)}.")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise bad_register(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise bad_register(f"The file is larger than {MAX_BYTES // 1_000_000} MB. Split it.")
    encoding = chardet.detect(data, max_bytes=MAX_BYTES, prefer_superset=True, compat_names=False)["encoding"]
    if encoding is None:
        raise bad_register("The file is not text. Save the register as CSV.")
    taken = {_key(column) for column in mapping.values()}
    wanted = {field: field for field in FIELDS if _key(field) not in taken} | dict(mapping)
    separator, header_line, header = _find_header(data, encoding, wanted)
    return Table(data, encoding, separator, header, header_line, _columns(header, wanted, {"number", *mapping}))


def _find_header(data: bytes, encoding: str, wanted: Mapping[str, str]) -> tuple[str, int, list[str]]:
    """The separator and row that name the most fields; with none named, the widest row, for the error to show."""
    keys = {_key(column) for column in wanted.values()}
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(_lines(data, encoding), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # under a wrong separator a quote may never close
            for cells in islice(reader, HEADER_WITHIN):
                named = len(keys.intersection(_key(cell) for cell in cells))
                rank = (named, 0 if named else min(sum(map(bool, cells)), 3), -reader.line_num, len(cells))
                candidates.append((rank, (separator, reader.line_num, [cell.strip() for cell in cells])))
    if not any(any(header) for _, (_, _, header) in candidates):
        raise bad_register("The file has no header row.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _columns(header: list[str], wanted: Mapping[str, str], required: set[str]) -> dict[str, int]:
    keys = [_key(name) for name in header]
    for field in FIELDS:
        column = wanted.get(field, "")
        if field in required and (not column or _key(column) not in keys):
            names = ", ".join(quoted(name) for name in header[:40] if name)
            raise bad_register(
                f"There is no column {quoted(column or field)}. Name one with --map {field}=COLUMN. Found: {names}."
            )
        if column and keys.count(_key(column)) > 1:
            raise bad_register(f"Several columns are called {quoted(column)}. Rename all but one.")
    return {field: keys.index(_key(column)) for field, column in wanted.items() if _key(column) in keys}


def _key(column: str) -> str:
    return re.sub(r"[\s_.:*-]", "", fold(column[:200]))


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    try:
        yield from io.TextIOWrapper(io.BytesIO(data), encoding)
    except UnicodeError:
        raise bad_register(f"The file is not all {encoding} text. Save it as UTF-8.") from None
