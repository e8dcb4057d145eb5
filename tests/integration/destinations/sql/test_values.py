"""Each way to write a value, into a column that exists."""

import pytest

from bridge.core.errors import SourceError


def check(db, sql_type, expected, **options):
    """An expectation that begins with ! is part of a reject's reason."""
    found = db.load_cells(sql_type, list(expected), **options)
    for cell, wanted in expected.items():
        if wanted and wanted.startswith("!"):
            assert found[cell].startswith("column 'v': "), (cell, found[cell])
            assert wanted[1:] in found[cell]
        else:
            assert found[cell] == wanted, cell


def exact(db):
    return "decimal_text(12,2)" if db.kind == "sqlite" else "numeric(12,2)"


def moment(db, digits):
    return f"{'timestamp' if db.kind == 'postgresql' else 'datetime'}({digits})"


def test_whole_numbers(db):
    largest = str(2**63 - 1)
    expected = {
        "0": "0",
        "-7": "-7",
        " 12 ": "12",
        "+5": "5",
        "12.0": "12",
        "1e3": "1000",
        "": None,
        " ": None,
    }
    expected |= {"1,234,567": "1234567", "−3": "-3", "(4)": "-4", "6-": "-6", largest: largest}
    expected |= {
        "00501": "!leading zeros",
        "1.5": "!rounded",
        str(2**63): "!out of range",
        "1e9999": "!range",
    }
    expected |= dict.fromkeys(
        ["0x10", "1_000", "NA", "１２", "--1", "-", "1,2,3", "5%", "1\0"], "!not a number"
    )
    check(db, "bigint", expected)


def test_money(db):
    expected = {"19.99": "19.99", "1,234.50": "1234.50", "1,234": "1234.00", "12,34,567.10": "1234567.10"}
    expected |= {"1'234.55": "1234.55", ".5": "0.50", "1.500": "1.50", "1.25E+1": "12.50"}
    expected |= {"1.005": "!allow_lossy rounds it", "10000000000.00": "!range", "007.50": "!leading zeros"}
    expected |= {"NaN": "!not a number", "inf": "!not a number", "$5.00": "!not a number"}
    if db.kind == "sqlite":
        expected["1,234"] = "1234"
    check(db, exact(db), expected)


def test_decimal_commas(db):
    expected = {"12,55": "12.55", "1.234,56": "1234.56", "1 234,57": "1234.57", "-0,25": "-0.25"}
    check(db, exact(db), expected | {"1.23,4": "!not a number"})
    check(db, "integer", {"1.234": "1234", "1.234.567": "1234567"})


@pytest.mark.parametrize(
    ("sql_type", "cell", "option", "readings"),
    [
        ("numeric(12,3)", "1,234", "decimal", {".": 1234.0, ",": 1.234}),
        ("integer", "2.000", "decimal", {".": 2, ",": 2000}),
        ("date", "01/02/2026", "date_order", {"dmy": "2026-02-01", "mdy": "2026-01-02"}),
    ],
)
def test_a_column_that_reads_either_way_needs_its_option(db, sql_type, cell, option, readings):
    with pytest.raises(SourceError, match=rf"column 'v': '{cell}' on line 3 .* {option}="):
        db.load_cells(sql_type, ["", cell])
    for choice, wanted in readings.items():
        assert type(wanted)(db.load_cells(sql_type, [cell], **{option: choice})[cell]) == wanted


def test_three_digits_after_a_point_are_refused_among_whole_numbers(sqlite):
    check(sqlite, "numeric", {"1.125": "1.125", "2.375": "2.375"})
    assert sqlite.warnings == []
    check(sqlite, "numeric", {"7": "7", "1.200": "1.2", "0.5": "0.5"})
    with pytest.raises(SourceError, match=r"'1\.200' on line 3 could be read either way"):
        sqlite.load_cells("numeric", ["7", "1.200"])


def test_the_last_line_settles_the_first(db):
    days = {f"0{day}/02/2026": f"2026-02-0{day}" for day in range(1, 9)}
    check(db, "date", days | {"31/01/2026": "2026-01-31"})
    check(db, "date", {"1/2/2026": "2026-01-02", "2026-05-06": "2026-05-06", "1/31/2026": "2026-01-31"})


def test_a_stray_spelling_is_a_reject_unless_another_cell_hangs_on_it(db):
    check(db, exact(db), {"1.55": "1.55", "2.55": "2.55", "3,55": "!only with decimal=','"})
    check(db, exact(db), {"1,55": "1.55", "2,55": "2.55", "3.55": "!only with decimal='.'"})
    with pytest.raises(SourceError, match="has both '13/01/2026' on line 2 and '01/13/2026' on line 4"):
        db.load_cells("date", ["13/01/2026", "14/01/2026", "01/13/2026", "01/02/2026"])


def test_dates(db):
    same = ["2026-01-31", "31.01.2026", "31 Jan 2026", "31-JAN-2026", "January 31, 2026", "2026/1/31"]
    expected = dict.fromkeys([*same, "20260131", "2026-01-31 00:00:00", " 2026-01-31"], "2026-01-31")
    expected |= {"2024-02-29": "2024-02-29", "2026-01-31 10:00": "!time of day", "31/1/26": "!date_order"}
    wrong = ["2026-02-29", "0000-01-01", "0000-00-00", "today", "46053", "Sep-63", "31 Foo 2026", "May 2026"]
    check(db, "date", expected | dict.fromkeys(wrong, "!"))
    check(db, "date", {"1/21/77": "1977-01-21", "1/2/21": "2021-01-02"}, date_order="mdy")


def test_the_date_style_of_the_database_never_decides(postgres):
    postgres.run(f"ALTER DATABASE {postgres.database.engine.url.database} SET DateStyle = 'ISO, DMY'")
    postgres.database.engine.dispose()
    check(postgres, "date", {"01/02/2026": "2026-01-02"}, date_order="mdy")


def test_timestamps(db):
    same = ["2026-01-31 13:05:00", "2026-01-31T13:05:00Z", "2026-01-31T13:05:00.000", "1/31/2026 1:05 PM"]
    expected = dict.fromkeys(same, "2026-01-31 13:05:00") | {"2026-01-31": "2026-01-31 00:00:00"}
    expected |= {"1/31/2026 12:05 am": "2026-01-31 00:05:00", "2026-01-31 25:00:00": "!time of day"}
    expected |= {"2026-01-31T13:05:00+05:30": "!UTC offset"}
    if db.kind != "sqlite":
        expected |= {"2026-01-31 13:05:00.5": "!part of its second"}
    check(db, moment(db, 0), expected)


def test_lossy_values_load_when_allowed(db):
    check(db, "integer", {"00501": "501", "2.5": "3", "x": "!not a number"}, allow_lossy=True)
    check(db, exact(db), {"1.005": "1.01", "9999999999.999": "!range"}, allow_lossy=True)
    check(db, "varchar(3)", {"äöüß": "äöü"}, allow_lossy=True)
    check(db, "date", {"2026-01-31 10:00": "2026-01-31"}, allow_lossy=True)
    check(db, moment(db, 0), {"2026-01-31T00:05:00+05:30": "2026-01-30 18:35:00"}, allow_lossy=True)


def test_text_is_kept_as_typed(db):
    cells = [
        "NA",
        "null",
        "\\.",
        "a\n\\.\nb",
        "\\N",
        ' "x" ',
        "it's 100%s :x",
        "a\\",
        "😀",
        "a\r\nb",
        "00501",
    ]
    check(db, "text", {cell: cell for cell in cells} | {"": None})
    check(db, "varchar(3)", {"äöü": "äöü", "abcd": "!cut short", "abc ": "!cut short"})


def test_a_lone_end_mark_does_not_end_the_load(db):
    assert db.load("a\n\\.\nb\n") == {}
    assert sorted(db.rows()) == [("\\.",), ("b",)]


def test_nul(postgres, sqlite):
    check(postgres, "text", {"a\0b": "!NUL", "c": "c"})
    check(postgres, "text", {"a\0b": "ab"}, allow_lossy=True)
    check(sqlite, "text", {"a\0b": "a\0b"})


def test_other_spellings_of_null(db):
    check(db, "integer", {"NA": None, "1": "1", "n/a": "!not a number"}, nulls=["NA"])


def test_floats(postgres):
    expected = {"0.1": "0.1", "0.10000000000000001": "0.1", "0.30000000000000004": "0.30000000000000004"}
    expected |= {"9007199254740993": "!rounded", "1e999": "!range", "1e-999": "!rounded", "-inf": "-Infinity"}
    check(postgres, "double precision", expected)
    check(
        postgres, "real", {"1.5": "1.5", "16777217": "!rounded", "0.123456789": "!rounded", "1e39": "!range"}
    )


def test_booleans(db):
    yes, no = ("true", "false") if db.kind == "postgresql" else ("1", "0")
    check(
        db, "boolean", {"TRUE": yes, "y": yes, " 1 ": yes, "No": no, "0": no, "": None, "2": "!true or false"}
    )


def test_types_that_only_postgresql_has(postgres):
    postgres.run("CREATE TYPE mood AS ENUM ('ok')", "CREATE DOMAIN cents AS numeric(5,2) CHECK (VALUE > 0)")
    check(postgres, "mood", {"ok": "ok", "sad": "!not a value of mood", "": None})
    check(postgres, "cents", {"1.25": "1.25", "1.255": "!rounded"})
    check(postgres, "money", {"1234.5": "$1,234.50", "1.255": "!rounded"})
    check(postgres, "smallint", {"32767": "32767", "32768": "!range"})
    check(postgres, "jsonb", {'{"a":1.10}': '{"a": 1.10}', "{a}": "!not JSON", "NaN": "!not JSON"})
    check(postgres, "numeric(4,1)[]", {"[1.5, null]": "{1.5,NULL}", "{2}": "{2.0}", "[1.55]": "!rounded"})
    check(postgres, "uuid", {"A" * 32: "-".join("a" * n for n in (8, 4, 4, 4, 12)), "a": "!not a UUID"})
    check(postgres, "time", {"1:05 pm": "13:05:00", "10:00:00.120": "10:00:00.12", "noon": "!time of day"})
    assert "inet" in postgres.load_cells("inet", ["10.0.0.1", "nope"])["nope"]
    assert postgres.texts("v") == ["10.0.0.1/32"]
    assert "cents_check" in postgres.load_cells("cents", ["-1"])["-1"]


def test_sqlite_does_not_make_numbers_of_what_they_cannot_hold(sqlite):
    expected = {
        "19.99": "19.99",
        "12345678901234567.89": "!rounded",
        "12345678901234567": "12345678901234567",
    }
    check(sqlite, "numeric", expected)
    check(sqlite, "string", {"00501": "!turned into a number", "12": "12", "a": "a"})


def test_mariadb_does_not_bend_values(mariadb):
    check(mariadb, "enum('b','it''s')", {"it's": "it's", "1": "!not a value"})
    check(mariadb, "tinyint unsigned", {"255": "255", "256": "!range", "-1": "!range"})
    check(mariadb, "float(5,2)", {"1.25": "1.25", "1.255": "!rounded"})
    check(mariadb, "double", {"nan": "!finite", "1.5": "1.5"})
    check(mariadb, "json", {"[1]": "[1]", "[": "!not JSON"})
    assert "Incorrect string" in mariadb.load_cells("text CHARACTER SET latin1", ["é", "😀"])["😀"]
    assert mariadb.texts("v") == ["é"]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_what_copy_would_take_for_an_escape_is_text(db, mode):
    texts = ["\\N", "\\", "\\\\t", "a\tb", "\r", "\r\n", '"', '"1', "\\042", "\\.", "NULL", "", None]
    db.run("CREATE TABLE t (id integer PRIMARY KEY, v text)")
    assert db.load([{"id": n, "v": text} for n, text in enumerate(texts)], chunk_size=5, mode=mode) == {}
    assert db.rows() == list(enumerate(texts))


def test_a_word_for_no_value_names_the_option(sqlite):
    assert "--nulls" in sqlite.load_cells("integer", ["n/a"])["n/a"]
