import random

import pyarrow as pa
import pytest

from bridge.core import chunk_format
from bridge.core.rows import Kind, Rows

TEXTS = ["", "a", "é", "\0", "line\nbreak", "🙂" * 300]
CELLS = [
    (pa.string(), TEXTS),
    (pa.string(), [""]),
    (pa.string(), [*TEXTS, None]),
    (pa.large_string(), TEXTS),
    (pa.binary(), [b"", b"\xff"]),
    (pa.int32(), [0, 3, -1]),
    (pa.list_(pa.string()), [[], TEXTS, None]),
    (pa.dictionary(pa.int32(), pa.string()), TEXTS),
]


def column(draw, length):
    """In pieces that are slices of longer arrays, as where a chunk spans two blocks of a file."""
    kind, cells = draw.choice(CELLS)
    whole, border = pa.array(draw.choices(cells, k=length + 2), kind), draw.randint(0, length)
    return pa.chunked_array([whole.slice(1, border), whole.slice(1 + border, length - border)])


@pytest.mark.parametrize("seed", range(40))
def test_rows_come_back_as_they_were(seed):
    draw = random.Random(seed)
    length = draw.choice([0, 1, 2, 50])
    columns = [column(draw, length) for _ in range(draw.randint(1, 12))]
    fields = [pa.field(draw.choice(["a", "place", ""]), each.type, metadata={"k": "v"}) for each in columns]
    data = pa.Table.from_arrays(columns, schema=pa.schema(fields, {"from": "a file"}))
    places = pa.chunked_array([sorted(draw.sample(range(2**50), length))], pa.int64())

    back = chunk_format.decode(chunk_format.encode(Rows(Kind.TYPED, data, places)))
    back.data.validate(full=True)
    assert back.data.equals(data, check_metadata=True)
    assert (back.kind, back.places) == (Kind.TYPED, places)


@pytest.mark.parametrize("seed", range(40))
def test_rows_of_text_come_back_as_they_were(seed):
    draw = random.Random(seed)
    length = draw.choice([0, 1, 2, 50])
    data = pa.table({f"c{number}": column(draw, length) for number in range(draw.randint(1, 12))})
    places = pa.chunked_array([sorted(draw.sample(range(2**50), length))], pa.int64())
    rows = Rows(Kind.TEXT, data, places).slice(draw.randint(0, 1))

    back = chunk_format.decode(chunk_format.encode(rows))
    back.data.validate(full=True)
    assert back == rows


def test_rows_with_no_column_keep_their_count():
    rows = Rows(Kind.TYPED, pa.table({"a": [1, 2]}).select([]), pa.chunked_array([[1, 2]]))
    assert len(chunk_format.decode(chunk_format.encode(rows))) == 2
