"""JSON in other layouts than a value to a line, and the fast path for flat objects."""

import dataclasses
import gzip
import json
import random

import pytest

from bridge.core import chunk_format
from bridge.sources.chunking import cut
from bridge.sources.json_files import flat
from bridge.sources.json_files.mongodb import without_mongodb_forms
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from tests.unit.sources.reading import buffers, read_file, refusal, write

ROWS = [{"id": 1.5e10, "name": 'a"},\n{é'}, {"id": 12345678901234567890, "name": None, "tags": [{}]}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
@pytest.mark.parametrize(
    ("content", "places"),
    [
        (json.dumps(ROWS), [1, 2]),
        ("\ufeff" + json.dumps(ROWS, indent=2).replace("\n", "\r\n"), [2, 6]),
        (f"[{LINES[0]},\n{LINES[1]}]\n", [1, 2]),
        ("".join(LINES), [1, 2]),
        ("\n".join(json.dumps(row, indent=1) for row in ROWS), [1, 5]),
        ("\n\n".join(LINES), [1, 3]),
    ],
    ids=["array", "indented array", "array of lines", "no line ends", "indented objects", "lines"],
)
def test_any_layout_gives_the_rows(content, places, name, each_path):
    result = read_file(content, name)
    assert (result.rows, result.places, result.rejects, result.warnings) == (ROWS, places, [], [])


@pytest.mark.parametrize(
    ("content", "rows"),
    [("[]", []), ("", []), ("[1, 2.5]", [1, 2.5]), ("[[1], [2]]", [[1], [2]]), ("[1]\n[2]\n", [[1], [2]])],
)
def test_values_that_are_no_objects(content, rows, each_path):
    assert read_file(content, "in.json").rows == rows


def test_a_bad_item_and_a_broken_first_line_are_rejects():
    for content in ('[{"a": NaN},\n{"a": 1}]', '{"a": \n{"a": 1}\n'):
        result = read_file(content, "in.json")
        assert (result.rows, [reject.line for reject in result.rejects]) == ([{"a": 1}], [1])


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ('[{"a": 1},\n{"a": 2}', {}, "line 2: the JSON array never ends"),
        ('[{"a": 1},\n{"a": "x', {}, "line 2: the JSON ends in the middle"),
        ('[{"a": 1}\n{"a": 2}]', {}, "line 2: not valid JSON"),
        ('[{"a": 1},\n{"a": x}]', {}, "line 2: not valid JSON"),
        ('// Orders\n[\n{"a": 1}\n]', {}, "line 1: not valid JSON"),
        (b'[{"a": 1},\n{"a": "\xeb"}]', {}, "line 2: byte 0xEB"),
        ('[{"a": 1},\n{"a": "%s"}]' % ("x" * 99), {"max_row_bytes": 50}, "line 2: this row's bytes"),
        ('[{"a": [[1]]}]', {"max_json_depth": 2}, "--max-json-depth"),
        ('[{},\n{"a":' + "[" * 5000, {}, "--max-json-depth"),
    ],
    ids=range(9),
)
def test_broken_json_is_refused_with_its_line(content, options, cause, each_path):
    assert cause in refusal(write(content, "in.json"), **options)


@pytest.mark.parametrize("content", [json.dumps(ROWS * 999), "".join(LINES * 999)], ids=["array", "objects"])
def test_the_row_limit_is_for_a_value_and_not_for_the_line(content):
    assert len(read_file(content, "in.json", max_row_bytes=500).rows) == 1998


def test_an_endless_value_is_refused_without_reading_on():
    endless = gzip.compress(b'[{"a": "') + gzip.compress(b"x" * 2**20) * 5000
    assert "--max-row-bytes" in refusal(write(endless, "in.json.gz"), max_row_bytes=2**20)


def test_one_object_around_the_rows_is_named():
    content = json.dumps({"count": 2, "data": ROWS})
    assert "whose 'data' holds a list" in read_file(content, "in.json").source.misreadings[0]
    assert read_file(content, "in.json", format="jsonl").warnings == []
    assert read_file(content, "in.json", table_columns=["count", "data"]).warnings == []
    assert read_file(f"[{content}]", "in.json").warnings == []
    long = '{"data": [\n' + ",\n".join(LINES * 999) + "]}"
    assert "whose 'data' holds a list" in read_file(long, "in.json").source.misreadings[0]


@pytest.mark.parametrize(
    ("form", "plain"),
    [
        ({"$oid": "65a0"}, '"65a0"'),
        ({"$date": "2026-01-05T10:00:00Z"}, '"2026-01-05T10:00:00Z"'),
        ({"$date": {"$numberLong": "-1500"}}, '"1969-12-31T23:59:58.500000+00:00"'),
        ({"$date": 0}, '"1970-01-01T00:00:00+00:00"'),
        ({"$numberLong": "9007199254740993"}, "9007199254740993"),
        ({"$numberDecimal": "1.50"}, "1.50"),
        ({"$numberDouble": "NaN"}, '"NaN"'),
        ({"$numberInt": "1, 2"}, None),
        ({"$oid": "65a0", "more": 1}, None),
        ('{"$oid": "65a0"}', None),
    ],
    ids=str,
)
def test_mongodbs_forms(form, plain):
    assert without_mongodb_forms(json.dumps({"v": form})) == f'{{"v": {plain or json.dumps(form)}}}'


ODD_LINES = [
    *(
        "",
        "{}",
        "[1]",
        '{"n": 1}{"n": 2}',
        '{"s": "x}',
        '{"}',
        '{"n": 1, "n": 2}',
        '{"n": NaN}',
        '{"n": -Infinity}',
    ),
    *(
        '{"n": Inf}',
        '{"n": 01}',
        '{"n": 1e999}',
        f'{{"n": {"1" * 5000}}}',
        '{"n": "1"}',
        '{"n": 1,}',
        '{"new": 1}',
    ),
    *(
        '{"s": "\\ud800"}',
        '{"s": "\\udc00"}',
        '{"s": "\t"}',
        '{"s": {"a": 1}}',
        '{"\\u006e": 1}',
        '{"s": "\0"}',
    ),
]


def test_the_fast_path_changes_no_row_reject_or_line(monkeypatch):
    pick, taken = random.Random(3), []
    parse = flat.parse_flat
    for odd in ['{"s": null}', *ODD_LINES]:
        lines = [json.dumps({"n": pick.random(), "s": pick.choice(["é\n", '{"n": 5}'])}) for _ in range(80)]
        lines.insert(70, odd)
        monkeypatch.setattr("bridge.sources.json_files.reader.parse_flat", lambda lines: None)
        slow = read_file("\n".join(lines), "in.jsonl")
        monkeypatch.setattr(
            "bridge.sources.json_files.reader.parse_flat",
            lambda lines: taken.append(parse(lines)) or taken[-1],
        )
        fast = read_file("\n".join(lines), "in.jsonl")
        assert (fast.rows, fast.places, fast.rejects) == (slow.rows, slow.places, slow.rejects), odd
    assert taken[0]


def staged(rows, size):
    path = write("".join(json.dumps(row) + "\n" for row in rows), "in.jsonl")
    with buffers(2**14, 2**14):
        chunks = list(cut(open_source(path, ReadOptions(), None).read(), size, ReadOptions()))
    return [chunk_format.decode(chunk_format.encode(chunk)) for chunk in chunks]


def test_a_staged_chunk_has_the_cells_that_parsing_it_again_would_give():
    rows = [{"n": n / 4, "s": [None, "", "é"][n % 3], "ok": n % 2 == 0} for n in range(2000)]
    chunks = staged(rows, 700)
    assert chunks[0].cells is not None
    for chunk in chunks:
        assert flat.flat_columns(chunk) == flat.flat_columns(dataclasses.replace(chunk, cells=None))


def test_a_chunk_keeps_no_cells_where_its_blocks_disagree_on_a_type():
    rows = [{"n": n} for n in range(3000)] + [{"n": str(n)} for n in range(3000)]
    [chunk] = staged(rows, 6000)
    assert (chunk.cells, chunk.to_list()) == (None, rows)


def test_a_chunk_keeps_no_cells_that_are_mostly_empty():
    [chunk] = staged([{f"k{n % 60}": 1} for n in range(500)], 500)
    assert chunk.cells is None
    assert len(flat.flat_columns(chunk)) == 60
