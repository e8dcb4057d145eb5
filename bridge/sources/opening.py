"""Chooses the reader for whatever the caller gave as a source."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from bridge.core.errors import UsageError
from bridge.sources.base import Source
from bridge.sources.files import FileSource
from bridge.sources.locations import Location, locate
from bridge.sources.objects import ObjectSource, is_arrow
from bridge.sources.options import ReadOptions
from bridge.sources.parts import partitions
from bridge.sources.parts.listing import Files
from bridge.sources.parts.source import PartsSource
from bridge.sources.uploads import DjangoFile, is_django_file


def open_source(
    source: object, options: ReadOptions, storage_options: Mapping[str, Any] | None = None
) -> Source:
    """Checks that `source` is there and can be read, and reads none of its rows."""
    if isinstance(source, str | os.PathLike):
        return _open_file(locate(os.fsdecode(source), storage_options or {}), options)
    if isinstance(source, Location):
        return _open_file(source, options)
    if is_django_file(source):
        return _open_file(DjangoFile(source), options)
    if isinstance(source, Files):
        return PartsSource.of_files(source, options, storage_options or {})
    if is_arrow(source):
        return ObjectSource([source], options)
    if _is_iterable(source) and not isinstance(source, bytes | bytearray | memoryview | Mapping):
        return ObjectSource(source, options)  # type: ignore[arg-type]
    raise UsageError(
        f"a source is a path, a URL, an iterable of rows or Arrow data, not {type(source).__name__}"
    )


def _open_file(location: Location, options: ReadOptions) -> Source:
    file = FileSource(location, options)
    if file.is_archive or partitions.values_in(file.name):
        return PartsSource(file)
    return file


def _is_iterable(source: object) -> bool:
    return isinstance(source, Iterable) or hasattr(type(source), "__getitem__")
