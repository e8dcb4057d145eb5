"""What a column's name, its neighbours and earlier imports say of it."""

import itertools
from pathlib import Path

import pytest

import bridge
from bridge.cli.main import main
from bridge.core.errors import SourceError


def test_names_match_without_their_punctuation(sqlite):
    sqlite.run('CREATE TABLE t (impr integer PRIMARY KEY, created_utc date, clicks integer, "Cost ($)" text)')
    sqlite.load(
        "Impr.,Created (UTC),Clicks %,Clicks,Cost (€)\n1,2026-01-05,9,2,3\n", mode="upsert", key="Impr."
    )
    assert sqlite.rows() == [(1, "2026-01-05", 2, None)]
    with pytest.raises(SourceError, match=r"'Impr\.' and 'Impr\. %' could both be 'impr'"):
        sqlite.load("Impr.,Impr. %\n1,2\n")


@pytest.mark.parametrize("sql_type", ["bigint", "decimal_text(20,0)"])
def test_ids_that_a_spreadsheet_shortened_are_rejects(sqlite, sql_type):
    cut = ["4.00638E+12", "4E+12", "4.00638e+12"]
    whole = {"1.2e3": "1200", "1e+12": "1000000000000", "4.006381333931E+12": "4006381333931"}
    landed = sqlite.load_cells(sql_type, [*cut, *whole])
    assert all("spreadsheet" in landed.pop(cell) for cell in cut)
    assert landed == whole


def test_they_are_rejects_in_a_new_table_too_but_a_measure_is_not(sqlite):
    assert sqlite.load("ean,size\n4.00638E+12,4.00638E+12\n5012345678900,0.5\n").keys() == {2}
    assert sqlite.families() == {"ean": "integer", "size": "decimal"}


def test_one_date_order_serves_all_columns_unless_they_differ(sqlite):
    sqlite.load("a,b\n31/01/2026,01/02/2026\n")
    assert sqlite.rows() == [("2026-01-31", "2026-02-01")]
    sqlite.load("a,b\n31/01/2026,01/31/2026\n", "both")
    assert sqlite.rows("both") == [("2026-01-31", "2026-01-31")]
    with pytest.raises(SourceError, match=r"column 'c'.* either way"):
        sqlite.load("a,b,c\n31/01/2026,01/31/2026,01/02/2026\n", "unsure")


def test_the_word_null_among_numbers_shows_that_it_is_no_text(sqlite):
    sqlite.run("CREATE TABLE t (n integer, name text)")
    dump = "n,name\n1,NULL\nNULL,b\n"
    for table in ("t", "new"):
        with pytest.raises(SourceError, match=r"would land as text.*--nulls"):
            sqlite.load(dump, table)
        assert sqlite.load(dump, table, nulls="NULL") == {}
        assert sqlite.rows(table) == [(None, "b"), (1, None)]


@pytest.fixture
def load(sqlite_url):
    numbers = itertools.count()

    def run(text, **options):
        path = Path(f"{next(numbers)}.csv")
        path.write_text(text)
        return bridge.schedule_tasks(path, table="t", database_url=sqlite_url, **options).wait()

    return run


def test_earlier_imports_settle_what_todays_file_does_not(sqlite, sqlite_url, load, capsys):
    monday = load('id,day,amount\n1,31/01/2026,"1.234,50"\n')
    load("id,day,amount\n2,01/02/2026,1.250\n")
    Path("next.csv").write_text("id,day,amount\n3,02/03/2026,2.500\n")
    for command in ("preview", "run"):
        assert main([command, "next.csv", "--table", "t", "--database-url", sqlite_url]) == 0
        assert capsys.readouterr().out.count(f"import {monday.id}") == 2
    assert sqlite.rows()[1:] == [(2, "2026-02-01", "1250"), (3, "2026-03-02", "2500")]

    for other_vendor in ("day\n04/05/2026\n", "id,amount\n9,1.250\n"):
        with pytest.raises(SourceError, match="either way"):
            load(other_vendor)

    friday = load("id,day,amount\n4,01/31/2026,1.5\n")
    assert sqlite.rows()[3] == (4, "2026-01-31", "1.5")
    with pytest.raises(
        SourceError, match=f"disagree, as import {friday.id} had 'mdy' and import {monday.id}"
    ):
        load("id,day,amount\n5,04/05/2026,1\n")
    load("id,day,amount\n5,04/05/2026,1\n", date_order="mdy")
    assert sqlite.rows()[4] == (5, "2026-04-05", "1")


def test_todays_other_columns_outweigh_an_earlier_import(sqlite, load):
    load("id,a,b\n1,31/01/2026,30/01/2026\n")
    load("id,a,b\n2,01/31/2026,01/02/2026\n")
    assert sqlite.rows()[1] == (2, "2026-01-31", "2026-01-02")


def test_a_guess_and_a_dropped_table_are_not_remembered(sqlite, load):
    load("id,amount\n1,1.250\n")
    with pytest.raises(SourceError, match="either way"):
        load('id,amount\n2,"1,250"\n')
    load('id,amount\n2,"1,250"\n', decimal=",")
    sqlite.run("DROP TABLE t")
    with pytest.raises(SourceError, match="either way"):
        load('id,amount\n3,"1,250"\n')


def test_a_constant_may_add_its_column(sqlite, load):
    load("id\n1\n")
    load("id\n2\n", constants={"shop": "north"}, new_columns="add")
    assert sqlite.rows() == [(1, None), (2, "north")]
