"""Files of changes and snapshots, on every warehouse. Each load is compared with its own preview."""

from pathlib import Path

import pytest
import sqlalchemy as sa

from bridge import ImportFailed, SourceError, UsageError
from bridge.client.previewing import Sample, foresee
from bridge.client.request import make_request
from bridge.sources.opening import open_source
from tests.by_hand import ByHandSite
from tests.columnar import DeltaLake, DuckDBFile

OLD = "id,v,at\n1,o,2026-01-05\n2,o,2026-01-05\n3,o,2026-01-05\n"
CHANGES = {"mode": "upsert", "delete_when": {"op": "D"}}
SQL = ["sqlite", "postgres", "mariadb"]


class Shop:
    """A table `t` with three rows, in any warehouse."""

    def __init__(self, site, library):
        self.site, self.library = site, library
        self.options = {"table": "t", "key": "id", "target": library and library.target}
        self.load(OLD, mode="upsert")

    def load(self, text, name="in.csv", **options):
        Path(name).write_text(text)
        options = self.options | options
        request = make_request(2, **self.site.settings, **options)
        self.prospect = foresee(request, Sample(open_source(name, request.reading), 1))
        self.run = self.site.run(name, 2, **options)
        report, forecast = self.run.wait(), self.prospect.forecast
        counts = report.rows_inserted, report.rows_updated, report.rows_deleted, report.rows_skipped
        assert counts == (
            forecast.rows_inserted,
            forecast.rows_updated,
            forecast.rows_deleted,
            forecast.rows_skipped,
        )
        assert report.rows == report.rows_done + report.rows_skipped + report.rows_rejected
        self.warnings = report.warnings
        return counts

    def values(self):
        rows = self.library.rows("t") if self.library else self.site.sql("SELECT * FROM t")
        return {row[0]: row[1] for row in rows}

    def whole(self):
        return self.site.sql("SELECT * FROM t ORDER BY 1")


def open_shop(request, tmp_path):
    library = {"duckdb": DuckDBFile, "delta": DeltaLake}.get(request.param)
    url = request.getfixturevalue("sqlite_url" if library else f"{request.param}_url")
    with ByHandSite(tmp_path, url) as site:
        yield Shop(site, library and library(tmp_path))


@pytest.fixture(params=[*SQL, "duckdb", "delta"])
def shop(request, tmp_path):
    yield from open_shop(request, tmp_path)


@pytest.fixture(params=SQL)
def sql_shop(request, tmp_path):
    yield from open_shop(request, tmp_path)


def test_a_delete_needs_only_its_key_and_a_keys_last_action_wins(shop):
    text = "op,id,v,at\nD,1,,never\n d ,8,,\nD,2,,\nI,2,again,\nU,3,x,\nD,3,,\nI,4,new,\n"
    assert shop.load(text, **CHANGES) == (1, 1, 2, 3)
    assert (shop.values(), shop.warnings) == ({2: "again", 4: "new"}, [])


def test_the_greatest_wins_among_the_sources_rows_and_against_the_tables(shop):
    rows = [
        "D,1,,2026-01-04",  # an older delete
        "U,2,stale,2026-01-01",
        "U,3,first of a tie,2026-01-08",
        "U,3,newest,2026-01-08",
        "U,3,older,2026-01-07",
        "I,4,new,2026-01-06",
        "U,5,undated,",
    ]
    text = "\n".join(["op,id,v,at", *rows, ""])
    assert shop.load(text, order_by="at", max_rejects=1, **CHANGES) == (1, 1, 0, 4)
    assert shop.values() == {1: "o", 2: "o", 3: "newest", 4: "new"}
    assert "order_by requires a value" in next(shop.run.rejects()).reason
    text = "op,id,v,at\nU,1,tie,2026-01-05\nU,2,x,2027-01-01\nD,2,,\nD,3,,2026-01-08\n"
    assert shop.load(text, order_by="at", **CHANGES) == (0, 1, 2, 1)
    assert shop.load("op,id,v,at\nU,2,stale,2020-01-01\nD,9,,\n", order_by="at", **CHANGES) == (1, 0, 0, 1)
    assert shop.load("op,id,v,at\nU,1,stale,2020-01-01\n", order_by="at", **CHANGES) == (0, 0, 0, 1)
    assert shop.values() == {1: "tie", 2: "stale", 4: "new"}


def test_a_mirror_writes_only_changes_and_keeps_the_key_of_a_reject(shop):
    text = "id,v,at\n1,x,never\n2,o,2026-01-05\n4,new,\n"
    assert shop.load(text, mode="mirror", max_rejects=1) == (1, 0, 1, 0)
    assert shop.values() == {1: "o", 2: "o", 4: "new"}
    assert shop.load("id,v\n1,o\n2,O\n4,new\n", mode="mirror") == (0, 1, 0, 0)
    for text, cause in (("id,v\n1,o\nx,o\n", "key of 1 rejected row"), ("id,v\n", "has no rows")):
        with pytest.raises(ImportFailed, match=cause):
            shop.load(text, mode="mirror", max_rejects=1)
        assert cause in shop.prospect.reason
    assert shop.values() == {1: "o", 2: "O", 4: "new"}
    assert shop.load("id,v\n", mode="mirror", allow_empty=True) == (0, 0, 3, 0)


def test_a_mirror_stays_within_its_slice(shop):
    assert shop.load("id,v\n7,a\n8,a\n", mode="mirror", where={"at": "2026-01-06"}) == (2, 0, 0, 0)
    assert shop.load("id,v\n8,b\n", mode="mirror", where={"at": "2026-01-06"}) == (0, 1, 1, 0)
    assert shop.values() == {1: "o", 2: "o", 3: "o", 8: "b"}


def test_each_is_undone_to_the_last_cell(sql_shop):
    shop = sql_shop
    shop.load("id,v,at\n5,o,2026-01-05\n", mode="upsert", lineage=True)
    before = shop.whole()
    loads = [
        (
            "op,id,v,at\nD,1,,\nU,2,n,2026-02-01\nU,3,n,2020-01-01\nI,4,n,2026-02-01\n",
            CHANGES | {"order_by": "at"},
        ),
        ("op,id\nD,5\n", CHANGES),
        ("id,v\n1,o\n2,n\n6,n\n", {"mode": "mirror"}),
    ]
    for text, options in loads:
        inserted, updated, deleted, _ = shop.load(text, lineage=True, **options)
        undone = shop.run.undo()
        assert (undone.rows_removed, undone.rows_restored) == (inserted + updated, updated + deleted)
        assert shop.whole() == before


def test_the_last_row_of_a_key_wins_in_a_mirror_even_if_it_changes_nothing(sql_shop):
    Path("in.csv").write_text("id,v\n1,other\n1,o\n2,o\n2,last\n")
    sql_shop.site.run("in.csv", table="t", mode="mirror").wait()
    assert sql_shop.values() == {1: "o", 2: "last"}


def test_a_mirror_works_on_a_parent_and_never_cascades(sql_shop):
    shop = sql_shop
    shop.site.sql("CREATE TABLE notes (id bigint, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)")
    shop.site.sql("INSERT INTO notes VALUES (1)")
    assert shop.load("id,v\n1,new\n2,o\n", mode="mirror") == (0, 1, 1, 0)
    for text, options in (("id,v\n2,x\n", {"mode": "mirror"}), ("op,id\nD,1\n", CHANGES)):
        with pytest.raises(ImportFailed, match="the table 'notes' refers to them 1 time"):
            shop.load(text, **options)
    assert (shop.values(), shop.site.sql("SELECT * FROM notes")) == ({1: "new", 2: "o"}, [(1,)])


@pytest.mark.parametrize(
    ("sql_shop", "kind"), [("postgres", "inet"), ("mariadb", "inet6")], indirect=["sql_shop"]
)
def test_a_cell_that_only_the_database_refuses_is_a_reject(sql_shop, kind):
    site = sql_shop.site
    site.sql(f"CREATE TABLE hosts (ip {kind} PRIMARY KEY, gateway {kind})")
    site.sql("INSERT INTO hosts VALUES ('::1', NULL), ('::2', '::9')")
    loads = [
        ("ip,gateway\n::1,bad\n::2,::9\n", {"mode": "mirror"}, (1, 0, 1)),
        ("op,ip,gateway\nU,bad,::9\nU,::1,bad\nU,::2,::a\n", CHANGES | {"order_by": "gateway"}, (1, 1, 2)),
    ]
    for text, options, expected in loads:
        Path("hosts.csv").write_text(text)
        report = site.run("hosts.csv", table="hosts", max_rejects=2, **options).wait()
        assert (report.rows_done, report.rows_updated, report.rows_rejected) == expected


def test_a_file_of_deletes_needs_no_required_column_and_a_mirror_restores_a_default(sql_shop):
    shop = sql_shop
    shop.site.sql("CREATE TABLE u (id int PRIMARY KEY, v int NOT NULL, state varchar(9) DEFAULT 'open')")
    shop.site.sql("INSERT INTO u VALUES (1, 1, 'shut'), (2, 1, 'shut'), (3, 1, 'shut')")
    assert shop.load("op,id\nD,3\n", table="u", **CHANGES) == (0, 0, 1, 0)
    with pytest.raises(SourceError, match="requires column 'v'"):
        shop.load("op,id,state\nU,1,open\n", table="u", **CHANGES)
    text = '{"id": 1, "v": 1}\n{"id": 2, "v": 1, "state": "shut"}\n'
    assert shop.load(text, "u.jsonl", table="u", mode="mirror") == (0, 1, 0, 0)
    assert shop.site.sql("SELECT state FROM u ORDER BY id") == [("open",), ("shut",)]


@pytest.mark.parametrize("sql_shop", ["mariadb"], indirect=True)
def test_a_preview_compares_bits_floats_and_the_first_year_as_the_table_does(sql_shop):
    shop = sql_shop
    shop.site.sql("CREATE TABLE u (id int PRIMARY KEY, b bit(1), f float, at datetime)")
    text = "id,b,f,at\n1,1,0.1,0001-01-01 00:00:00\n"
    assert shop.load(text, table="u", mode="upsert", order_by="at") == (1, 0, 0, 0)
    assert shop.load(text + "2,0,0,\n", table="u", mode="mirror") == (1, 0, 0, 0)


@pytest.mark.parametrize("sql_shop", ["mariadb"], indirect=True)
def test_mariadb_does_not_compare_each_row_with_all(sql_shop):
    site, count = sql_shop.site, 1000
    site.sql("CREATE TABLE u (a int, b varchar(700) COLLATE utf8mb4_unicode_ci, v int, PRIMARY KEY (a, b))")
    site.sql(f"INSERT INTO u SELECT 1, seq, 1 FROM seq_1_to_{count}")
    rows = "".join(f"{'DU'[n % 2]},1,{n},{n % 3}\n" for n in range(count // 2, count * 3 // 2))
    Path("u.csv").write_text(f"op,a,b,v\n{rows}")
    reads = []

    def note_reads(connection):
        status = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Handler_read%%'").all()
        reads.append(sum(int(value) for _, value in status))

    sa.event.listen(sa.Engine, "commit", note_reads)
    try:
        for options in ({"mode": "mirror"}, CHANGES, CHANGES | {"order_by": "v"}):
            site.run("u.csv", count, table="u", lineage=True, **options).undo()
    finally:
        sa.event.remove(sa.Engine, "commit", note_reads)
    assert count < max(reads) < count * count / 4


def without_at(row):
    return {"id": row["id"], "v": row["v"].lower()}


def test_a_transform_need_not_pass_the_mark_on_nor_give_every_column(sql_shop):
    shop = sql_shop
    assert shop.load("op,id,v\nD,1,\nU,2,B\n", transform=without_at, **CHANGES) == (0, 1, 1, 0)
    assert shop.load("id,v\n2,B\n3,C\n", transform=without_at, mode="mirror") == (0, 1, 0, 0)
    assert [(v, str(at)) for _, v, at in shop.whole()] == [("b", "2026-01-05"), ("c", "2026-01-05")]


@pytest.mark.parametrize("sql_shop", ["sqlite"], indirect=True)
def test_objects_mark_only_their_deletes_and_a_header_must_have_the_column(sql_shop):
    shop, options = sql_shop, {"mode": "upsert", "delete_when": {"gone": True}}
    assert shop.load('{"id": 1, "gone": true}\n{"id": 2, "v": "b"}\n', "a.jsonl", **options) == (0, 1, 1, 0)
    assert shop.load('{"id": 3, "v": "c"}\n', "b.jsonl", **options) == (0, 1, 0, 0)
    with pytest.raises(SourceError, match="delete_when names 'gone'"):
        shop.load("id,v\n2,x\n", **options)
    with pytest.raises(UsageError, match="order_by is only for mode='upsert'"):
        shop.load("id,v\n2,x\n", mode="mirror", order_by="v")
    assert shop.values() == {2: "b", 3: "c"}


@pytest.mark.parametrize("sql_shop", ["sqlite"], indirect=True)
def test_mended_rejects_of_a_mirror_join_its_rows(sql_shop):
    shop = sql_shop
    shop.load("id,v,at\n1,new,never\n2,o,2026-01-05\n", mode="mirror", max_rejects=1)
    shop.site.import_mended(shop.run.id, {"never": "2026-01-06"})
    assert shop.values() == {1: "new", 2: "o"}


@pytest.mark.parametrize("sql_shop", ["sqlite"], indirect=True)
def test_a_mended_delete_stays_within_its_slice(sql_shop):
    shop = sql_shop
    shop.site.sql("UPDATE t SET v = 'other' WHERE id = 2")
    shop.load("op,id,at\nD,one,\nD,two,\nD,3,\n", **CHANGES, where={"v": "o"}, max_rejects=2)
    shop.site.import_mended(shop.run.id, {"one": "1", "two": "2"})
    assert shop.values() == {2: "other"}


@pytest.mark.parametrize("shop", ["postgres", "mariadb", "duckdb"], indirect=True)
def test_an_enum_orders_by_its_labels(shop):
    run, stage = (shop.library or shop.site).sql, "ENUM ('new', 'paid', 'closed')"
    if shop.site.database.is_postgresql:
        run(f"CREATE TYPE stage AS {stage}")
        stage = "stage"
    run("DROP TABLE t")
    run(f"CREATE TABLE t (id int PRIMARY KEY, v {stage})")
    run("INSERT INTO t VALUES (1, 'closed'), (2, 'paid')")
    shop.load("id,v\n1,paid\n2,closed\n3,closed\n3,new\n", mode="upsert", order_by="v")
    assert shop.values() == dict.fromkeys((1, 2, 3), "closed")


@pytest.mark.parametrize("most_listed", [1, 100])
def test_a_mirror_deletes_any_key_that_the_source_lacks(sql_shop, monkeypatch, most_listed):
    monkeypatch.setattr("bridge.warehouses.sql.rows._MOST_LISTED", most_listed)
    shop = sql_shop
    shop.site.sql("CREATE TABLE names (name varchar(20) UNIQUE)")
    for lacking in (["o'x", "a\\", "50%s", ":b"], ["line\nend", None]):
        with shop.site.database.transaction() as connection:
            names = sa.table("names", sa.column("name"))
            connection.execute(names.insert(), [{"name": name} for name in lacking])
        shop.load("name\nkept\n", table="names", key="name", mode="mirror", force=True)
        assert shop.site.sql("SELECT name FROM names") == [("kept",)]


@pytest.mark.parametrize("sql_shop", ["sqlite"], indirect=True)
def test_sqlite_orders_decimals_by_every_digit(sql_shop):
    shop, long = sql_shop, "9" * 25
    shop.site.sql("DROP TABLE t")
    shop.site.sql("CREATE TABLE t (id int PRIMARY KEY, v decimal_text)")
    rising = ["-10", "-1.25", "-1.2", "0", "0.05", "0.5", "9", "10", f"{long}1", f"{long}2"]
    lower, higher = rising[:-1], rising[1:]
    for values in (lower, higher, lower):
        lines = "".join(f"{n},{value}\n" for n, value in enumerate(values))
        shop.load(f"id,v\n{lines}", mode="upsert", order_by="v", force=True)
    assert list(shop.values().values()) == higher


def test_a_mirror_deletes_by_every_column_of_its_key(sql_shop):
    shop, ids = sql_shop, [f"00000000-0000-4000-8000-00000000000{n}" for n in range(3)]
    for pairs in ([(0, 1), (0, 2), (1, 1), (1, 2), (2, 1)], [(0, 2), (1, 1)]):
        lines = "".join(f"{ids[n]},{line}\n" for n, line in pairs)
        shop.load(f"id,n\n{lines}", table="pairs", key=["id", "n"], mode="mirror", types={"id": "uuid"})
    found = shop.site.sql("SELECT id, n FROM pairs ORDER BY n")
    assert [(str(id), n) for id, n in found] == [(ids[1], 1), (ids[0], 2)]
