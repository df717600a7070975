"""Finds a workbook's formulas that were never calculated, which calamine gives as empty cells or as 0."""

import re
import zipfile
from collections import defaultdict
from typing import IO
from xml.etree import ElementTree

NO_RESULT = "#UNCALCULATED!"  # stands in such a cell, like a spreadsheet's own errors
FORMULA = re.compile(rb"[<:]f[ >/]")
PIECE = 2**16  # bytes


def uncalculated(file: str, sheet: str) -> dict[int, list[int]]:
    """By row, the columns of such formulas, both counted from 0."""
    found: dict[int, list[int]] = defaultdict(list)
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return found
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        # Programs that do not calculate save a 0, and ask the spreadsheet to calculate on opening.
        zeros = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        part = _part(archive, book, sheet)
        if not _has_formula(archive.open(part)):
            return found
        row = -1
        for _event, element in ElementTree.iterparse(archive.open(part)):
            if element.tag.endswith("}row"):
                row, column = int(element.get("r", row + 2)) - 1, -1
                for cell in element:
                    column = _column(cell.get("r", "")) if cell.get("r") else column + 1
                    if cell.find("{*}f") is not None and _lacks_result(cell, zeros):
                        found[row].append(column)
                element.clear()
    return found


def _has_formula(part: IO[bytes]) -> bool:
    """Read in pieces, since a large sheet would take twice its size to unpack at once."""
    text = b""
    while piece := part.read(PIECE):
        if FORMULA.search(text := text[-2:] + piece):  # a tag may begin in the piece before
            return True
    return False


def _lacks_result(cell: ElementTree.Element, zeros: bool) -> bool:
    result = cell.findtext("{*}v")
    if cell.get("t") in ("str", "inlineStr"):  # whose result may be the empty text
        return result is None and cell.find("{*}is") is None
    return not result or (zeros and result == "0")


def _part(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    listed = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
    link = next(value for name, value in listed.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    path = target[1:] if target.startswith("/") else f"xl/{target.removeprefix('xl/')}"
    return next(name for name in archive.namelist() if name.lower() == path.lower())


def _column(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789").upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1
