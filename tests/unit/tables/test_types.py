"""The types that a new table would get."""

from pathlib import Path

import pytest

from bridge.destinations.options import TableOptions
from bridge.sources.chunking import cut
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from bridge.tables.planning import preview_columns


def preview(source, chunk_size=100, **options):
    opened = open_source(source, ReadOptions())
    return preview_columns(opened, cut(opened.read(), chunk_size, ReadOptions()), TableOptions(**options))


def types_of(source, chunk_size, **options):
    return {name: column["type"] for name, column in preview(source, chunk_size, **options)[0].items()}


@pytest.fixture
def type_of(tmp_path):
    def find(cells, delimiter=",", other="x", **options):
        path = tmp_path / "a.csv"
        path.write_text(f"other{delimiter}v\n" + "".join(f'"{other}"{delimiter}"{cell}"\n' for cell in cells))
        (found,) = {types_of(path, chunk_size, **options)["v"] for chunk_size in (1, 100)}
        return found

    return find


@pytest.mark.parametrize(
    ("expected", "cells"),
    [
        ("bigint", ["1", "", " -2 ", "9223372036854775807"]),
        ("bigint", ["1,234", "1,234,567"]),
        ("numeric", ["1", "2", "3.5"]),
        ("numeric", ["1.234", "2.500"]),
        ("numeric", ["1,234", "12,5", "1.234.567"]),
        ("numeric", ["1.50", "(1,234.50)", "12.50-"]),
        ("numeric", ["1e-05", "1.5E3"]),
        ("date", ["2024-02-29", "31 Jan 2026", "01/02/2026", "1/31/2026"]),
        ("date", ["01/01/2026"]),
        ("timestamp", ["2026-01-31", "2026-01-31T10:00"]),
        ("timestamptz", ["2026-01-31T10:00:00Z", "2026-01-31 10:00+0100"]),
        *(("text", ["1", odd]) for odd in ["00501", "5-14", "9223372036854775808", "NA", "+4930123", "12E3"]),
        *(
            ("text", ["1", odd])
            for odd in ["192.168.100.200", "1.", "(12)", "12-", "123 456", "2026-01-31", "nan"]
        ),
        ("text", [""]),
        ("text", ["1.5", "1,5"]),
        ("text", ["1,234", "n/a"]),
        ("text", ["1/21/77"]),
        ("text", ["2026-01-31", "2026-02-30"]),
        ("text", ["31/01/2026", "01/31/2026"]),
        ("text", ["2026-01-31 10:00:00", "2026-01-31 10:00:00Z"]),
        ("text", ["2026-01-31 10:00:00.1234567"]),
        ("text", ["true", "false"]),
    ],
)
def test_text_cells(type_of, cells, expected):
    assert type_of(cells) == expected


def test_a_mark_that_is_given_decides_the_type(type_of):
    assert type_of(["1,234"], decimal=".") == "bigint"
    assert type_of(["1,234"], decimal=",") == "numeric"
    assert type_of(["1.234.567"], decimal=",") == "bigint"
    assert type_of(["1.5"], decimal=",") == "text"
    assert type_of(["1", "NA"], nulls="NA") == "bigint"


def test_three_digits_after_a_point_are_refused_in_a_file_that_looks_continental(type_of):
    for hints in ({"delimiter": ";"}, {"other": "12,5"}):
        assert type_of(["1.234"], **hints) == "undecided"
        assert "'1.234' on line 2 could be read either way" in preview("a.csv")[1][0]
    assert type_of(["1.234"], delimiter=";", other="12.5") == "numeric"


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        ("bigint", [1, None, 2**63 - 1]),
        ("numeric", [1, 2**63]),
        ("double", [1, 0.5]),
        ("numeric", [2**53 + 1, 0.5]),
        ("text", ["1", "2"]),
        ("text", [1, "a"]),
        ("text", [1, True]),
        ("json", [1, [2]]),
    ],
)
def test_python_values(values, expected):
    assert types_of([{"v": value} for value in values], 1) == {"v": expected}


def test_a_file_of_rejects_does_not_turn_thousands_into_decimals():
    Path("a.csv").write_text('"reject_line","reject_reason","v"\n"2","bad","1.234"\n')
    assert types_of("a.csv", 1) == {"v": "undecided"}
    assert types_of("a.csv", 1, decimal=",") == {"v": "bigint"}


def test_each_decision_is_told_with_the_cell_that_made_a_column_text():
    Path("a.csv").write_text("day;price;n;name\n31.01.2026;12,5;1;Ana\n01.02.2026;3;#DIV/0!;Li\n")
    assert preview("a.csv") == (
        {
            "day": {"type": "date", "date_order": "dmy"},
            "price": {"type": "numeric", "decimal": ","},
            "n": {"type": "text", "text_because_of": "'#DIV/0!' on line 3"},
            "name": {"type": "text"},
        },
        [],
    )
