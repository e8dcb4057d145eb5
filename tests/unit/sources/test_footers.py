"""What stands below a table: left out where that is proven, refused where it is in doubt, or else a row."""

import re

import pytest

from tests.unit.sources.reading import read_file, refusal, write

pytestmark = pytest.mark.usefixtures("each_path")

REPORT = "shop,orders,amount\nNorth,5,1.10\nSouth,6,2.20\nWest,1,0.05\n"
ACCOUNTS = "account|name\nA100|ash\nA101|elm\nA102|oak\n"
NUMBERED = "id,name,amount\n1,Ana,5\n2,Li,6\n3,Sam,7\n"
BANK = "day,text,amount\n2026-01-01,Rent,-500.00\n2026-01-02,Pay,900.75\n2026-01-02,Fee,-1.00\n"


def count_of(lines):
    return len([line for line in lines.splitlines() if line])


@pytest.mark.parametrize(
    ("table", "footer"),
    [
        (REPORT, "Total: Shops,12,3.35\nTotal: Account,12,3.35\n"),
        (REPORT, "Shops Total,12,3.36\n"),
        (REPORT, "-----,--,----\nTotal,12,3.35\n"),
        (REPORT, "Total,12,3.35\n\nPrices include tax,,\nEnd of report\n"),
        (REPORT, "\n(3 rows affected)\n\nCompletion time: 2026-01-05\n"),
        (REPORT, "3 records,,\n"),
        (REPORT, "Record count:,3,\n"),
        (REPORT, "EOF,3,\n"),
        (NUMBERED, ",Grand total:,18\n"),
        (NUMBERED, ",,18\n"),
        (ACCOUNTS, "TRAILER|3\n"),
        (ACCOUNTS, "TRL|20260105|0000003\n"),
        (ACCOUNTS, "T|3\n"),
        ("type,amount\nD,5\nD,6\nD,9\n", "T,3\n"),
        (BANK, "2026-01-03,Total,399.75\n"),
        (BANK, "TRL,3,399.75\n"),
        ("shop;amount\nA;1.200,50\nB;7,25 €\nC;\n", "Summe;1.207,75\n"),
        ('shop,amount\nA,"$1,200.50"\nB,($7.25)\nC,n/a\n', 'Total,"$1,193.25"\n'),
        ("name\nash\nelm\noak\n", "\n3 rows selected.\n"),
    ],
)
def test_a_total_a_trailer_and_a_count_are_left_out(table, footer):
    result = read_file(table + footer)
    assert (result.places, result.rejects, result.warnings) == ([2, 3, 4], [], [])
    assert result.source.decisions == read_file(table + footer, footer_rows=count_of(footer)).source.decisions


@pytest.mark.parametrize(
    "content",
    ["shop,amount\nTotal,0\n", "id|name\nTRAILER|0\n", "id,name\n(0 rows)\n", "\nno rows selected\n"],
)
def test_a_day_with_a_footer_and_no_rows(content):
    result = read_file(content)
    assert (result.rows, result.rejects, result.warnings) == ([], [], [])


def test_a_total_is_checked_against_all_the_rows():
    rows = "shop,orders\n" + "".join(f"shop {number},{number % 7}.5\n" for number in range(700))
    assert len(read_file(rows + "Total,2450\n").rows) == 700
    assert len(read_file(rows + "Total,2451\n").rows) == 701


@pytest.mark.parametrize(
    ("table", "footer"),
    [
        (REPORT, "All shops,12,3.35\n"),
        (REPORT, "Company,12,3.35\n"),
        (REPORT, "Total,12,3.35\nLast year,10,3.00\n"),
        (REPORT, "Total,12,3.35\nAverage,4,1.12\n"),
        (REPORT, "\nOpen orders,,\nExample Ltd,,\n"),
        (REPORT, "Generated on,2026-01-05,\n"),
        (NUMBERED, "Total,,99\n"),
        (NUMBERED, "\nshop,city,staff\n"),
        (ACCOUNTS, "ZZZ|3\n"),
        ("shop,amount\nNorth,10\nSouth,20\nEast,5\n", "Alle Filialen,35\n"),
        ("name\nash\nelm\noak\n", "EOF\n"),
    ],
)
def test_what_is_probably_a_footer_is_refused_with_its_size(table, footer):
    assert f"(--footer-rows) to {count_of(footer)} " in refusal(write(table + footer))
    result = read_file(table + footer, footer_rows=count_of(footer))
    assert (result.places, result.rejects, result.warnings) == ([2, 3, 4], [], [])
    assert len(read_file(table + footer, footer_rows=0).rows) == 3 + count_of(footer)


def test_notes_that_are_rejects_name_the_option():
    result = read_file(REPORT + '\n\n"Open orders"\n"Do not share"\n')
    assert ["(--footer-rows) to 2" in reject.reason for reject in result.rejects] == [True, True]


@pytest.mark.parametrize(
    ("content", "warnings"),
    [
        (REPORT + "Total Wine,40,9.00\n", 0),
        (REPORT + "All Saints,2,1.00\n", 0),
        (REPORT + "East,,\n", 0),
        (REPORT + "\nEast,2,1.00\n", 0),
        (REPORT + "Total,99,7.00\n", 1),
        (REPORT + "Trailer,12,7.00\n", 1),
        (REPORT + "Figures are provisional,,\n", 1),
        (BANK + "2026-01-03,TOTAL,-60.00\n", 0),
        (NUMBERED + "6,Total,9\n", 0),
        ("id,amount\n1,11.5\n2,23\n3,34.5\n", 0),
        ("id,amount\n0,0\n1,1.25\n2,2.5\n3,3.75\n", 0),
        ("id,amount\n1,10\n2,20\nx,30\n", 0),
        ("id,amount\n1,10\n2,20\n,30\n", 1),
        ("film,rank\nAlien,3\nUp,4\nTRAILER PARK 2,5\n", 0),
        ("name,city\nAna,Bonn\nSource Ltd,\n", 0),
        ("name,city\nAna,Bonn\nLi,Rome\n\nSam,\n", 1),
        ("id,balance\n1,100.25\n2,200.5\n3,5\n4,305.75\n", 1),
        ("metric,value\nfiles,3\nbytes,900\nrows,120\n", 1),
        ("id,word\n1,cells\n2,columns\n3,rows\n", 1),
        ("id,parent,note\n" + "".join(f"{n},1,x\n" for n in range(1, 9)) + "9,8,\n", 0),
        ("id,code,qty\n9,K0,0\n", 0),
        ("id,name,qty\n1,Ana,10\n2,Li,20\n3,All Saints,30\n", 0),
        ("vehicle,code\nVan,K0\nTrailer,K1\n", 0),
        ("letter,rank\nT,5\n", 1),
        ("letter,rank\nR,1\nS,2\nT,2\n", 0),
        ("id,stock\n7,1\n8,1\n9,2\n", 0),
        ("name,note\nAna,late\nLi,2 rows\n", 0),
    ],
)
def test_a_word_or_a_chance_sum_leaves_the_last_row_a_row(content, warnings):
    result = read_file(content)
    assert (len(result.rows), len(result.warnings)) == (count_of(content) - 1, warnings)


@pytest.mark.parametrize("footer", ["TRAILER|9\n", "TRAILER|2\n", "T|7\n", "\n(30 rows)\n"])
@pytest.mark.parametrize("options", [{}, {"footer_rows": 1}])
def test_a_count_that_disagrees_is_refused(footer, options):
    assert "does not agree with the 3 rows above it" in refusal(write(ACCOUNTS + footer), **options)


def test_a_chance_sum_with_the_words_of_other_rows_is_a_row():
    above = "op,id,shop,v\nU,1,n,2\nU,2,s,3\nU,2,n,4\n"
    assert len(read_file(above + "U,5,s,9\n").rows) == 4
    assert "footer_rows" in refusal(write(above + "U,5,both,9\n"))
    assert "footer_rows" in refusal(write("unit,amount\nEUR,100.25\nEUR,200.5\nEUR,5\nEUR,305.75\n"))


def test_a_count_that_takes_in_the_header_needs_the_option():
    assert "(--footer-rows) to 1 if the count" in refusal(write(ACCOUNTS + "TRAILER|5\n"))
    assert read_file(ACCOUNTS + "TRAILER|5\n", footer_rows=1).places == [2, 3, 4]


def test_a_banks_opening_record_is_a_title():
    assert read_file(f"H|20260105|ACME\n{ACCOUNTS}T|3\n").places == [3, 4, 5]


def test_a_last_row_that_is_cut_after_its_id_is_no_count():
    assert [reject.line for reject in read_file("id,name\n0,ash\n1,elm\n2\n").rejects] == [4]


def test_a_count_takes_in_rejects():
    result = read_file(ACCOUNTS + "A103|a|b\nA104|fir\nTRAILER|5\n")
    assert (len(result.rows), len(result.rejects)) == (4, 1)


@pytest.mark.parametrize(
    ("content", "count", "line"),
    [
        (REPORT, 1, 4),
        (ACCOUNTS, 1, 4),
        (NUMBERED + "4,,\n", 1, 5),
        (NUMBERED + "4,Roy, Sam,8\n", 1, 5),
        (REPORT + "Total,12,3.35\n", 2, 4),
        ("id,amount\n1,5\n", 9, 2),
    ],
)
def test_footer_rows_does_not_drop_a_real_row(content, count, line):
    message = refusal(write(content), footer_rows=count)
    assert f"line {line}: footer_rows (--footer-rows) would leave out" in message


@pytest.mark.parametrize(
    "footer", ["Total,99,7.00", "Thank you", "Thank you,,", "\nAna,1,1", ",9,", "Page,one,x"]
)
def test_footer_rows_drops_what_is_unlike_the_rows(footer):
    assert read_file(REPORT + footer, footer_rows=1).places == [2, 3, 4]


def test_subtotals_are_refused():
    content = REPORT + "Subtotal,12,3.35\nEast,2,1.00\nSubtotal,2,1.00\nTotal,14,4.35\n"
    assert "line 5: 'Subtotal,12,3.35' is the sum of the rows above" in refusal(write(content))
    assert len(read_file(content, footer_rows=0).rows) == 7
    far = "shop,orders\n" + ("North,5\n" * 300 + "Subtotal,1500\n") * 2 + "Total,3000\n"
    assert "subtotals" in refusal(write(far))


def test_a_total_above_the_rows_is_refused():
    content = REPORT.replace("North", "Total,12,3.35\nNorth")
    assert "(--header-rows) to 2 " in refusal(write(content))
    assert read_file(content, header_rows=2).places == [3, 4, 5]
    assert len(read_file(content.replace("12,3.35", "2,1.00")).rows) == 4


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (REPORT, "\ncountry,users,share\nDE,7,0.4\nFR,9,0.6\n"),
        (REPORT, ",,\nBy country,,\ncountry,users,\nDE,7,\n"),
        (REPORT, "\nBy country\n\ncountry,users\n" + "DE,7\n" * 80),
        (REPORT + "North,5,1.10\n" * 300, "\ncity,country,zone\nBonn,DE,CET\n"),
        ("name,city\nAna,Bonn\n", "\ncity,country\nBonn,Germany\n"),
        ("name,city\nAna,Bonn\n", "\nshop,staff\nNorth,4\n"),
    ],
    ids=range(6),
)
def test_a_second_table_is_refused_and_can_be_left_out(first, second):
    message = refusal(write(first + second))
    assert f"line {count_of(first) + 2}: " in message
    assert "starts a second table" in message
    count = int(re.search(r"footer-rows\) to (\d+)", message)[1])
    result = read_file(first + second, footer_rows=count)
    assert (len(result.rows), result.rejects) == (count_of(first) - 1, [])


def test_groups_of_rows_with_empty_lines_between_are_one_table():
    result = read_file("name,amount\nAna,5\nLi,open\nBo,1\n\nSam,open\nKim,7\nEve,2\n\nAl,3\n")
    assert (len(result.rows), result.warnings) == (7, [])


@pytest.mark.parametrize("end", ["\r\n\x1a", "\r\n\x1a\r\n", "\x1a", "\n" + "\x1a" * 100])
def test_ctrl_z_at_the_end_is_left_out(end):
    result = read_file("name\r\na\x1ab\r\nelm" + end)
    assert (result.rows, result.source.decisions["ctrl_z"]) == (
        [{"name": "a\x1ab"}, {"name": "elm"}],
        "left out",
    )
