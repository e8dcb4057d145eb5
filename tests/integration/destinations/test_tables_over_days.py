"""Tables that imports make, widen and take away again, through the whole of a run."""

import itertools
from pathlib import Path

import pytest
import sqlalchemy as sa

from bridge import UsageError
from bridge.cli.main import main
from tests.columnar import DeltaLake, DuckDBFile
from tests.sites import Site, failure_of

_NUMBERS = itertools.count()


def file_of(text):
    path = Path(f"{next(_NUMBERS)}.csv")
    path.write_text(text)
    return path


@pytest.fixture
def site(database_url, tmp_path):
    with Site("local", tmp_path, database_url=database_url, workers=1) as site:
        yield site


def test_a_widening_import_and_those_before_it_can_be_undone(site, capsys):
    def load(text, **options):
        run = site.schedule(file_of(f"id,amount,day,later\n{text}"), table="t", lineage=True, **options)
        run.wait()
        return run

    def rows():
        found = site.sql("SELECT id, amount, day, later FROM t ORDER BY id")
        return [(id, float(amount), str(day), later) for id, amount, day, later in found]

    load("1,10,2026-01-05,\n2,20,2026-01-05,\n", mode="upsert", key="id")
    runs = [load("1,11,2026-01-06,\n", mode="upsert"), load("3,30,2026-01-07,\n", mode="replace")]
    wider = "3,30.55,2026-01-08 10:30,7\n"
    url = site.settings["database_url"]
    path = file_of(f"id,amount,day,later\n{wider}")
    main(["preview", str(path), "--table", "t", "--mode", "mirror", "--database-url", url])
    previewed = "".join(capsys.readouterr())
    assert "0 of them bad" in previewed
    assert previewed.count(" widens from ") == 3
    runs.append(load(wider, mode="mirror"))
    assert rows() == [(3, 30.55, "2026-01-08 10:30:00", 7)]
    for run in reversed(runs):
        run.undo()
    assert rows() == [(1, 10, "2026-01-05 00:00:00", None), (2, 20, "2026-01-05 00:00:00", None)]


def test_a_first_run_that_lands_nothing_leaves_no_table_and_can_be_resumed(site):
    def exists():
        return sa.inspect(site.database.engine).has_table("t")

    failure_of(site.schedule(file_of("id;note,more\n1;a\n"), table="t", delimiter=","))
    assert not exists()
    run = site.schedule(file_of("n\n1\nx\n"), table="t", types={"n": "bigint"}, atomic=True)
    failure_of(run)
    assert not exists()
    run.resume(max_rejects=1).wait()
    assert site.numbers("t") == [1]


def test_the_same_holds_in_a_target(local, tmp_path):
    url = f"sqlite:///{tmp_path}/target.sqlite"
    there = local.enter_context(Site("local", tmp_path, database_url=url))
    options = {"target": url, "table": "t", "types": {"id": "bigint"}, "atomic": True}
    run = local.schedule(file_of("id,n\n1,1\nx,2\n"), **options)
    failure_of(run)
    assert not sa.inspect(there.database.engine).has_table("t")
    run.resume(max_rejects=1).wait()
    local.schedule(file_of("id,n\n2,1.5\n"), **options).wait()
    assert there.numbers("t") == ["1", "1.5"]


def test_a_table_that_the_user_made_anew_is_the_users(local):
    local.schedule(file_of("n\n1\n"), table="anew").wait()
    local.sql("DROP TABLE anew")
    local.sql("CREATE TABLE anew (n BIGINT)")
    assert "would be rounded" in failure_of(local.schedule(file_of("n\n1.5\n"), table="anew")).error
    assert local.numbers("anew") == []


@pytest.mark.parametrize("kind", [DuckDBFile, DeltaLake])
def test_a_library_leaves_no_table_either(local, kind, tmp_path):
    there = kind(tmp_path)
    run = local.schedule(file_of("n\n1\nx\n"), target=there.target, table="t", types={"n": "bigint"})
    failure_of(run)
    with pytest.raises(Exception, match=r"does not exist|No table version"):
        there.rows("t")
    run.resume(max_rejects=1).wait()
    assert there.rows("t") == [(1,)]


def test_duckdb_widens_and_delta_says_that_it_cannot(local, tmp_path):
    there = DuckDBFile(tmp_path)
    options = {"table": "t", "mode": "upsert", "key": "id"}
    for rows in ("1,10,\n2,20,\n", "2,10.55,7\n"):
        local.schedule(file_of(f"id,amount,later\n{rows}"), target=there.target, **options).wait()
    assert there.rows("t", "id, amount::double, later") == [(1, 10, None), (2, 10.55, 7)]
    with pytest.raises(UsageError, match="takes no new_types='widen'"):
        local.schedule("unread.csv", target=DeltaLake(tmp_path).target, new_types="widen", **options)
