"""Values of Parquet files and workbooks, whose meaning depends on the column that they go into."""

import datetime as dt
import math
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bridge
from bridge.core.errors import SourceError
from tests.unit.sources.workbooks import book, row


def parquet(**columns):
    count = len(next(iter(columns.values())))
    pq.write_table(pa.table({"id": range(count), **columns}), "in.parquet")
    return Path("in.parquet")


def sheet(*cells, name="in.xlsx"):
    return book(row("id", "v"), *(row(*each) for each in enumerate(cells)), name=name)


def test_text_that_is_stored_as_binary_is_text(postgres):
    path = parquet(name=["é".encode()], day=[b"2026-01-02"], tags=[[b"a", b"b"]], raw=[b"\0\1"])
    postgres.run("CREATE TABLE t (id integer, name text, day date, tags text[], raw bytea)")
    assert postgres.load(path) == postgres.load(path, "new") == {}
    assert postgres.rows() == [(0, "é", dt.date(2026, 1, 2), ["a", "b"], b"\0\1")]
    assert postgres.rows("new") == [(0, "é", "2026-01-02", ["a", "b"], b"\0\1")]


def test_one_chunk_of_true_bytes_keeps_a_new_column_binary(sqlite):
    sqlite.load(parquet(v=[b"a", b"\xff"]), chunk_size=1)
    assert sqlite.rows() == [(0, b"a"), (1, b"\xff")]


def test_whole_floats_are_digits_in_a_text_column_and_nan_is_named(sqlite):
    sqlite.run("CREATE TABLE t (id integer, v text)")
    path = parquet(v=[4711.0, 4006381333931.0, 1.5, math.nan])
    with pytest.raises(SourceError, match=r"'nan' on line 4 .*--nulls"):
        sqlite.load(path)
    sqlite.load(path, mode="replace", nulls="nan")
    assert (sqlite.texts("v"), sqlite.warnings) == (["4711", "4006381333931", "1.5", None], [])


def test_a_workbooks_text_is_as_ambiguous_as_any(sqlite):
    sqlite.run("CREATE TABLE t (id integer, v integer)")
    path = sheet("1.500", 12)
    for table in ("t", "new"):
        with pytest.raises(SourceError, match="either way"):
            sqlite.load(path, table)
    sqlite.load(path, decimal=",")
    assert sqlite.texts("v") == ["1500", "12"]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"rename": {"v": "V"}}])
def test_a_workbooks_numbers_are_never_ambiguous(sqlite, options):
    sqlite.load(sheet(1.125, 2), **options)
    assert (sqlite.texts("v"), sqlite.warnings) == (["1.125", "2"], [])
    assert "text" not in sqlite.families().values()


def test_the_numbers_of_several_workbooks_are_not_either(sqlite):
    sqlite.load(bridge.files(sheet(2, name="a.xlsx"), sheet(1.125, name="b.xlsx")))
    assert (sorted(sqlite.texts("v")), sqlite.warnings) == (["1.125", "2"], [])


@pytest.mark.parametrize("text", ["1.500", "1,500"])
def test_unsure_text_among_a_workbooks_fractions_is_refused(sqlite, text):
    with pytest.raises(SourceError, match="store the whole column as numbers"):
        sqlite.load(sheet(text, 2.25))
    assert sqlite.load(sheet(text, 2.25), decimal=".") == {}


def test_error_cells_are_refused_with_the_option_that_clears_them(sqlite_url, sqlite):
    path = sheet('<c t="e"><v>#N/A</v></c>', '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', 3)

    def load(table, **options):
        return bridge.schedule_tasks(path, table=table, database_url=sqlite_url, **options).wait().warnings

    with pytest.raises(SourceError, match=r"in nulls \(--nulls '#N/A,#DIV/0!'\)"):
        load("t")
    assert not load("kept", nulls=[""])
    assert sqlite.texts("v", "kept") == ["#N/A", "#DIV/0!", "3"]
    assert not load("t", nulls=["#N/A", "#DIV/0!"])
    assert sqlite.rows() == [(0, None), (1, None), (2, 3)]
