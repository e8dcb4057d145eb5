"""What the readers and a table do together: finding the header, partition folders, and JSON's values."""

import json
import random
from pathlib import Path

import pytest

import bridge
from bridge.sources.json_files import flat
from tests.unit.sources.reading import write


def test_the_tables_names_find_the_header_on_a_quiet_day(sqlite, sqlite_url):
    sqlite.run("CREATE TABLE t (id integer, email text, shop text)")
    options = {
        "table": "t",
        "database_url": sqlite_url,
        "rename": {"Mail": "email"},
        "constants": {"shop": "n"},
    }
    for rows in ("", "1,a\n"):
        path = write(f"Report,Daily\nRun on,Monday\nID,Mail\n{rows}")
        assert bridge.schedule_tasks(path, **options).wait().decisions["header_line"] == 3
    assert sqlite.rows() == [(1, "a", "n")]


def test_the_same_bytes_in_two_partitions_are_other_rows(sqlite, sqlite_url):
    sqlite.run("CREATE TABLE t (id integer, day date)")
    for day in (5, 6, 7):
        Path(f"lake/day=2026-01-0{day}").mkdir(parents=True)
        write("id\n1\n", f"lake/day=2026-01-0{day}/part-0.csv")
    for source in (bridge.files("lake", glob="*[56]/*.csv"), "lake/day=2026-01-07/part-0.csv"):
        bridge.schedule_tasks(source, table="t", database_url=sqlite_url).wait()
    assert sorted(sqlite.texts("day")) == ["2026-01-05", "2026-01-06", "2026-01-07"]


def test_zeros_that_fill_a_fixed_width_are_no_loss_to_a_number(sqlite, sqlite_url):
    sqlite.run("CREATE TABLE t (id integer, zip text)")
    path = write("000100501\n000210115\n", "in.txt")
    bridge.schedule_tasks(path, table="t", widths="id=4,zip=5", database_url=sqlite_url).wait()
    assert sqlite.rows() == [(1, "00501"), (2, "10115")]


def test_mongodbs_forms_land_as_values(sqlite):
    sqlite.run("CREATE TABLE t (_id text, n integer, day date)")
    row = {"_id": {"$oid": "65a0"}, "n": {"$numberLong": "7"}, "day": {"$date": "2026-01-05"}}
    assert sqlite.load(Path(write(json.dumps(row), "in.json"))) == {}
    assert sqlite.rows() == [("65a0", 7, "2026-01-05")]


VALUES = {
    "number": ["1", "-0", "1.50", "1e2", "12345678901234567890", "0.1234567890123456789", "null"],
    "whole": ["7", "0", "-0", "9007199254740993", "null"],
    "text": ['"a\\n\\"é"', '""', '"NA"', '" NA"', '"2026-01-31"', '"1,5"', '"7"', '"\\u0000"', "null"],
    "flag": ["true", "false", "null"],
}


@pytest.mark.parametrize("column", [None, "text", "integer DEFAULT 5", "numeric", "date", "boolean", "jsonb"])
@pytest.mark.parametrize("options", [{}, {"nulls": ["NA", "7"], "decimal": ","}], ids=["plain", "options"])
def test_flat_json_lands_alike_through_arrow_and_through_python(postgres, column, options, monkeypatch):
    pick, lines = random.Random(5), []
    for number in range(80):
        pairs = [f'"{name}": {pick.choice(values)}' for name, values in VALUES.items() if pick.random() < 0.9]
        lines.append("{" + ",".join([f'"id":{number}', *pairs]) + "}")
    path, outcomes = Path(write("\n".join(lines), "in.jsonl")), []
    for least_rows in (flat.LEAST_ROWS, 100):
        monkeypatch.setattr(flat, "LEAST_ROWS", least_rows)
        postgres.run("DROP TABLE IF EXISTS t")
        if column:
            postgres.run(f"CREATE TABLE t (id integer, {', '.join(f'{name} {column}' for name in VALUES)})")
        *_, [chunk] = postgres.observe(path, chunk_size=100, **options)
        assert bool(flat.flat_columns(chunk)) == (least_rows < 100)
        reasons = postgres.load(path, chunk_size=100, **options)
        outcomes.append((reasons, sorted(map(repr, postgres.rows())), postgres.decisions, postgres.warnings))
    assert outcomes[0] == outcomes[1]
