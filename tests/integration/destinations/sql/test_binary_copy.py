"""Binary COPY gives the table what the server would have read from the text."""

import random

import pyarrow as pa
import pytest

from bridge.tables.batch import Batch, counting
from bridge.tables.columns import Column
from bridge.warehouses.postgresql.copy import copy_binary

pick = random.Random(1)


def decimals(digits, scale):
    numbers = [0, 1, 10**digits - 1, *(10**n for n in range(digits))]
    numbers += [pick.randrange(10 ** pick.randint(1, digits)) for _ in range(200)]
    texts = [f"{number:0{scale + 1}}" for number in numbers]
    return [
        f"{sign}{text[:-scale]}.{text[-scale:]}" if scale else sign + text
        for text in texts
        for sign in ("", "-")
    ]


def binary(sql, cells):
    data = pa.RecordBatch.from_pydict({"v": pa.array(cells, pa.string())})
    return copy_binary(Batch([Column("v", sql)], data, counting(len(cells))))


CELLS = [
    ("smallint", ["-32768", "0", "32767"]),
    ("integer", ["-2147483648", "2147483647"]),
    ("bigint", [str(-(2**63)), str(2**63 - 1)]),
    ("real", ["nan", "inf", "-inf", "-0.0", "1e-45", *(repr(pick.uniform(-9, 9)) for _ in range(200))]),
    ("double precision", ["5e-324", "1.7976931348623157e+308", *(repr(pick.random()) for _ in range(200))]),
    *(
        (f"numeric({p},{s})", decimals(p, s))
        for p, s in [(1, 0), (12, 2), (5, 5), (38, 0), (38, 37), (38, 9)]
    ),
    ("numeric(12,2)", ["1", "1.5", "-0"]),
    *(("numeric", decimals(30, scale)) for scale in (0, 1, 4, 13)),
    ("numeric", []),
    ("boolean", ["0", "1"]),
    ("date", ["0001-01-01", "1999-12-31", "2024-02-29", "9999-12-31"]),
    ("timestamp(3) without time zone", ["0001-01-01 00:00:00", "1969-12-31 23:59:59.999"]),
    ("timestamp with time zone", ["9999-12-31 23:59:59.999999+00:00", "2026-01-01 00:00:00-0530"]),
    ("text", ["", "\\N", 'a\t"é\n😀']),
    ("character(3)", ["a", "abc"]),
    ("character varying(3)", ["a ", "ééé"]),
    ("json", ['{"a":  1.50}']),
]


def test_each_type_comes_out_as_from_its_text(postgres, monkeypatch):
    monkeypatch.setattr("bridge.warehouses.postgresql.copy._ROWS_IN_PIECE", 3)
    for sql, texts in CELLS:
        cells = [*texts, None] * 3  # so that pieces begin in the middle of Arrow's buffers
        with postgres.database.transaction() as connection:
            driver = connection.connection.driver_connection
            driver.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (id serial, v {sql})")
            with driver.cursor().copy("COPY t (v) FROM STDIN (FORMAT binary)") as copy:
                copy.write(b"".join(binary(sql, cells)))
            read = driver.execute(f"SELECT v::{sql}::text FROM unnest(%s::text[]) v", [cells]).fetchall()
            assert driver.execute("SELECT v::text FROM t ORDER BY id").fetchall() == read, sql


@pytest.mark.parametrize(
    ("sql", "cells"),
    [
        ("numeric", ["1.5", "1.50"]),
        ("numeric", ["1", "1.5"]),
        ("numeric", ["9" * 39]),
        ("numeric(50,2)", ["1.5"]),
        ("numeric(5,-2)", ["100"]),
        ("timestamp with time zone", ["2026-01-01 00:00:00+00:00", "2026-01-01 00:00:00"]),
        ("integer[]", ["{1}"]),
    ],
)
def test_what_arrow_cannot_hold_exactly_goes_as_text(sql, cells):
    assert binary(sql, cells) is None


def test_a_row_that_a_trigger_refuses_is_found_in_a_few_tries(postgres):
    postgres.run("CREATE TABLE t (n integer); CREATE SEQUENCE tries")
    postgres.run(
        """CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF new.n = 7777 THEN PERFORM nextval('tries'); RAISE 'unlucky'; END IF; RETURN new; END $$;
        CREATE TRIGGER judge BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION judge()"""
    )
    planned = postgres.plan("n\n" + "".join(f"{n}\n" for n in range(10_000)), chunk_size=10_000)
    assert [(reject.line, reject.reason) for reject in postgres.load_chunks(planned)] == [(7779, "unlucky")]
    with postgres.database.transaction() as connection:
        found = connection.exec_driver_sql("SELECT count(*), (SELECT last_value FROM tries) FROM t").one()
    assert found == (9999, 3)
