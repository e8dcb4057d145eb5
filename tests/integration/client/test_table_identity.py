"""Tables that were recreated, renamed, restored or moved, and tables that two ledgers load."""

import shutil
from pathlib import Path

import pytest

from bridge import SourceError
from bridge.commits.target_receipts import SqlReceipts
from tests.columnar import DeltaLake, DuckDBFile
from tests.integration.destinations.target.conftest import sqlite_warehouse, warehouse, warehouse_at  # noqa: F401
from tests.sites import numbers_file

# ruff: noqa: F811

COLUMNS = "n bigint, name varchar(20), price decimal(8,2), day date"


def orders(count, name="orders.csv", start=1):
    lines = [f"{n},o'{n},{n}.50,2026-01-{n % 28 + 1:02}\n" for n in range(start, start + count)]
    Path(name).write_text("n,name,price,day\n" + "".join(lines))
    return name


@pytest.fixture
def site(warehouse):
    """The ledger and the table in one database."""
    warehouse.use_ledger(warehouse.url)
    warehouse.table = warehouse.new_table(COLUMNS)
    return warehouse


def recreate(site, keeping):
    site.sql(f"CREATE TABLE copy AS SELECT * FROM {site.table} WHERE {keeping}")
    site.sql(f"DROP TABLE {site.table}")
    site.sql(f"CREATE TABLE {site.table} ({COLUMNS})")
    site.sql(f"INSERT INTO {site.table} SELECT * FROM copy")
    site.sql("DROP TABLE copy")


def test_a_recreated_table_is_searched_before_the_answer(site):
    site.load(orders(4))
    site.load(orders(6, "other.csv", start=11))
    recreate(site, keeping="1 = 1")
    assert site.load("orders.csv").already_loaded

    recreate(site, keeping="n > 10")
    assert site.preview("orders.csv").outcome == "load"
    assert not site.load("orders.csv").already_loaded
    assert site.found() == [1, 2, 3, 4, *range(11, 17)]

    recreate(site, keeping="n < 4")
    with pytest.raises(SourceError, match="of 4 rows that were looked for, it has 3 unchanged"):
        site.load("orders.csv")
    assert site.found() == [1, 2, 3]


def test_a_file_that_grew_loads_whole_into_a_recreated_table(site):
    site.load(orders(4))
    recreate(site, keeping="1 = 0")
    site.sql(f"INSERT INTO {site.table} (n) VALUES (0)")
    site.load(orders(6))
    assert site.found() == list(range(7))
    recreate(site, keeping="1 = 1")
    site.load(orders(8))
    assert site.found() == list(range(9))


def test_rows_that_were_updated_since_stay_loaded_through_a_dump_and_restore(site):
    site.load(orders(4))
    site.sql(f"UPDATE {site.table} SET name = 'x', price = 0, day = NULL")
    site.back_up().restore()
    site.new_table()
    assert site.load("orders.csv").already_loaded
    assert site.found() == [1, 2, 3, 4]


def test_rows_that_were_deleted_since_stay_loaded_through_a_dump_and_restore(warehouse_at, postgres_url):
    site = warehouse_at(postgres_url)
    site.use_ledger(postgres_url)
    site.load(numbers_file(4))
    site.sql(f"DELETE FROM {site.table} WHERE n > 0")
    site.back_up().restore()
    assert site.load(numbers_file(4)).already_loaded


def test_a_renamed_table_has_its_sources_and_a_table_of_other_rows_has_not(site):
    first = site.load(orders(4))
    site.sql(f"ALTER TABLE {site.table} RENAME TO renamed")
    site.load(orders(2, "next.csv", start=5), table="renamed")
    again = site.load("orders.csv", table="renamed")
    assert (again.id, again.already_loaded, site.numbers("renamed")) == (first.id, True, [1, 2, 3, 4, 5, 6])

    site.load("next.csv", table="other")
    site.load("orders.csv", table="other")
    assert site.numbers("other") == [1, 2, 3, 4, 5, 6]


def test_a_row_that_another_table_rejected_is_not_taken_for_loaded_here(site):
    other = site.new_table("n bigint CHECK (n <> 2)")
    site.load(numbers_file(3), table=other, max_rejects=1)
    site.table = site.new_table("n bigint PRIMARY KEY")
    site.load(numbers_file(2, "first.csv", start=50))
    site.sql(f"INSERT INTO {site.table} VALUES (0), (1)")
    assert not site.load(numbers_file(3), max_rejects=2).already_loaded
    assert site.found() == [0, 1, 2, 50, 51]


def test_rows_of_a_tables_own_import_are_not_taken_for_another_tables(site):
    Path("saved.csv").write_text("n;v\n1;1\n2;NA\n3;1\n")
    Path("first.csv").write_text("n,v\n1,1\n2,NA\n3,1\n")
    trial, real = (site.new_table("n bigint PRIMARY KEY, v bigint") for _ in range(2))
    site.load("saved.csv", table=trial, max_rejects=1)
    site.load("first.csv", table=real, max_rejects=1)
    mended = site.load("saved.csv", table=real, nulls=["NA"], max_rejects=2)
    assert (mended.already_loaded, site.numbers(real)) == (False, [1, 2, 3])


@pytest.mark.parametrize("server", ["postgres", "mariadb"])
def test_the_ledgers_database_under_another_host_name_is_no_target(warehouse_at, request, server):
    url = request.getfixturevalue(f"{server}_url")
    site = warehouse_at(url.replace("127.0.0.1", "localhost"))
    site.use_ledger(url)
    site.load(numbers_file(3), target=None)
    assert site.load(numbers_file(3)).already_loaded
    assert "bridge_target" not in site.own_tables()


def test_a_second_ledger_is_kept_from_loading_the_same_rows(warehouse):
    first = warehouse.load(numbers_file(3))
    warehouse.use_ledger("sqlite:///second.sqlite")
    with pytest.raises(SourceError, match=f"import {first.id} loaded .* this ledger has no record of it"):
        warehouse.start(numbers_file(3))
    Path("saved.csv").write_bytes(b"n\r\n0\r\n1\r\n2\r\n")
    with pytest.raises(SourceError, match="it has 3 unchanged, and this ledger has no record"):
        warehouse.start("saved.csv")
    with pytest.raises(SourceError, match="it has 3 unchanged, and this ledger has no record"):
        warehouse.start(numbers_file(8, "grown.csv"))
    warehouse.load(numbers_file(2, "next.csv", start=3))
    assert warehouse.found() == [0, 1, 2, 3, 4]

    warehouse.sql(f"DELETE FROM {warehouse.table} WHERE n < 3")
    warehouse.load(numbers_file(3))
    assert warehouse.found() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("options", [{}, {"atomic": True}, {"handler": "builtins:len"}])
def test_a_second_ledger_is_stopped_before_any_row_has_landed(sqlite_warehouse, monkeypatch, options):
    warehouse = sqlite_warehouse
    warehouse.start(numbers_file(3), **options)
    warehouse.use_ledger("sqlite:///second.sqlite")
    with pytest.raises(SourceError, match="has begun to load"):
        warehouse.start(numbers_file(3), **options)

    find_claims = SqlReceipts.find_claims

    def let_a_third_overtake(*given):
        monkeypatch.setattr(SqlReceipts, "find_claims", find_claims)
        found = find_claims(*given)
        warehouse.start(numbers_file(4), **options, database_url="sqlite:///third.sqlite", queue="third")
        return found

    monkeypatch.setattr(SqlReceipts, "find_claims", let_a_third_overtake)
    with pytest.raises(SourceError, match="of another ledger has just begun"):
        warehouse.start(numbers_file(4), **options)
    assert warehouse.load(numbers_file(3), **options, force=True).state == "succeeded"


def test_a_target_that_has_a_ledger_of_its_own(site):
    site.load(orders(3))
    site.use_ledger("sqlite:///second.sqlite")
    with pytest.raises(SourceError, match="this ledger has no record of it"):
        site.start("orders.csv")


@pytest.mark.parametrize("kind", ["duckdb", "delta"])
def test_a_file_or_folder_that_is_restored_moved_or_copied(sqlite_warehouse, tmp_path, kind):
    def at(name):
        (tmp_path / name).mkdir(exist_ok=True)
        return {"duckdb": DuckDBFile, "delta": DeltaLake}[kind](tmp_path / name)

    def load(source, place, **options):
        return sqlite_warehouse.load(source, chunk_size=10, table="t", target=at(place).target, **options)

    def numbers(place):
        return [n for (n,) in at(place).rows("t", "n")]

    load(orders(2), "first")
    shutil.copytree("first", "backup")
    load(orders(2, "next.csv", start=3), "first")
    shutil.rmtree("first")
    shutil.copytree("backup", "first")
    assert not load("next.csv", "first").already_loaded

    Path("first").rename("moved")
    assert load("orders.csv", "moved").already_loaded
    load(orders(3, "next.csv", start=3), "moved")  # only its history tells that the file has grown
    assert numbers("moved") == [1, 2, 3, 4, 5]

    sqlite_warehouse.use_ledger("sqlite:///second.sqlite")
    with pytest.raises(SourceError, match="this ledger has no record of it"):
        load("orders.csv", "backup")


@pytest.mark.parametrize("kind", [DuckDBFile, DeltaLake])
def test_of_two_ledgers_that_begin_together_only_one_lands_a_source(sqlite_warehouse, tmp_path, kind):
    site, place = sqlite_warehouse, kind(tmp_path)
    options = {"table": "t", "target": place.target, "retries": 0}
    second = site.start(numbers_file(2), **options)
    other_file = site.start(numbers_file(1, "next.csv", start=2), **options)
    second_ledger = dict(vars(site))
    site.use_ledger("sqlite:///first.sqlite")
    assert site.load(numbers_file(2), **options).state == "succeeded"
    vars(site).update(second_ledger)
    assert "another ledger has loaded the same source" in site.finish(second).error
    assert site.finish(other_file).state == "succeeded"
    assert place.rows("t") == [(0,), (1,), (2,)]
    assert site.load(numbers_file(2), **options, force=True).state == "succeeded"


def test_deltas_own_restore(sqlite_warehouse, tmp_path):
    lake = DeltaLake(tmp_path / "lake")
    for start in (0, 1):
        sqlite_warehouse.load(numbers_file(1, start=start), table="t", target=lake.target)
    lake.table("t").restore(1)
    sqlite_warehouse.load(numbers_file(1, start=1), table="t", target=lake.target)
    assert lake.rows("t") == [(0,), (1,)]
