import contextlib
import dataclasses
import datetime as dt
import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from bridge.core.function_versions import version_of
from bridge.sketches.hashing import Shaping, hash_rows
from bridge.sketches.row_hashes import RowHashes
from bridge.sketches.sketch import Sketch, count_shared
from bridge.sketches.spelling import Speller
from bridge.sources.json_files.flat import LEAST_ROWS
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions

# Each line is one value, and differs from every other line's.
VALUES = [
    ["7", "007", "7.0", "7.", "+7", " 7 ", "7,00"],
    ["70", "70.00"],
    ["-7", "-7.0"],
    ["0", "0.00", "000"],
    ["1.5", "1.50", "01.5", "1,5"],
    ["1.05", "1,050000"],
    ["0.5", ".5", "0,50"],
    ["1500", "1,500", "1,500.00"],
    ["1"],
    ["true", "TRUE", "True"],
    ["2026-01-05", "1/5/2026", "01/05/26", "05.01.2026", "2026/1/5", "5-Jan-26", "2026-01-05 00:00:00"],
    ["2026-05-01", "5/1/2026"],
    ["2026-01-25", "25/01/2026", "1/25/2026"],
    ["2026-01-05T14:30:00", "2026-01-05 14:30:00.000", "1/5/2026 14:30", "1/5/2026 2:30:00 PM"],
    ["2026-01-05T14:30:01Z", "2026-01-05 16:30:01+02:00", "2026-01-05T09:30:01-0500"],
    ["2026-01-05T14:30:00.5", "2026-01-05 14:30:00.500000"],
    ["09:05:00", "9:05", "9:05 am"],
    *([text] for text in ["10.0.0.1", "10.0.0.10", "v1.1", "v1.10", "0a", "a", "A", ".", "+", " ", "é"]),
    *([text] for text in ["2026-02-30", "2026-02-31", "1/Foo/2026", "1.5-1", "1.5-10", "1:2:3"]),
]


def respelt(cells):
    return Speller(day_first=False).respell(pa.array(cells)).to_pylist()


def test_a_value_has_one_spelling_whatever_else_is_in_its_column():
    cells = [cell for spellings in VALUES for cell in spellings]
    together = dict(zip(cells, respelt([None, *cells])[1:], strict=True))
    assert {cell: respelt([cell])[0] for cell in cells} == together
    assert [spellings for spellings in VALUES if len({together[cell] for cell in spellings}) > 1] == []
    assert len(set(together.values())) == len(VALUES)


def sketch_of(source, size=400, shaping=None):
    with contextlib.closing(RowHashes(shaping or Shaping(), day_first=False)) as hashes:
        for rows in open_source(source, ReadOptions()).read():
            hashes.add(rows)
        hashes.flush()
        return hashes.sketch(range(len(hashes)), size)


ROWS = [
    {"id": 1, "Paid On": dt.date(2026, 1, 5), "amount": Decimal("1.50"), "note": None},
    {"id": 2, "Paid On": dt.date(2026, 1, 25), "amount": Decimal("20.00"), "note": "é,"},
]
STORED_DIGEST = 7137501581434054106  # ledgers hold such hashes
FORMS = {
    "a.csv": 'id,Paid On,amount,note\n1,2026-01-05,1.50,\n2,2026-01-25,20.00,"é,"\n',
    "b.csv": "\ufeffnote;amount;paid_on;ID;\r\né,;20;25.01.2026;002;\r\n;1,5;05.01.2026;001;",
    "c.jsonl": '{"id": 1, "Paid On": "2026-01-05", "amount": 1.5}\n'
    '{"note": "\\u00e9,", "id": 2, "Paid On": "2026-01-25", "amount": 20}\n',
}


def test_rows_have_one_digest_in_every_format_and_it_never_changes(tmp_path):
    for name, text in FORMS.items():
        (tmp_path / name).write_bytes(text.encode())
    sources = [*FORMS, ROWS, pa.Table.from_pylist(ROWS)]
    assert {sketch_of(source).digest for source in sources} == {STORED_DIGEST}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([{"debit": 5}, {"credit": 6}], [{"debit": 6}, {"credit": 5}]),
        ([{"a": 1, "b": 2}], [{"a": 2, "b": 1}]),
        ([{"a": "xy", "b": "z"}], [{"a": "x", "b": "yz"}]),
        ([{"a": 0, "b": 1}], [{"a": None, "b": 1}]),
        ([1, 1, 2], [1, 2, 2]),
        ([{"a": [1, {"b": "\ud800"}]}], [{"a": [1, {"b": "\ud801"}]}]),
        (pa.table({"a": [b"\xff"], "b": [[1]]}), pa.table({"a": [b"\xff"], "b": [[2]]})),
    ],
)
def test_other_rows_have_another_digest(one, other):
    assert sketch_of(one).digest != sketch_of(other).digest


def test_a_row_is_hashed_with_its_new_names_and_its_constants():
    shaping = Shaping(rename={"m": "n"}, constants={"shop": "north"}, slice={"day": "2026-01-05", "n": "9"})
    assert sketch_of([{"M": 1}], shaping=shaping) == sketch_of([{"n": 1, "shop": "north", "day": "1/5/26"}])


def test_a_row_has_the_same_hash_among_rows_with_keys_of_their_own():
    shaping = Shaping(constants={"shop": "north"})
    sparse = sketch_of([*ROWS, *({f"key {n}": n} for n in range(300))], shaping=shaping)
    assert sketch_of(ROWS, shaping=shaping).sample.keys() < sparse.sample.keys()
    assert len(sparse.sample) == 302


def numbers(cells):
    return pa.table({"n": list(cells)})


def test_small_sources_are_compared_exactly_with_their_repeated_rows():
    old = sketch_of(numbers([1] * 900 + [2, 3]))
    assert count_shared(sketch_of(numbers([1] * 5 + [2, 2, 4])), old) == 6


@pytest.mark.parametrize("shared", [0, 30_000, 70_000, 100_000])
def test_large_sources_are_compared_by_their_samples(shared):
    old = Sketch.decode(sketch_of(numbers(range(100_000))).encode())
    cells = list(range(100_000 - shared, 200_000 - shared))
    random.Random(0).shuffle(cells)
    new = sketch_of(numbers(cells), size=4000)
    assert count_shared(new, old) == pytest.approx(shared, rel=0.2)
    assert new.has_rows_of(old) == (shared == 100_000)


def test_a_function_is_edited_only_with_what_it_uses(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def version(rate, other, comment=""):
        text = f"RATE = {rate}\ndef scale(n): return n * RATE\ndef f(row): return scale(row) {comment}\n"
        (tmp_path / "edited.py").write_text(f"{text}def other(): return {other}\n")
        return version_of("edited:f")

    assert version(1, 1) == version(1, 2, "# a note") != version(2, 1)
    assert version_of("no_such.module:f") is None


def test_objects_hash_alike_whether_arrow_or_python_parses_them():
    lines = [f'{{"id": {n}, "amount": {n}.50, "ok": true, "note": null}}' for n in range(99)]
    Path("rows.jsonl").write_text("\n".join(lines))
    rows = max(open_source("rows.jsonl", ReadOptions()).read(), key=len)
    assert len(rows) >= LEAST_ROWS
    unparsed = dataclasses.replace(rows.slice(0, 9), cells=None)
    together, few = (hash_rows(some, Shaping(), Speller(day_first=False))[0] for some in (rows, unparsed))
    assert together[:9] == few
