"""Workbooks that Excel opens, though it would not have written them so, and cells that need a word."""

import pytest

from tests.unit.sources.reading import read, refusal
from tests.unit.sources.workbooks import LINKS, MAIN, book, row

HEADER = row("id", "v")
STRICT = "http://purl.oclc.org/ooxml"


def cell(content, **how):
    result = read(book(HEADER, row(1, content), **how))
    assert result.warnings == []
    return result.rows[0]["v"]


@pytest.mark.parametrize(
    "edits",
    [
        {MAIN: f"{STRICT}/spreadsheetml/main", LINKS: f"{STRICT}/officeDocument/relationships"},
        {"xl/sharedStrings": "xl/SharedStrings"},
        {"sharedStrings.xml": "text.xml", "styles.xml": "looks.xml", "workbook.xml": "book2.xml"},
        {"xl/": "", "sheet1": "Tab%201"},
        {'Target="worksheets': 'Target="/xl/worksheets', 'Target="styles': 'Target="../xl/styles'},
        {"xl/worksheets/": "xl\\worksheets\\"},
        {'<xf numFmtId="0"/>': "<Either><Choice><xf/></Choice><Fallback><xf/></Fallback></Either>"},
        {'Target="sharedStrings.xml"': 'Target="gone.xml"'},
        {"<fills/>": '<fills><fill/></fills><fonts><font><family val="34"/></font></fonts>'},
        {'<xf numFmtId="14"/>': '<xf numFmtId="14" xfid="-1"><color rgb="red"/></xf>'},
        {"<workbookPr/>": '<workbookPr odd="1"/><fileVersion lastEdited="x"/>'},
    ],
)
def test_other_names_paths_and_styles_change_nothing(edits):
    cells = row('<c t="s"><v>0</v></c>', '<c s="1"><v>46023</v></c>')
    result = read(book(HEADER, cells, shared=["<t>ash</t>"], formats=[14], edits=edits))
    assert (result.rows, result.warnings) == ([{"id": "ash", "v": "2026-01-01"}], [])


def test_the_general_format_of_another_language_is_no_date():
    own = '<numFmts><numFmt numFmtId="164" formatCode="Standard"/></numFmts>'
    assert cell('<c s="1"><v>46023</v></c>', formats=[164], edits={"<fills/>": own}) == "46023"


def test_text_that_is_not_marked_as_text_is_read():
    assert cell("<c><v>ash</v></c>") == "ash"


def test_a_style_that_is_missing_or_unreadable_refuses_nothing():
    assert cell('<c s="99"><v>7</v></c>') == "7"
    result = read(book(HEADER, row(1, 7), edits={"</styleSheet>": ""}))
    assert result.rows == [{"id": "1", "v": "7"}]
    assert "dates came as numbers" in result.warnings[0]


@pytest.mark.parametrize(
    ("number_format", "value", "text"),
    [
        *((number, 46023, "2026-01-01") for number in (27, 31, 36, 50, 57, 58, 71, 81)),
        (32, 0.5, "12:00:00"),
        (14, 2958465, "9999-12-31"),
        (14, 20260131, "20260131"),
        (22, 4915550123456, "4915550123456"),
    ],
)
def test_a_number_in_a_date_format(number_format, value, text):
    assert cell(f'<c s="1"><v>{value}</v></c>', formats=[number_format]) == text


def test_dates_from_1904_and_dates_in_iso():
    from_1904 = {"<workbookPr/>": '<workbookPr date1904="true"/>'}
    assert cell('<c s="1"><v>44561</v></c>', formats=[14], edits=from_1904) == "2026-01-01"
    assert cell('<c t="d"><v>2026-01-01</v></c>') == "2026-01-01"
    assert cell('<c t="d"><v>2026-01-01T10:14:59.99999999999</v></c>') == "2026-01-01 10:15:00"


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("<t>a_x000d__x000A_b</t>", "a\r\nb"),
        ("<t>a_x005F_x000D_b</t>", "a_x000D_b"),
        ("<t>_xD83D__xDE00_ _xD83D_</t>", "\U0001f600 _xD83D_"),
        ('<r><t>東</t></r><r><t>京</t></r><rPh sb="0" eb="2"><t>トウキョウ</t></rPh>', "東京"),
    ],
)
def test_escapes_are_undone_once(stored, text):
    assert cell('<c t="s"><v>0</v></c>', shared=[stored]) == text
    assert cell(f'<c t="inlineStr"><is>{stored}</is></c>') == text


def test_a_cell_that_is_merged_down_belongs_to_each_row():
    rows = [row("region", "town"), row("North", "A"), row(None, "B"), row(None, "C")]
    result = read(book(*rows, merged=["A2:A3"]))
    assert ([each["region"] for each in result.rows], result.warnings) == (["North", "North", ""], [])


@pytest.mark.parametrize(
    ("rows", "merged", "words"),
    [
        ([HEADER, row(1, 50), row(2, None)], "B2:B3", "B2 is merged down"),
        ([HEADER, row(1, None), row(2, 3)], "A2:B2", "A2 is merged across"),
        ([row("id", None), row(1, 2), row(2, 3)], "A1:B1", "A1 is merged across"),
    ],
)
def test_other_merged_cells_are_named(rows, merged, words):
    assert words in read(book(*rows, merged=[merged])).warnings[-1]


def test_a_header_of_two_merged_rows_is_refused():
    rows = [row("id", "Name", None), row(None, "First", "Last"), row("a", "Li", "Wei")]
    path = book(*rows, merged=["A1:A2", "B1:C1"])
    assert "merged from the header into line 2; set header_line (--header-line) to 2" in refusal(path)
    result = read(path, header_line=2)
    assert (result.rows, result.warnings) == ([{"id": "a", "First": "Li", "Last": "Wei"}], [])


def test_a_cell_that_points_past_the_shared_text_is_damage():
    assert "damaged" in refusal(book(HEADER, row(1, '<c t="s"><v>5</v></c>')))
