import sys
import zipfile
from datetime import date, datetime

import pytest
import xlsxwriter

from opsconsole.legalops.register import formulas, table
from opsconsole.legalops.register.rows import read_contracts
from opsconsole.tools import Invalid

HEADER = ["Sözleşme No", "Bitiş Tarihi", "İhbar Süresi (gün)"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "upload"  # without an extension


@pytest.fixture
def book(path):
    return xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"})


def fill(sheet, *rows, top=0, left=0):
    for number, row in enumerate(rows, top):
        sheet.write_row(number, left, row)
    return sheet


def read(book, sheet=""):
    book.close()
    return read_contracts(table.read_table(book.filename, {}, sheet))


@pytest.mark.parametrize("from_1904", [False, True])
def test_typed_cells_are_read_under_a_title_with_the_sheets_row_numbers(path, from_1904):
    book = xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy", "date_1904": from_1904})
    rows = [["Sözleşmeler\n2027"], [], HEADER, [20270001, date(2027, 3, 4), 90], [], ["007", datetime(2027, 5, 26, 17)]]  # noqa: DTZ001
    fill(book.add_worksheet(), *rows, top=2, left=1)
    assert [(each.line, *each.values.values()) for each in read(book).values()] == [
        (6, "20270001", date(2027, 3, 4), "90 days"),
        (8, "007", date(2027, 5, 26), None),
    ]


def test_an_error_cell_is_not_taken_for_an_empty_one(book):
    fill(book.add_worksheet(), HEADER, ["K-1"]).write_formula("C2", "=1/0", None, "#DIV/0!")
    assert "#DIV/0!" in str(read(book)["K-1"].unread["notice_period"])


@pytest.mark.parametrize("saved", ["", 0])
def test_a_formula_that_was_never_calculated_is_not_taken_for_an_empty_cell(book, saved):
    sheet = fill(book.add_worksheet(), HEADER, ["K-1"], ["K-2"], top=1, left=1)
    sheet.write_formula("D3", "=30*3", None, saved)
    sheet.write_formula("D4", "=30*3", None, 90)
    contracts = read(book)
    assert "no saved result" in str(contracts["K-1"].unread["notice_period"])
    assert contracts["K-2"].values["notice_period"] == "90 days"


def test_a_formula_is_found_across_the_pieces_in_which_a_sheet_is_read(book, monkeypatch):
    book.add_worksheet("Register").write_formula("B3", "=30*3")
    book.close()
    monkeypatch.setattr(formulas, "PIECE", 1)
    assert formulas.uncalculated(book.filename, "Register") == {2: [1]}


def test_a_cell_merged_down_a_column_counts_for_each_row(book):
    sheet = fill(book.add_worksheet(), HEADER, ["K-1"], ["K-2"], ["K-3"], top=1, left=1)
    sheet.merge_range("D3:D4", 30)
    assert [each.values["notice_period"] for each in read(book).values()] == ["30 days", "30 days", None]


def test_dates_that_a_spreadsheet_half_converted_are_not_believed(book):
    ends = [date(2027, 3, 4), "25/04/2027", date(2027, 1, 6), date(2027, 5, 5)]
    fill(book.add_worksheet(), HEADER, *([f"K-{number}", end] for number, end in enumerate(ends)))
    contracts = read(book)
    assert [each.values["end_date"] for each in contracts.values()] == [None, date(2027, 4, 25), None, date(2027, 5, 5)]
    assert "swapped" in str(contracts["K-0"].unread["end_date"])


def test_the_register_is_found_among_other_sheets(book):
    fill(book.add_worksheet("Notes"), ["Kept by Legal"])
    book.add_worksheet("Empty")
    fill(book.add_worksheet("Old"), HEADER, ["K-0"]).hide()
    fill(book.add_worksheet("Payments"), ["Contract No", "Amount"], ["K-9", 5])
    fill(book.add_worksheet("Register"), HEADER, ["K-1"])
    assert list(read(book)) == ["K-1"]
    assert table.read_table(book.filename, {}).other_sheets == ("Notes", "Payments")


def test_a_person_chooses_between_two_registers(book, path):
    for year in ("2026", "2027"):
        fill(book.add_worksheet(year), HEADER, [f"K-{year}"])
    assert list(read(book, "2027")) == ["K-2027"]
    for sheet in ("", "2028"):
        with pytest.raises(Invalid, match=r"--sheet .* '2026', '2027'"):
            table.read_table(path, {}, sheet)


def test_a_zip_bomb_is_refused_by_its_unpacked_size(path, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", 100_000)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(100_001))
    with pytest.raises(Invalid, match="larger than"):
        table.read_table(path, {})


def test_a_shared_text_counts_each_time_it_is_used(book, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", 100_000)
    fill(book.add_worksheet(), ["number", "clause"], *([number, "x" * 10_000] for number in range(11)))
    with pytest.raises(Invalid, match="larger than"):
        read(book)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit on memory")
@pytest.mark.parametrize("corner", ["ZZ100000", "XFD1048576"])
def test_a_cell_in_the_far_corner_is_refused_and_takes_nothing_down(book, corner):
    fill(book.add_worksheet(), HEADER, ["K-1"]).write(corner, "x")
    with pytest.raises(Invalid, match="far outside"):
        read(book)


def test_an_archive_that_is_no_workbook_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", "<document/>")
    with pytest.raises(Invalid, match="nor a workbook"):
        table.read_table(path, {})
