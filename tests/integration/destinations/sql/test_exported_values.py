"""Values as banks and other databases export them."""

from decimal import Decimal

import pytest

from bridge.core.errors import SourceError
from tests.integration.destinations.sql.test_values import check


def column(*cells):
    return "id,v\n" + "".join(f'{number},"{cell}"\n' for number, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["$20.00", "$1,036.47", "-$3.10", "$0"],
        [" $ 20.00 ", " $ 1,036.47 ", " $ (3.10)", " $ -   "],
        ["£20", "£1036.47", "(£3.10)", "£0.00"],
        ["20,00\xa0€", "1.036,47\xa0€", "-3,10\xa0€", "-\xa0€"],
        ["R$ 20,00", "R$ 1.036,47", "R$ -3,10", "R$ 0,00"],
        ["CHF 20.00", "CHF 1'036.47", "CHF 3.10-", "CHF 0.00"],
        ["20,00 zł", "1 036,47 zł", "3,10- zł", "0 zł"],
    ],
)
def test_one_currency_sign_is_dropped(postgres, cells):
    postgres.run("CREATE TABLE t (id integer, v numeric(9,2))")
    for table in ("t", "new"):
        assert (postgres.load(column(*cells), table), postgres.warnings) == ({}, [])
        assert [v for _, v in postgres.rows(table)] == list(map(Decimal, ["20", "1036.47", "-3.1", "0"]))


def test_whole_amounts_fit_an_integer_column(sqlite):
    check(sqlite, "integer", {"¥500": "500", "¥70": "70", "8": "8"})
    assert "only 2 of 3 cells" in sqlite.warnings[0]


def test_two_currencies_are_never_added_up(sqlite):
    check(sqlite, "integer", dict.fromkeys(["$1", "$2", "$3", "€4"], "!not a number"))
    assert "'$1' on line 2 and '€4' on line 5" in sqlite.warnings[0]


@pytest.mark.parametrize(
    "cells", [["$1.50", "€2.50"], ["$1.50", "2.50"], ["1.500 €"], ["COP 26"], ["1.5 M€"]]
)
def test_amounts_in_doubt_stay_text_in_a_new_table(sqlite, cells):
    sqlite.load(column(*cells))
    assert sqlite.texts("v") == cells


def test_an_amount_that_reads_either_way_is_refused(sqlite):
    with pytest.raises(SourceError, match="decimal="):
        sqlite.load_cells("real", ["1.500 €"])
    check(sqlite, "integer", {"1.500 €": "1500"}, decimal=",")


def test_timestamps_as_databases_print_them(postgres):
    spellings = {
        "2003-06-07 13:15:30": [
            *("07-JUN-03 01.15.30 PM", "07-JUN-03 01.15.30.000000000 PM", "07.06.03 13:15:30,000000"),
            *("2003-06-07-13.15.30.000000", "Jun  7 2003  1:15:30:000PM", "07JUN2003:13:15:30"),
            *("Sat Jun 07 13:15:30 2003", "Sat Jun  7 13:15:30 UTC 2003", "20030607131530"),
            *("20030607T131530Z", "Sat, 07 Jun 2003 13:15:30 +0000", "2003-06-07 13:15:30 +0000 UTC"),
        ],
        "2003-06-07 13:15:30.25": ["7 Jun 2003 13:15:30:250", "2003-06-07 13:15:30.2500000"],
        "!is not a date": ["2003-06-07 13.15", "2003-06-07 13:15.30"],
        "!--timezone": ["2003-06-07 13:15:30 CST"],
        "!nulls": ["0000-00-00 00:00:00"],
    }
    expected = {cell: value for value, cells in spellings.items() for cell in cells}
    check(postgres, "timestamp", expected, date_order="dmy")


def test_a_named_zone_gives_its_offset_on_that_day(postgres):
    expected = {
        "07-JUN-2003 01.15.30.000000 PM EUROPE/BERLIN": "2003-06-07 11:15:30",
        "2003-01-07 13:15:30.000 America/New_York": "2003-01-07 18:15:30",
        "07-JUN-2003 01.15.30 PM -07:00": "2003-06-07 20:15:30",
        "07-JUN-2003 01.15.30 PM -7:00": "2003-06-07 20:15:30",
        "1890-01-01 00:53:28+00:53:28": "1890-01-01 00:00:00",
        "2025-10-26 02:30:00 Europe/Berlin": "!clocks change",
        "2025-10-26 02:30:00 Europe/Atlantis": "!no known time zone",
    }
    check(postgres, "timestamp", expected, allow_lossy=True)


def test_two_digit_years_make_a_date_column_only_with_date_order(sqlite):
    content = "day,at,sort_code\n17-JUN-03,17-JUN-03 10.15.30 AM,10-11-12\n"
    sqlite.load(content, "plain")
    sqlite.load(content, date_order="dmy")
    assert set(sqlite.families("plain").values()) == {"text"}
    assert sqlite.rows() == [("2003-06-17", "2003-06-17 10:15:30", "10-11-12")]


def test_padding_may_part_a_number_from_its_sign(sqlite):
    check(sqlite, "integer", {"\xa0 12 ": "12", "-   12": "-12", "(  12 )": "-12", " 12 -": "-12"})


@pytest.mark.parametrize("sql_type", ["integer", "text"])
def test_a_null_marker_may_be_padded(sqlite, sql_type):
    check(sqlite, sql_type, {"   .": None, "NULL  ": None, "7": "7"}, nulls=[".", "NULL"])


@pytest.mark.parametrize("word", ["NULL", "NULL   ", "(null)", "null"])
def test_a_dumps_word_for_null_is_pointed_out(sqlite, word):
    sqlite.run("CREATE TABLE t (id integer, v text)")
    content = column("1", "2", "3", word, "NULLABLE")
    for table in ("t", "new"):
        sqlite.load(content, table)
        [warning] = sqlite.warnings
        assert f"{word!r} on line 5" in warning
        assert "--nulls" in warning
    for nulls, value in ((word.strip(), None), ("", word)):
        sqlite.load(content, "named", mode="replace", nulls=nulls)
        assert (sqlite.texts("v", "named")[3], sqlite.warnings) == (value, [])


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ('id,v\n1,"a \\"b\\" c"\n', "--escape"),
        ("id,v\n1,a\\nb\n2,\\N\n", "--escape"),
        ("a\x01b\n1\x012\n", "ctrl-a"),
    ],
)
def test_a_table_refuses_what_was_misread_for_certain(sqlite, content, option):
    with pytest.raises(SourceError, match=option):
        sqlite.load(content)
    assert sqlite.table() is None


def test_a_file_with_no_header_goes_by_position(postgres):
    postgres.run("CREATE TABLE t (id serial, name text, rate numeric)")
    with pytest.raises(SourceError, match="--header-line"):
        postgres.load("Road,3.95\nAir,.99\n")
    postgres.load("Road,3.95\nAir,.99\n", header_line=0)
    assert postgres.rows() == [(1, "Road", Decimal("3.95")), (2, "Air", Decimal("0.99"))]
    with pytest.raises(SourceError, match=r"by position, and 4 cannot fill 3 columns.*--rename"):
        postgres.load("1,Road,3.95,\n" * 5 + "1,Road,3.95,x\n", header_line=0)
    postgres.load("7;Sea;1,25;\n8;Rail;2,5;\n", header_line=0)
    postgres.load("9,Tube,x\n", header_line=0, rename={"column_1": "id", "column_2": "name"})
    assert postgres.rows()[2:] == [
        (7, "Sea", Decimal("1.25")),
        (8, "Rail", Decimal("2.5")),
        (9, "Tube", None),
    ]
    with pytest.raises(SourceError, match="ctrl-a"):
        postgres.load("1\x01a, b\x012\n2\x01b, c\x013\n", header_line=0)
