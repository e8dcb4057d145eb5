"""A team's own rule, in the transaction that lands the rows."""

import datetime as dt
import inspect
from decimal import Decimal
from pathlib import Path

import pytest
import sqlalchemy as sa

from bridge import UsageError
from tests.by_hand import ByHandSite
from tests.sites import failure_of

SEEN = []


@pytest.fixture(params=["sqlite", "postgres", "mariadb", "postgres-target"])
def site(request, tmp_path):
    database, _, is_target = request.param.partition("-")
    url = request.getfixturevalue(f"{database}_url")
    with ByHandSite(tmp_path, url) as site:
        if is_target:
            site.settings |= {"database_url": f"sqlite:///{tmp_path}/ledger.sqlite", "target": url}
        amount = "decimal_text" if database == "sqlite" else "numeric(9,2)"
        site.sql(f"CREATE TABLE t (id integer PRIMARY KEY, amount {amount}, day date)")
        site.sql("CREATE TABLE totals (amount numeric(9,2))")
        SEEN.clear()
        yield site


def balanced(report, connection, rows):
    total = connection.scalar(sa.select(sa.func.sum(rows.c.amount)))
    connection.execute(sa.text("INSERT INTO totals VALUES (:total)"), {"total": float(total)})
    debits = connection.execute(sa.select(rows.c.amount, rows.c.day).where(rows.c.amount < 0)).all()
    in_table = connection.scalar(sa.text("SELECT count(*) FROM t"))
    SEEN.append((debits, in_table, report.rows_done, report.rows_inserted, report.rows_rejected))
    assert total == 0 or Path("excused").exists(), "the books do not balance"


def test_a_rule_that_raises_lets_nothing_land_and_its_writes_land_once_with_the_rows(site):
    Path("a.csv").write_text("id,amount,day\n1,5.50,\n2,-4.25,2026-01-05\n3,0,\n")
    run = site.run("a.csv", table="t", before_commit=balanced, retries=2)
    assert "before_commit raised AssertionError: the books do not balance" in failure_of(run).error
    assert [([(Decimal("-4.25"), dt.date(2026, 1, 5))], 3, 3, 3, 0)] == SEEN
    assert site.sql("SELECT id FROM t") == site.sql("SELECT * FROM totals") == []
    Path("excused").touch()
    assert site.resume(run).wait().rows_done == 3
    assert site.run("a.csv", table="t", before_commit=balanced).wait().already_loaded
    assert site.sql("SELECT * FROM totals") == [(Decimal("1.25"),)]


def test_its_rows_lack_rejects_and_deletes(site):
    site.sql("INSERT INTO t VALUES (1, 9, NULL)")
    Path("a.csv").write_text("id,amount\n1,7\n2,x\n3,0\n")
    site.run("a.csv", table="t", before_commit=balanced, max_rejects=2).wait()
    Path("b.csv").write_text("op,id,amount\nD,1,9\nU,3,0\n")
    site.run("b.csv", table="t", before_commit=balanced, mode="upsert", delete_when={"op": "D"}).wait()
    assert SEEN == [([], 2, 1, 1, 2), ([], 1, 2, 0, 0)]


@pytest.mark.parametrize("site", ["postgres"], indirect=True)
def test_money_is_given_as_a_decimal(site):
    site.sql("ALTER TABLE t ALTER amount TYPE money")
    Path("a.csv").write_text("id,amount\n1,4.25\n2,-4.25\n")
    site.run("a.csv", table="t", before_commit=balanced).wait()
    assert SEEN[0][0] == [(Decimal("-4.25"), None)]


def committing(report, connection, rows):
    connection.commit()


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_it_cannot_commit_early_nor_work_where_there_is_no_transaction(site):
    Path("a.csv").write_text("id\n1\n")
    assert "do not commit" in failure_of(site.run("a.csv", table="t", before_commit=committing)).error
    assert site.sql("SELECT id FROM t") == []
    with pytest.raises(UsageError, match="DuckDB takes no before_commit"):
        site.run("a.csv", table="t", before_commit=balanced, target="duckdb:///a.duckdb")
    with pytest.raises(UsageError, match=r"must take \(report, connection, rows\)"):
        site.run("a.csv", table="t", before_commit="builtins:len")


def noting(report, connection, rows):
    connection.execute(
        sa.table("totals", sa.column("amount")).insert().from_select(["amount"], sa.select(rows.c.amount))
    )


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_mended_rejects_do_not_bypass_the_rule(site):
    Path("rules.py").write_text(f"import sqlalchemy as sa\n{inspect.getsource(noting)}")
    Path("a.csv").write_text("id,amount\n1,7\n2,bad\n")
    report = site.fanout(
        "run", "a.csv", "--table=t", "--before-commit=rules:noting", "--max-rejects=1", "--json"
    )
    site.import_mended(report["id"], {'"bad"': '"8"'})
    assert site.sql("SELECT amount FROM totals ORDER BY 1") == [(7,), (8,)]
