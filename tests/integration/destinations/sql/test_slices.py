import datetime as dt

import pytest

from bridge import SourceError, UsageError

MONDAY, TUESDAY = {"day": "2026-01-05"}, {"day": dt.date(2026, 1, 6)}


def rows(db):
    return [(n, str(day)) for n, day in db.run("SELECT id, day FROM t ORDER BY id")]


def test_only_the_slice_is_swapped_and_its_missing_column_is_filled(db):
    db.load("id\n1\n2\n", mode="replace", where=MONDAY)
    db.load("id\n3\n4\n", mode="replace", where=TUESDAY)
    assert db.families() == {"id": "integer", "day": "date"}
    assert db.load("id\n5\n", mode="replace", where={"DAY": "2026-01-06"}) == {}
    assert rows(db) == [(1, "2026-01-05"), (2, "2026-01-05"), (5, "2026-01-06")]


def test_a_row_of_another_slice_is_a_reject(db):
    db.run("CREATE TABLE t (id integer, day date)")
    reasons = db.load("id,day\n1,06.01.2026\n2,15.01.2026\n3,\n4,x\n", mode="replace", where=TUESDAY)
    assert reasons[3] == "column 'day': '2026-01-15' is outside the slice '2026-01-06'"
    assert reasons[4] == "column 'day': an empty cell is outside the slice '2026-01-06'"
    assert "'x'" in reasons[5]
    assert rows(db) == [(1, "2026-01-06")]


def test_a_record_without_the_key_is_filled(db):
    db.run("CREATE TABLE t (id integer, day date NOT NULL)")
    records = [{"id": 1}, {"id": 2, **TUESDAY}, {"id": 3, **MONDAY}]
    assert list(db.load(records, mode="replace", where=TUESDAY)) == [3]
    assert rows(db) == [(1, "2026-01-06"), (2, "2026-01-06")]


@pytest.mark.parametrize("text", ["1,a\n", "1,2026-01-06,a\n"])
def test_fields_by_position_may_have_the_column_or_lack_it(sqlite, text):
    sqlite.run("CREATE TABLE t (id integer, day date, v text)")
    assert sqlite.load(text, mode="replace", where=TUESDAY, header_line=0) == {}
    assert sqlite.rows() == [(1, "2026-01-06", "a")]


def test_a_slice_by_several_columns_keeps_its_text_as_text(db):
    db.run("""CREATE TABLE t (id integer, "sh%op:a" varchar(30), n integer)""")
    shop = "o'x' OR 1=1 --%s:b"
    for number, where in enumerate([(shop, 7), (shop, 8), ("south", 7), (shop, "+7")]):
        db.load(f"id\n{number}\n", mode="replace", where=dict(zip(["sh%op:a", "n"], where, strict=True)))
    assert db.rows() == [(1, shop, 8), (2, "south", 7), (3, shop, 7)]


def test_a_source_with_no_good_row_leaves_the_slice_unless_it_may_empty_it(db):
    db.load("id\n1\n", mode="replace", where=MONDAY)
    db.load("id\n2\n", mode="replace", where=TUESDAY)
    db.load("id\n", mode="replace", where=TUESDAY)
    assert "the slice of the table 't' keeps its rows" in db.warnings[0]
    db.load("id,day\n3,2026-01-05\n", mode="replace", where=TUESDAY)
    assert len(rows(db)) == 2
    db.load("id\n", mode="replace", where=TUESDAY, allow_empty=True)
    assert rows(db) == [(1, "2026-01-05")]


def keep_day_of_even(row):
    return row if int(row["id"]) % 2 == 0 else {"id": row["id"]}


def test_what_a_transform_gives_is_held_to_the_slice(sqlite):
    sqlite.run("CREATE TABLE t (id integer, day date)")
    text = "id,day\n1,2026-01-05\n2,2026-01-05\n4,2026-01-06\n"
    options = {"transform": keep_day_of_even, "missing_columns": "refuse"}
    assert list(sqlite.load(text, mode="replace", where=TUESDAY, **options)) == [3]
    assert rows(sqlite) == [(1, "2026-01-06"), (4, "2026-01-06")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": MONDAY, "mode": "append"}, "where is only for .*mode='replace'"),
        ({"where": {"day": None}}, "where gives 'day' no value"),
        ({"where": MONDAY, "constants": TUESDAY}, "name 'day' twice"),
        ({"where": {"dya": 1}}, "where names 'dya', and the table 't' has columns 'id', 'day', 'rate'"),
        ({"where": {"day": "soon"}}, "where does not fit column 'day'"),
        ({"where": {"rate": 1.5}}, "cannot go by the REAL column 'rate'"),
    ],
)
def test_a_slice_that_cannot_be_is_refused(sqlite, options, message):
    sqlite.run("CREATE TABLE t (id integer, day date, rate REAL)")
    with pytest.raises(UsageError, match=message):
        sqlite.observe("id\n1\n", **{"mode": "replace"} | options)


@pytest.mark.parametrize("where", [None, MONDAY])
def test_mended_rejects_do_not_replace_the_rows_that_landed(sqlite, where):
    sqlite.load("id\n1\n", mode="replace", where=where)
    with pytest.raises(SourceError, match=r"is a file of rejects.*append or upsert"):
        sqlite.load("reject_line,reject_reason,id\n3,bad,2\n", mode="replace", where=where)
