import datetime as dt
import json
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

from bridge.core.errors import SourceError, UsageError


def document(value):
    return json.loads(value, parse_float=Decimal) if isinstance(value, str) else value


def test_types_lose_nothing(db):
    long_id, amount = "1234567890123456789012345", "12345678901234567.89"
    text = "id,zip,ages,long,amount,day,at,note,none\n"
    text += f"1,00501,5-14,{long_id},{amount},31.01.2026,2026-01-31T10:00:00.5,NA,\n"
    assert db.load(text + '2,12345,7,1,0.1,01.02.2026,2026-02-01,"",""\n') == {}
    assert list(db.families().values()) == [
        *("integer", "text", "text", "text", "decimal", "date", "timestamp", "text", "text")
    ]
    first, second = db.rows()
    assert first[:4] == (1, "00501", "5-14", long_id)
    assert (Decimal(first[4]), Decimal(second[4])) == (Decimal(amount), Decimal("0.1"))
    assert [str(first[5]), str(second[5])] == ["2026-01-31", "2026-02-01"]
    assert dt.datetime.fromisoformat(str(first[6])) == dt.datetime(2026, 1, 31, 10, 0, 0, 500000)
    assert (first[7:], second[7:]) == (("NA", None), (None, None))
    assert db.warnings == []
    assert db.decisions["table_columns"]["day"]["date_order"] == "dmy"


def test_an_instant_is_kept_today_and_tomorrow(db):
    for text in (
        "id,at\n1,2026-01-31T15:30:00+05:30\n",
        "id,at\n2,2026-01-31 05:00:00-0500\n3,2026-01-31T10:00Z\n",
    ):
        assert db.load(text) == {}
    moments = [dt.datetime.fromisoformat(str(at)) for _, at in db.rows()]
    assert [at if at.tzinfo else at.replace(tzinfo=dt.UTC) for at in moments] == [
        dt.datetime(2026, 1, 31, 10, tzinfo=dt.UTC)
    ] * 3


def test_an_offset_with_seconds_is_the_same_instant(sqlite):
    sqlite.load([{"at": dt.datetime(1880, 1, 1, 1, tzinfo=dt.timezone(dt.timedelta(seconds=1172)))}])
    assert sqlite.rows() == [("1880-01-01 00:40:28+00:00",)]


def test_a_refusal_creates_nothing(db):
    with pytest.raises(SourceError, match="date_order"):
        db.load("id,day\n1,01/02/2026\n", atomic=True)
    with pytest.raises(UsageError, match="types names 'nope'"):
        db.load("id,a\n1,x\n", types={"nope": "text"})
    assert db.table() is None


def test_types_override_and_are_quiet_the_next_day(db):
    types = {"ID": "text", "amount": "numeric(6,2)", "ok": "boolean"}
    assert db.load("id,amount,ok\n1,1.25,yes\n2,1.255,no\n", types=types).keys() == {3}
    assert db.families() == {"id": "text", "amount": "decimal", "ok": "boolean"}
    db.load("id,amount,ok\n3,2,no\n", types=types)
    assert db.warnings == []
    db.load("id,amount,ok\n3,2,no\n", types={"id": "bigint"})
    assert "types is only for a new table" in db.warnings[0]


def test_a_source_with_no_rows_makes_no_table(db):
    db.load("a,b\n", types={"b": "date"}, constants={"c": 1}, lineage=True)
    assert (db.table(), db.warnings) == (None, ["the table 't' was not created, as no row would land in it"])
    db.load([], "u", mode="replace")
    assert db.table("u") is None


@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_names_are_only_names(db, mode):
    table = "a.b %s :c'; DROP TABLE x; --"
    names = ["%(x)s", ":y ?", 'q"r`s', "$1", "select", "ä" * 40 + "1", "ä" * 40 + "2", "n", "N", "xmin", "😀"]
    rows = [{name: f"{row}{column}" for column, name in enumerate(names)} for row in "ab"]
    options = {"mode": mode} | ({"key": names[0]} if mode == "upsert" else {})
    for row in rows:
        assert db.load([row], table, **options) == {}
        assert db.warnings == []
    assert db.rows(table) == [tuple(row.values()) for row in rows[mode == "replace" :]]
    assert list(db.families(table))[:5] == names[:5]


def test_a_table_that_another_import_made_meanwhile_rules(db):
    observed = db.observe('id,amount\n1,"1,5"\n2,"1.234"\n')
    db.run("CREATE TABLE t (amount numeric(8,2), id integer)")
    assert db.load_chunks(db.prepare(*observed)) == []
    assert [(float(amount), id) for amount, id in db.rows()] == [(1.5, 1), (1234, 2)]


def test_uneven_json(db):
    lines = [
        '{"id": 1, "price": 0.10, "zip": "123"}',
        '{"id": 2, "price": 12345678901234567.89, "tags": ["a", 1.10]}',
        '{"id": 3, "zip": "", "tags": "plain"}',
        '{"id": 4, "big": 1234567890123456789012345, "ok": true}',
        "[1, 2]",
        '{"id": 5, "zip": "\\ud800"}',
    ]
    reasons = db.load("\n".join(lines), suffix=".jsonl")
    assert reasons[5] == "the row has a list of 2, not named cells"
    assert "not valid Unicode" in reasons[6]
    assert db.families() == {
        "id": "integer", "price": "decimal", "zip": "text", "tags": "json", "big": "decimal", "ok": "boolean",
    }  # fmt: skip
    rows = db.rows()
    assert [Decimal(row[1]) for row in rows[:2]] == [Decimal("0.1"), Decimal("12345678901234567.89")]
    assert [row[2] for row in rows] == ["123", None, "", None]
    assert db.texts("tags") == [None, '["a", 1.10]', '"plain"', None]
    assert (Decimal(rows[3][4]), rows[3][5]) == (1234567890123456789012345, True)


def test_python_values(db):
    key = uuid.UUID(int=5)
    row = {"id": 1, "f": 0.1 + 0.2, "d": Decimal("1.234"), "b": b"\0\xff", "u": key, "huge": 10**70}
    row |= {
        "day": dt.date(2026, 1, 2),
        "doc": {"at": dt.date(2026, 1, 2), "n": (1, None)},
        7: dt.timedelta(1.5),
    }
    assert db.load([row]) == {}
    ((_, f, d, b, u, huge, day, doc, span),) = db.rows()
    assert (f, Decimal(d), b, str(u), int(huge)) == (0.1 + 0.2, Decimal("1.234"), b"\0\xff", str(key), 10**70)
    assert (str(day), document(doc), span) == (
        "2026-01-02",
        {"at": "2026-01-02", "n": [1, None]},
        "PT129600S",
    )


def test_arrow_types(db):
    nanoseconds = pa.array([1_000_000_001, None], pa.timestamp("ns"))
    columns = {
        "id": pa.array([1, 2], pa.int8()),
        "big": pa.array([2**64 - 1, None], pa.uint64()),
        "money": pa.array([Decimal("0.00000001"), None], pa.decimal128(20, 10)),
        "f": pa.array([0.1, None], pa.float32()),
        "b": pa.array([b"\0\xff", None]),
        "code": pa.array(["00501", ""]).dictionary_encode(),
        "ns": nanoseconds,
        "us": pa.array([1_000_000_000, None], pa.timestamp("ns")),
        "doc": pa.StructArray.from_arrays([nanoseconds, pa.array([[1, 2], None])], ["at", "list"]),
        "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
        "clock": pa.array([dt.time(1, 2, 3), None]),
        "nothing": pa.nulls(2),
    }
    assert db.load(pa.table(columns), chunk_size=1) == {}
    first, second = (dict(zip(columns, row, strict=True)) for row in db.rows())
    assert (int(first["big"]), Decimal(first["money"]), first["f"]) == (2**64 - 1, Decimal("1e-8"), 0.1)
    assert (first["b"], first["code"], first["ns"]) == (b"\0\xff", "00501", "1970-01-01 00:00:01.000000001")
    assert (str(first["us"]), str(first["clock"]).zfill(8)) == ("1970-01-01 00:00:01", "01:02:03")
    assert document(first["doc"]) == {"at": "1970-01-01 00:00:01.000000001", "list": [1, 2]}
    assert document(first["map"]) == {"k": 1}
    assert document(second.pop("doc")) == {"at": None, "list": None}
    assert {name: value for name, value in second.items() if value is not None} == {"id": 2, "code": ""}


def test_lines_and_single_values(db):
    db.load("007\nb, c\n", suffix=".txt")
    assert (db.families(), db.rows()) == ({"line": "text"}, [("007",), ("b, c",)])
    db.load([2, 1], "u")
    assert (db.families("u"), db.rows("u")) == ({"value": "integer"}, [(1,), (2,)])


def test_lists_need_a_table(db):
    with pytest.raises(SourceError, match="create it first, or give dicts"):
        db.load([(1, "a")])


@pytest.mark.parametrize("second", ['{"b": 4, "a": 3}', '{"a": 3, "b": 4}', '{"a": 3, "b": 4, "c": null}'])
def test_json_cells_go_by_their_keys_and_not_their_order(db, second):
    assert db.load(f'{{"a": 1, "b": 2}}\n{second}\n', suffix=".jsonl") == {}
    assert [tuple(row[:2]) for row in db.rows()] == [(1, 2), (3, 4)]
