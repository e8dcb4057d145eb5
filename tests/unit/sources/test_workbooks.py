import datetime as dt
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlwt

from tests.unit.sources.reading import read, refusal, write

TABLE = [["id", "name"], [1, "Ana"], [2, None]]
ROWS = [{"id": "1", "name": "Ana"}, {"id": "2", "name": ""}]


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cell, number_format in dict(formats).items():
        sheet[cell].number_format = number_format
    book.save("in.xlsx")
    return "in.xlsx"


def edit_sheet(pattern, replacement):
    with zipfile.ZipFile("in.xlsx") as old, zipfile.ZipFile("edited.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, re.sub(pattern, replacement, content) if "sheet1" in name else content)
    return "edited.xlsx"


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (12.0, "0.00", "12"),
        (1e-7, "General", "0.0000001"),
        (1234567890123456, "General", "1234567890123456"),
        (501, "00000", "00501"),
        (5011234, r"00000\-0000", "00501-1234"),
        ("00501", "@", "00501"),
        ("a_x000D_\nb", "General", "a\r\nb"),
        (True, "General", "TRUE"),
        ("#N/A", "General", "#N/A"),
        (dt.date(2026, 1, 31), "d/m/yy", "2026-01-31"),
        (dt.datetime(2026, 1, 31), "d/m/yy h:mm", "2026-01-31 00:00:00"),
        (dt.datetime(2026, 1, 31, 8, 5), "d/m/yy", "2026-01-31 08:05:00"),
        (dt.time(8, 5), "h:mm", "08:05:00"),
        (dt.timedelta(hours=30), "[h]:mm", "30:00:00"),
    ],
)
def test_a_cell_as_text(value, number_format, text):
    assert read(workbook({"A2": number_format}, one=[["a"], [value]])).rows == [{"a": text}]


def test_a_clean_sheet_among_empty_ones():
    result = read(workbook(empty=[], orders=TABLE, spare=[]))
    assert (result.rows, result.warnings, result.source.decisions["sheet"]) == (ROWS, [], "orders")


def test_titles_gaps_and_totals():
    name = workbook(one=[["Orders"], [], *TABLE[:2], [], TABLE[2], ["2 rows"]])
    result = read(name)
    assert (result.places, result.source.decisions["footer_rows"]) == ([4, 6], 1)
    assert "skipped line 1" in result.warnings[0]
    assert read(name, header_rows=2, footer_rows=0).places == [6, 7]
    settled = read(name, header_line=3, footer_rows=1)
    assert (settled.rows, settled.warnings) == (ROWS, [])


def test_a_table_that_starts_in_another_column():
    result = read(workbook(one=[[], *([None, None, *row] for row in TABLE)]))
    assert (result.rows, result.warnings) == (ROWS, [])


@pytest.mark.parametrize("stray", [[None, 3, "Li", "note"], ["note", 3, "Li"]])
def test_a_late_cell_outside_the_table_is_a_reject(stray):
    result = read(workbook(one=[[None, *TABLE[0]], *[[None, 1, "Ana"]] * 250, stray]))
    assert [(reject.line, "note" in reject.text) for reject in result.rejects] == [(252, True)]


def test_other_sheets_are_named_and_can_be_chosen():
    name = workbook(notes=[["hello"]], Orders=TABLE)
    assert "read the sheet 'Orders' and not 'notes'" in read(name).warnings[0]
    chosen = read(name, sheet="orders")
    assert (chosen.rows, chosen.warnings) == (ROWS, [])
    assert "one of 'notes', 'Orders'" in refusal(name, sheet="x")


def test_sheets_with_the_same_columns_are_refused():
    name = workbook(January=TABLE, February=[["Orders"], *TABLE])
    assert "'January', 'February' have the same columns" in refusal(name)
    assert read(name, sheet="February").rows == ROWS


def test_an_existing_table_chooses_the_sheet():
    name = workbook(Summary=[["shop", "sales"], ["North", 2]], Orders=TABLE)
    assert read(name, table_columns=["id", "name"]).rows == ROWS


def test_a_table_refuses_errors_and_unsaved_results_among_its_rows_only():
    assert "#N/A" in read(workbook(one=[*TABLE, [3, "#N/A"]])).source.misreadings[0]
    assert "B4 holds a formula" in read(workbook(one=[*TABLE, [3, "=A2"]])).source.misreadings[0]
    around = workbook(one=[["Orders", "=NOW()"], *TABLE, ["Total", "=SUM(A3:A4)"]])
    assert read(around, footer_rows=1).source.misreadings == []


def old_workbook(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Orders")
    for line, row in enumerate(rows):
        for position, cell in enumerate(row):
            value, shown = cell if isinstance(cell, tuple) else (cell, "General")
            sheet.write(line, position, value, xlwt.easyxf(num_format_str=shown))
    book.save("in.xls")
    return "in.xls"


def test_an_xls_file_gives_the_cells_that_an_xlsx_would():
    cells = {
        "12": 12,
        "0.3": 0.1 + 0.2,
        "4006381333931": 4006381333931,
        "00501": (501, "00000"),
        "2026-01-31": (dt.date(2026, 1, 31), "d/m/yy"),
        "2026-01-31 08:05:00": (dt.datetime(2026, 1, 31, 8, 5), "d/m/yy h:mm"),
        "TRUE": True,
        "Zoë": "Zoë",
    }
    result = read(old_workbook([list("abcdefgh"), cells.values()]))
    assert [list(row.values()) for row in result.rows] == [list(cells)]


def test_an_xls_file_has_its_title_merged_cells_and_total_read_alike():
    rows = [["Sales"], ["region", "town", "n"], ["North", "A", 5], [None, "B", 7], ["Total", None, 12]]
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    for line, row in enumerate(rows):
        for position, value in enumerate(row):
            if value not in (None, "North"):
                sheet.write(line, position, value)
    sheet.write_merge(2, 3, 0, 0, "North")
    book.save("in.xls")
    assert [list(row.values()) for row in read("in.xls").rows] == [["North", "A", "5"], ["North", "B", "7"]]


def test_what_is_no_whole_xls_file():
    content = Path(old_workbook(TABLE)).read_bytes()
    assert "cut short" in refusal(write(content[:700], "short.xls"))
    assert "to xls" in refusal(write(content, "old.xlsx"))
    assert "--max-chunk-bytes" in refusal("in.xls", max_chunk_bytes=999)
    assert "--max-columns" in refusal("in.xls", max_columns=1)


def test_a_formula_gives_its_saved_result_or_a_warning():
    assert "cell B2 holds a formula" in read(workbook(one=[["a", "b"], [1, "=A2+1"]])).warnings[0]
    saved = read(edit_sheet(rb"<v ?/>|<v></v>", b"<v>2</v>"))
    assert (saved.rows, saved.warnings) == ([{"a": "1", "b": "2"}], [])


def test_a_wrong_stated_size_loses_nothing():
    workbook(one=TABLE)
    assert read(edit_sheet(rb'ref="A1:B3"', b'ref="A1:A1"')).rows == ROWS


def test_what_is_no_whole_workbook():
    content = Path(workbook(one=TABLE)).read_bytes()
    assert "damaged" in refusal(edit_sheet(rb"</sheetData>.*", b""))
    assert "cut short" in refusal(write(content[:-30], "short.xlsx"))
    assert "to csv" in refusal(write("a,b\n", "text.xlsx"))
    assert "to xlsx" in refusal(write(content, "book.csv"))
    assert "--max-unpacked-bytes" in refusal("in.xlsx", max_unpacked_bytes=99)
