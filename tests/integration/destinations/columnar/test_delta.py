import datetime as dt
import json
from pathlib import Path

import deltalake
import pyarrow as pa
import pytest

from bridge import UsageError
from tests.by_hand import ByHandSite
from tests.columnar import DeltaLake


@pytest.fixture
def lake(tmp_path):
    table = pa.table({"n": [1], "shop": ["north"], "tags": [["a"]]})
    deltalake.write_deltalake(tmp_path / "t", table, partition_by="shop")
    return DeltaLake(tmp_path)


def test_one_commit_names_the_import(local, lake):
    rows = [{"n": n, "shop": "south"} for n in range(2, 7)]
    run = local.schedule(rows, 2, table="t", target=lake.target)
    run.wait()
    assert [commit.get("fanout_import_id") for commit in lake.table("t").history()] == [run.id, None]
    assert lake.rows("t", "n, shop, tags") == [(1, "north", ["a"])] + [
        (n, "south", None) for n in range(2, 7)
    ]


def test_a_table_that_cannot_be_loaded_is_refused_before_reading(local, lake):
    def refused(table, message, **options):
        rows = iter([{"n": 2}])
        with pytest.raises(UsageError, match=message):
            local.schedule(rows, table=table, target=lake.target, **options)
        assert list(rows) == [{"n": 2}]

    lake.table("t").alter.add_constraint({"positive": "n > 0"})
    refused("t", "has a CHECK constraint")
    deltalake.write_deltalake("u", pa.table({"n": [1]}), configuration={"delta.columnMapping.mode": "name"})
    refused("u", "has column mapping", new_columns="add")
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["icebergCompatV2"]}
    deltalake.write_deltalake("v", pa.table({"n": [1]}))
    Path(f"v/_delta_log/{1:020}.json").write_text(json.dumps({"protocol": protocol}))
    refused("v", "cannot write the table 'v'.*IcebergCompatV2")


def test_an_added_time_can_be_read_a_length_holds_and_plain_files_are_left_alone(tmp_path, sqlite_url):
    lake = DeltaLake(tmp_path)
    options = {"table": "t", "target": lake.target, "mode": "upsert", "key": "id"}
    Path("a.csv").write_text("id,v\n1,a\n")
    Path("b.csv").write_text("id,v,at\n1,b,2026-01-05 10:00:00\n2,long,\n")
    with ByHandSite(tmp_path, sqlite_url) as site:
        site.run("a.csv", types={"v": "varchar(3)"}, **options).wait()
        assert site.run("b.csv", new_columns="add", max_rejects=1, **options).wait().rows_rejected == 1
        assert lake.rows("t") == [(1, "b", dt.datetime(2026, 1, 5, 10))]
        folder = Path(lake.target.removeprefix("delta+file://"), "plain")
        folder.mkdir()
        (folder / "part-0.parquet").touch()
        with pytest.raises(UsageError, match="is no Delta table"):
            site.run("a.csv", **options | {"table": "plain"})
        (folder / "part-0.parquet").rename(folder / "_SUCCESS")
        assert site.run("a.csv", **options | {"table": "plain"}).wait().rows_inserted == 1
