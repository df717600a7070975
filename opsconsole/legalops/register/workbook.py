"""Writes each visible sheet of a workbook as CSV: `python -m ...workbook FILE FOLDER MAX_BYTES`.

A process of its own, because calamine holds a sheet as one rectangle and aborts when that does not fit: a small file
with a cell in the far corner would take the console down. The memory is also given back before the import begins.
"""

import csv
import json
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..capped_process import cap_memory
from .formulas import NO_RESULT, uncalculated

DAMAGED, TOO_LARGE, TOO_WIDE = 3, 4, 5  # exit statuses
INEXACT = 10**15  # a spreadsheet keeps fifteen digits


def convert(file: str, folder: Path, room: int) -> None:
    """Sheet number N goes to N.csv, and the names to standard output."""
    workbook = CalamineWorkbook.from_path(file)
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    for number, name in enumerate(names):
        with (folder / f"{number}.csv").open("w", encoding="utf-8", newline="") as out:
            writer = csv.writer(out)
            formulas = uncalculated(file, name)  # first, or the sheet would be in memory twice
            for cells in _rows(workbook.get_sheet_by_name(name, load_merged_cells=True), formulas):
                if (room := room - writer.writerow(cells)) < 0:
                    sys.exit(TOO_LARGE)
    print(json.dumps(names))


def _rows(sheet: CalamineSheet, formulas: dict[int, list[int]]) -> Iterator[list[str]]:
    """A sheet's rows. A cell that is merged down a column counts for each of its rows."""
    if sheet.start is None:
        return
    left = sheet.start[1]
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        merged.setdefault(top, []).append((column - left, bottom))
    carried: list[tuple[int, int, str]] = []
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, row in enumerate(rows):
        cells = [cell if type(cell) is str else _text(cell) for cell in row]
        carried = [each for each in carried if each[1] >= number]
        if any(cells):
            for place, _, text in carried:
                cells[place] = text
            for column in formulas.get(number, ()):
                if 0 <= column - left < len(cells):
                    cells[column - left] = NO_RESULT
        carried += [(place, last, cells[place]) for place, last in merged.get(number, ()) if 0 <= place < len(cells)]
        yield cells


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < INEXACT else f"{cell:.15g}"
    return cell.isoformat(" ", "seconds") if isinstance(cell, datetime) else str(cell)


if __name__ == "__main__":
    cap_memory()
    try:
        convert(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    except CalamineError as error:
        sys.exit(TOO_WIDE if "Cell limit" in str(error) else DAMAGED)
    except MemoryError:
        sys.exit(TOO_LARGE)
