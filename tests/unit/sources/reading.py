"""Reads a whole source, for tests to look at."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from bridge.core.errors import SourceError
from bridge.core.report import Reject
from bridge.sources.base import Source
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions


@dataclass
class Read:
    source: Source
    rows: list
    places: list
    rejects: list

    @property
    def warnings(self):
        return self.source.warnings


def read(source, storage_options=None, table_columns=(), **options):
    result = Read(open_source(source, ReadOptions(**options), storage_options), [], [], [])
    result.source.table_columns = table_columns
    for item in result.source.read():
        if isinstance(item, Reject):
            result.rejects.append(item)
        else:
            assert item.kind is result.source.kind
            result.rows += item.to_list()
            result.places += item.places.to_pylist()
    return result


def write(content, name="in.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read_file(content, name="in.csv", **options):
    return read(write(content, name), **options)


def refusal(source, **options):
    with pytest.raises(SourceError) as raised:
        read(source, **options)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@contextlib.contextmanager
def buffers(block, bulk, head=2**17):
    """Sizes so small that a small file takes the paths of a large one."""
    with (
        mock.patch("bridge.sources.text.BLOCK_BYTES", block),
        mock.patch("bridge.sources.delimited.reader.BULK_BYTES", bulk),
        mock.patch("bridge.sources.delimited.reader.HEAD_BYTES", head),
    ):
        yield
