"""Excel workbooks give what the same rows give as CSV, within limits."""

import zipfile
from datetime import date, datetime, timedelta

import openpyxl
import pytest

from hedgerow.errors import InputError, LimitError
from hedgerow_service.cli.files import workbook
from hedgerow_service.cli.files.options import Roles
from tests.files.reading import read

SHEET = "xl/worksheets/sheet1.xml"
ROWS = [["x", "class"], [1, "a"], [2, "b"]]
OBJECTS = [({"x": 1}, ["a"]), ({"x": 2}, ["b"])]


def write(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "data.xlsx")
    return folder / "data.xlsx"


def edited(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[SHEET]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {SHEET: parts[SHEET].replace(old, new)}).items():
            archive.writestr(name, content)
    return path


def test_cells_keep_their_meaning_below_a_title(tmp_path):
    rows = [
        ["Tickets"],
        [],
        ["id", "opened", "due", "took", "vip", "tag", "tag", "class"],
        [7, datetime(2025, 3, 1, 9, 30), date(2025, 3, 2), timedelta(hours=25), True, "a", "b", 1],
        [],
        [8, "soon", None, None, None, None, None, 2],
    ]
    result = read(write(tmp_path, tickets=rows), Roles("class", "id", time=["opened"]))
    features = {"opened": "2025-03-01T09:30:00", "due": "2025-03-02T00:00:00", "took": 90000}
    assert result.objects == [(features | {"vip": "true", "tag": "a|b"}, ["1"])]
    assert (result.ids, list(result.rejected), result.kinds["due"]) == (["7"], [6], "time")


def test_the_sheet_with_the_target_is_read_and_others_like_it_are_named(tmp_path):
    result = read(write(tmp_path, empty=[], notes=[["About"]], march=ROWS, april=ROWS[:2]))
    assert result.objects == OBJECTS
    assert result.warnings == ["only sheet 'march' is read, and not 'april'"]


@pytest.mark.parametrize("size", [b"A1:A1", b"A1:XFD1048576"])
def test_a_wrong_stated_size_makes_no_difference(tmp_path, size):
    assert read(edited(write(tmp_path, one=ROWS), b"A1:B3", size)).objects == OBJECTS


def test_a_workbook_past_the_limits_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_ROWS_MAX", 100)
    with pytest.raises(LimitError, match="at most 100 rows"):
        read(edited(write(tmp_path, one=ROWS), b'<row r="3"', b'<row r="2000000000"'))
    monkeypatch.setattr(workbook, "SHEETS_BYTES_MAX", 100)
    with pytest.raises(LimitError, match="may unpack to"):
        read(write(tmp_path, one=ROWS))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"</sheetData>", b""),
        (b"<v>2</v>", b"<v>two</v>"),
        (b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "aaaa">]><worksheet'),
    ],
)
def test_a_damaged_sheet_is_refused(tmp_path, old, new):
    with pytest.raises(InputError, match="damaged"):
        read(edited(write(tmp_path, one=ROWS), old, new))


def test_deep_nesting_inside_a_cell_is_passed_over(tmp_path):
    nested = b"<v>2</v>" + b"<x>" * 20_000 + b"</x>" * 20_000
    assert read(edited(write(tmp_path, one=ROWS), b"<v>2</v>", nested)).objects == OBJECTS
