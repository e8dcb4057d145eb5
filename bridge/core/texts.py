"""A column of text as one run of bytes."""

import pyarrow as pa


def text_buffer(cells: pa.Array) -> pa.Buffer:
    """With no copy."""
    _, offsets, data = cells.buffers()
    if data is None or not len(cells):
        return pa.py_buffer(b"")
    ends = memoryview(offsets).cast("B")[cells.offset * 4 : (cells.offset + len(cells) + 1) * 4].cast("i")
    return data[ends[0] : ends[-1]]
